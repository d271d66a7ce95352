import base64
import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import texture
from PIL import Image
from playwright.sync_api import expect
from starlette.testclient import TestClient

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.domains.labelling import strokes
from sortal.domains.labelling.opening import open_labelling
from sortal.domains.labelling.paint_page import create_app
from sortal.domains.labelling.painting import open_painting
from sortal.web.guards import Limits

SIZE, FIRST, SECOND = (60, 40), "0.png", "1.png"


def plot(seed):
    """Brown on the left, and green on the right."""
    image = texture(seed, SIZE, (150, 90, 50), 6)
    image.paste(texture(seed + 100, (30, 40), (40, 190, 60), 6), (30, 0))
    return image


@pytest.fixture
def field(tmp_path):
    (tmp_path / "field").mkdir()
    for number in range(3):
        plot(number).save(tmp_path / f"field/{number}.png")
    return tmp_path / "field"


class Tab:
    def __init__(self, data, classes=("soil", "weed")):
        self.client = TestClient(create_app(open_painting(data), Limits()), "http://localhost")
        for name in classes:
            self.post("/class", name=name)

    def post(self, path, **body):
        return self.client.post(path, json=body).json()

    def paint(self, id, value, x, picture=FIRST, **other):
        stroke = {"radius": 2.5, "points": [[x, 5], [x, 35]]} | other
        return self.post("/stroke", picture=picture, id=id, value=value, **stroke)

    def turn(self, id, state):
        return self.post("/undo", picture=FIRST, id=id, state=state)

    def map(self, picture):
        found = self.post("/map", picture=picture)["map"]
        return found and np.asarray(Image.open(io.BytesIO(base64.b64decode(found.split(",")[1]))))


def mask(data, name=FIRST):
    with Image.open(data / "sortal-masks" / name) as image:
        return np.asarray(image)


def saved(data):
    files = (data / "sortal-masks").rglob("[!.]*.*")
    return {path.name: path.read_bytes() for path in files}


def test_two_strokes_map_every_picture_and_the_map_is_never_saved(field):
    tab = Tab(field)
    tab.paint("a", 0, 10)
    assert tab.map(FIRST) is None
    tab.paint("b", 1, 50)
    before = saved(field)
    for picture in (FIRST, SECOND):
        assert np.mean(tab.map(picture) == (np.arange(60) >= 30)) > 0.85
    assert saved(field) == before
    assert before.keys() == {FIRST, "classes.txt"}
    assert mask(field)[20].tolist() == [255] * 8 + [0] * 5 + [255] * 35 + [1] * 5 + [255] * 7
    tab.turn("b", "undone")
    assert tab.map(SECOND) is None


@pytest.mark.slow
def test_the_map_settles_and_forgets_an_undone_stroke(field):
    def settled():
        while tab.post("/map", picture=FIRST)["is_rough"]:
            pass
        return tab.map(FIRST)

    tab = Tab(field)
    tab.paint("a", 0, 10)
    tab.paint("b", 1, 50)
    first = settled()
    tab.paint("wrong", 1, 22)
    assert first[20, 22] == 0 and settled()[20, 22] == 1
    tab.turn("wrong", "undone")
    assert (settled() == first).all()


@pytest.mark.slow
def test_train_learns_from_the_strokes_alone(field, tmp_path):
    for number in range(3, 7):
        plot(number).save(field / f"{number}.png")
    tab = Tab(field, ["gone", "weed", "unused", "bare, dry soil"])
    tab.post("/remove", value=0)
    for number in range(1, 6):
        tab.paint("a", 3, 10, f"{number}.png")
        tab.paint("b", 1, 50, f"{number}.png")
    tab.paint("a", 2, 30)
    tab.turn("a", "undone")
    run = sortal.train(field, out=tmp_path / "run", folds=2, settings={"steps": 60, "detail": 7})
    found = run.model.predict(field / "6.png")[0].map
    assert sorted(found.classes) == ["bare, dry soil", "weed"]
    is_weed = np.asarray(found) == found.classes.index("weed")
    assert np.mean(is_weed == (np.arange(60) >= 30)) > 0.85


def test_strokes_and_whole_pictures_labels_live_side_by_side(field):
    tab = Tab(field)
    tab.paint("a", 0, 10)
    tab.paint("b", 1, 50)
    for table in ("labels.csv", "sortal-labels.csv"):
        (field / table).write_text("path,label\n0.png,wet\n1.png,dry\n2.png,dry\n")
        assert "strokes" in read_dataset(field, DataOptions()).layout
        assert read_dataset(field, DataOptions(task="label")).classes == ["dry", "wet"]
        assert open_labelling(field, field / "sortal-labels.csv")[1].labels()[FIRST] == "wet"


