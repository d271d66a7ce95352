import shutil

import pytest
from helpers import SMALL, TINTS, csv_rows, texture
from playwright.sync_api import expect
from starlette.testclient import TestClient

import sortal
from sortal.domains.labelling.label_page import create_app
from sortal.domains.labelling.opening import open_labelling
from sortal.web.guards import Limits

NAMES = ["red", "green", "blue"]


def truth(name):
    return NAMES[int(name.rpartition("/")[2][:3]) % 3]


@pytest.fixture
def card(tmp_path):
    """A memory card: numbered folders, and no labels."""
    for number in range(120):
        folder = tmp_path / f"card/DCIM/10{number // 60}CANON"
        folder.mkdir(parents=True, exist_ok=True)
        texture(number, (24, 24), TINTS[number % 3], 6).save(folder / f"{number:03}.png")
    return tmp_path / "card"


def open_page(data, **options):
    app = create_app(*open_labelling(data, data / "sortal-labels.csv", **options), Limits())
    client = TestClient(app, "http://localhost")
    return lambda path, **body: client.post(path, json=body).json()


def label_screen(call, tab="a"):
    screen = call("/screen", tab=tab)
    call("/labels", changes=[[item["name"], "", truth(item["name"])] for item in screen["items"]])
    return screen


def saved(data):
    return {row["path"]: row["label"] for row in csv_rows(data / "sortal-labels.csv")}


def test_suggestions_come_after_one_screen_and_are_not_saved(card):
    call = open_page(card)
    assert {item["suggestion"] for item in label_screen(call)["items"]} == {""}
    labelled = saved(card)
    items = call("/screen", tab="a")["items"]
    assert [item["suggestion"] for item in items] == sorted(truth(item["name"]) for item in items)
    assert saved(card) == labelled
    for _ in range(3):
        label_screen(call)
    screen = call("/screen", tab="a")
    assert screen["score"]["low"] < screen["score"]["value"] == 1
    assert 10 <= screen["scored"] < screen["labelled"] / 2


def test_two_tabs_get_other_pictures_and_never_overwrite_each_other(card):
    call = open_page(card)
    first, second = ({item["name"] for item in call("/screen", tab=tab)["items"]} for tab in "ab")
    assert not first & second
    name = first.pop()
    call("/labels", changes=[[name, "", "=mine"]])
    assert call("/labels", changes=[[name, "", "theirs"]])["refused"] == {name: "=mine"}
    assert open_page(card)("/screen", tab="a")["classes"] == [["=mine", 1]]


def test_merging_can_be_undone(card):
    call = open_page(card)
    label_screen(call)
    before = saved(card)
    made = call("/rename", old="red", new="blue")["made"]
    assert set(saved(card).values()) == {"blue", "green"}
    call("/labels", changes=[[name, after, seen] for name, seen, after in made])
    assert saved(card) == before


def test_edits_by_hand_and_rows_of_absent_pictures_are_kept(card):
    call = open_page(card)
    (card / "sortal-labels.csv").write_text("path;label;note\ngone.png;red;keep me\n")
    label_screen(call)
    assert csv_rows(card / "sortal-labels.csv")[0] == {
        "path": "gone.png",
        "label": "red",
        "note": "keep me",
    }


def test_suspects_are_reviewed_and_corrections_reach_train(photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "d")
    (data / "red/0.png").rename(data / "blue/misfiled.png")
    call = open_page(data)
    suspect = call("/screen", tab="a", review=True)["items"][0]
    assert (suspect["name"], suspect["label"]) == ("blue/misfiled.png", "blue")
    call("/labels", changes=[["blue/misfiled.png", "blue", "red"]])
    assert (
        sortal.train(data, out=tmp_path / "run", settings=SMALL).metrics["accuracy"]["value"] == 1
    )


def test_only_files_inside_the_data_are_served(card, photos):
    (card / "link.png").symlink_to(photos / "red/0.png")
    call = open_page(card)
    assert call("/zoom", name="DCIM/100CANON/000.png")["picture"].startswith("data:image/jpeg")
    for name in ("link.png", str(photos / "red/0.png"), "../card/DCIM/100CANON/000.png"):
        assert "no such picture" in call("/zoom", name=name)["detail"]


def test_tiles_are_labelled_as_boxes_that_train_reads(tmp_path):
    for number in range(6):
        texture(number, (64, 32), TINTS[number % 3]).save(tmp_path / f"{number:03}.png")
    label_screen(open_page(tmp_path, tile=32))
    assert list(csv_rows(tmp_path / "sortal-labels.csv")[0]) == [
        "path",
        "label",
        "left",
        "top",
        "right",
        "bottom",
    ]
    assert open_page(tmp_path, tile=32)("/screen", tab="a")["labelled"] == 12
    run = sortal.train(tmp_path, out=tmp_path / "run", settings=SMALL)
    assert run.predict(tmp_path / "001.png").labels == ["green"] * 2


def test_label_train_and_predict_by_keyboard_and_a_kill_loses_nothing(
    card, start_server, page, cli, tmp_path
):
    before = {path: path.read_bytes() for path in card.rglob("*.png")}
    process, address = start_server("label", card)
    assert cli("label", card, "--port", 0)[0] == 2
    page.goto(address)
    expect(page.locator("#status")).to_contain_text("Press N")
    known = []
    for place, tile in enumerate(page.locator("#grid button").all()):
        name = truth(tile.get_attribute("title"))
        if name in known:
            page.keyboard.press(str(known.index(name) + 1))
        else:
            known.append(name)
            page.keyboard.press("n")
            page.locator("#name").fill(name)
            page.keyboard.press("Enter")
        expect(page.locator("#grid .saved")).to_have_count(place + 1)
    first = len(saved(card))
    page.keyboard.press("Enter")
    expect(page.locator("#grid .suggested")).to_have_count(24)
    page.keyboard.press("x")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_contain_text(f"{first + 23} of 120")
    expect(page.locator("#grid .suggested")).to_have_count(24)
    page.keyboard.press("u")
    expect(page.locator("#progress")).to_contain_text(f"{first} of 120")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_contain_text(f"{first + 23} of 120")
    process.kill()

    assert len(saved(card)) == first + 23
    assert cli("train", card, "--out", tmp_path / "run", "--set", "size=56")[0] == 0
    assert all(
        row["label"] == truth(row["path"])
        for row in csv_rows(cli("predict", tmp_path / "run", card)[1])
    )
    assert before == {path: path.read_bytes() for path in card.rglob("*.png")}