def test_erasing_undo_and_redo_outlive_the_server_and_may_be_repeated(field):
    tab = Tab(field)
    tab.paint("a", 0, 10)
    painted = mask(field)
    assert tab.paint("b", 255, 10)["painted"] == []
    assert (mask(field) == 255).all()
    tab = Tab(field)
    once = tab.turn("b", "undone")
    assert tab.turn("b", "undone") == tab.paint("b", 255, 10) == once
    assert (mask(field) == painted).all()
    tab.turn("b", "done")
    assert (mask(field) == 255).all()
    tab.turn("b", "undone")
    tab.paint("c", 1, 50)
    assert "gone" in tab.turn("b", "done")["detail"]
    tab.paint("b", 255, 10)
    assert mask(field)[20, [10, 50]].tolist() == [0, 1]


def test_a_failed_save_changes_nothing_and_can_be_sent_again(field, monkeypatch):
    tab = Tab(field)
    state, before = tab.paint("a", 0, 10), saved(field)

    def fill_the_disk(path, content):
        with path.open("wb") as stream:
            stream.write(content[:100])
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_the_disk)
        assert "No space left" in tab.paint("b", 1, 50)["detail"]
    assert (saved(field), tab.post("/painting", picture=FIRST)) == (before, state)
    (field / "sortal-masks/.0.png.sortal-draft").write_text("as a kill leaves it")
    assert len(tab.paint("b", 1, 50)["painting"]["strokes"]) == 2


def test_a_class_keeps_its_value_through_renaming_merging_and_removal(field):
    tab = Tab(field, ["soil", "wed", "Maïs", "weed"])
    for value in range(4):
        tab.paint(str(value), value, 10 + 10 * value)
    assert tab.post("/class", name=" SOIL ")["value"] == 0
    assert "already" in tab.post("/class", name="Weed", value=1)["detail"]
    tab.post("/class", name="雑草", value=3)
    tab.post("/remove", value=1, heir=3)
    tab.post("/remove", value=0)
    assert mask(field)[20, 10:41:10].tolist() == [255, 3, 2, 3]
    assert "gone" in tab.paint("from a stale tab", 1, 5)["detail"]
    assert Tab(field, []).post("/class", name="stone")["value"] == 4
    assert saved(field)["classes.txt"].decode() == "\n\nMaïs\n雑草\nstone\n"
    (field / "sortal-masks/classes.txt").unlink()
    assert tab.post("/class", name="leaf")["value"] == 4


@pytest.mark.parametrize(
    "wrong",
    [
        {"points": []},
        {"points": [[1e30, 0]]},
        {"points": [["nan", 0]]},
        {"radius": 0},
        {"radius": 1e6},
        {"picture": "missing.png"},
    ],
)
def test_a_bad_stroke_is_refused(field, wrong):
    assert "detail" in Tab(field).paint("a", 0, 10, **wrong)
    assert list(saved(field)) == ["classes.txt"]


def test_only_sortals_own_masks_are_replaced(field, monkeypatch):
    tab = Tab(field)
    tab.paint("a", 0, 10)
    Image.fromarray(mask(field)).save(field / "sortal-masks" / FIRST)
    with monkeypatch.context() as patch:
        patch.setattr(strokes, "FORMAT_VERSION", strokes.FORMAT_VERSION + 1)
        tab.paint("a", 0, 10, SECOND)
    tab.paint("a", 0, 10, "2.png")
    plot(2).resize((30, 20)).save(field / "2.png")
    tab, before = Tab(field), saved(field)
    for picture, cause in {FIRST: "left alone", SECOND: "later", "2.png": "another size"}.items():
        assert cause in tab.paint("b", 1, 20, picture)["detail"]
    assert saved(field) == before


def test_the_users_folder_is_refused_and_a_copy_of_sortals_is_taken_up(field):
    Tab(field).paint("a", 0, 10)
    (field / "sortal-masks/.sortal-output").unlink()
    assert Tab(field).client.get("/state").json()["painted"] == [FIRST]
    assert len(read_dataset(field, DataOptions(task="label"))) == 3
    shutil.rmtree(field / "sortal-masks")
    (field / "sortal-masks").mkdir()
    (field / "sortal-masks/classes.txt").write_text("mine")
    with pytest.raises(sortal.SortalError, match="did not paint"):
        open_painting(field)


def test_masks_are_upright_and_no_two_pictures_share_one(field, caplog):
    exif = Image.Exif()
    exif[274] = 6
    (field / "day 2").mkdir()
    plot(5).save(field / "day 2/turned.jpg", exif=exif)
    plot(6).save(field / "1.jpg")
    (field / "broken.jpg").write_text("no picture")
    tab = Tab(field)
    assert {"1.jpg", SECOND}.isdisjoint(tab.client.get("/state").json()["pictures"])
    assert "share a mask" in caplog.text
    assert "not a picture" in tab.paint("a", 0, 10, "broken.jpg")["detail"]
    tab.paint("a", 0, 10, "day 2/turned.jpg")
    assert mask(field, "day 2/turned.png").shape == (60, 40)


@pytest.mark.parametrize("flags", [["--tile", "32"], ["--out", "x.csv"], ["--ignore-folders"]])
def test_flags_that_would_do_nothing_are_refused(field, cli, flags):
    status, _, messages = cli("label", field, "--task", "pixels", *flags)
    assert status == 2
    assert f"{flags[0]} does nothing" in messages


def on_screen(page, x, y):
    """Where a pixel of the fitted picture is."""
    box = page.locator("#ink").bounding_box()
    scale = min(box["width"] / SIZE[0], box["height"] / SIZE[1])
    return (
        box["x"] + box["width"] / 2 + (x - SIZE[0] / 2) * scale,
        box["y"] + box["height"] / 2 + (y - SIZE[1] / 2) * scale,
    )


def drag(page, x):
    page.mouse.move(*on_screen(page, x + 0.5, 10))
    page.mouse.down()
    page.mouse.move(*on_screen(page, x + 0.5, 30), steps=3)
    page.mouse.up()


def wait_for(page, status):
    expect(page.locator("#status")).to_have_text(status, timeout=20_000)


def open_tab(page, address):
    page.goto(address)
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false", timeout=20_000)


@pytest.mark.slow
def test_painting_by_mouse_tells_the_truth_about_saving(field, start_server, page, cli):
    server, address = start_server("label", field, "--task", "pixels")
    assert "Another run" in cli("label", field, "--task", "pixels", "--port", "0")[2]
    open_tab(page, address)
    expect(page.locator("#command")).to_have_text(f"sortal train {field} --out RUN")
    for name, x in ("bare earth", 10), ("weed", 50):  # Most of these letters are also commands.
        page.keyboard.type(f"n{name}\n")
        expect(page.locator("#classes [aria-pressed=true]")).to_contain_text(name)
        drag(page, x)
    expect(page.locator("#classes small").first).to_contain_text("%", timeout=20_000)
    assert mask(field)[20, [10, 30, 50]].tolist() == [0, 255, 1]

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    page.route("**/stroke", lose_the_reply)
    page.keyboard.press("1")
    drag(page, 20)
    drag(page, 25)
    wait_for(page, "Not saved")
    page.keyboard.press("Control+z")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#cause")).to_contain_text("3 changes not saved")
    page.unroute("**/stroke")
    page.evaluate("document.getElementById('retry').click()")
    wait_for(page, "Saved")
    assert mask(field)[20, [20, 25]].tolist() == [0, 255]
    assert len(strokes.read_painting(field / "sortal-masks" / FIRST).strokes) == 4

    page.keyboard.press("ArrowLeft")
    open_tab(page, address)
    page.click("#redo")
    page.keyboard.type("e]]]]")
    drag(page, 10)
    wait_for(page, "Saved")
    server.kill()
    server.wait()
    drag(page, 50)
    expect(page.locator("#cause")).to_contain_text("does not answer")
    wait_for(page, "Not saved")
    assert mask(field)[20, [10, 25, 50]].tolist() == [255, 0, 1]


@pytest.mark.slow
def test_on_a_phone_one_finger_paints_and_two_zoom(field, start_server, page):
    Tab(field, [f"class number {number}" for number in range(15)])
    page.set_viewport_size({"width": 390, "height": 700})
    device = page.context.new_cdp_session(page)
    device.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    open_tab(page, start_server("label", field, "--task", "pixels")[1])
    assert page.locator("#ink").bounding_box()["height"] > 300
    for name in "next help add edit eraser undo redo size command".split():
        expect(page.locator(f"#{name}")).to_be_in_viewport(ratio=1)

    def touch(kind, *pixels):
        places = (on_screen(page, *pixel) for pixel in pixels)
        points = [{"x": x, "y": y, "id": id} for id, (x, y) in enumerate(places)]
        device.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    def swipe():
        touch("Start", (10, 10))
        touch("Move", (10, 30))
        touch("End")
        wait_for(page, "Saved")

    page.locator("#size").fill("5")
    swipe()
    touch("Start", (25, 20))
    touch("Start", (25, 20), (35, 20))
    touch("Move", (24, 20), (44, 20))  # Twice as large, and four to the right.
    touch("End")
    swipe()
    first, second = strokes.read_painting(field / "sortal-masks" / FIRST).strokes
    np.testing.assert_allclose(first.points, [(10, 10), (10, 30)], atol=0.3)
    np.testing.assert_allclose(second.points, [(18, 15), (18, 25)], atol=0.3)
    assert second.radius == pytest.approx(first.radius / 2, abs=0.05)
