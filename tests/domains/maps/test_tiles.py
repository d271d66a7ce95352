import json

import cv2
import numpy as np
import pytest
from helpers import SMALL, TINTS, csv_rows, findings, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sortal
from sortal.core.data.tiles import Tiling
from sortal.domains.maps.field_map import cells_of

NAMES = ["red", "green", "blue"]


def field(seed, plan):
    """A picture of 96 px patches, whose tints `plan` gives by row."""
    rows = [
        [texture(seed * 100 + 10 * r + c, tint=TINTS[t]) for c, t in enumerate(row)]
        for r, row in enumerate(plan)
    ]
    return Image.fromarray(np.vstack([np.hstack(row) for row in rows]))


@given(
    st.integers(1, 300), st.integers(1, 300), st.integers(16, 100), st.sampled_from([0, 0.25, 0.5])
)
def test_tiles_cover_the_picture_and_their_cells_count_each_pixel_once(
    width, height, size, overlap
):
    boxes = Tiling(size, overlap).boxes((0, 0, width, height), width, height)
    assert {(r - left, b - t) for left, t, r, b in boxes} == {(min(size, width), min(size, height))}
    counted = np.zeros((height, width))
    for (left, top, right, bottom), _ in cells_of(dict.fromkeys(boxes, ("a",))):
        counted[top:bottom, left:right] += 1
    assert (counted == 1).all()


@pytest.fixture(scope="module")
def boxes_run(tmp_path_factory):
    folder, lines = tmp_path_factory.mktemp("boxes"), ["file,x,y,width,height,class"]
    for seed in range(6):
        field(seed, [[0, 1, 2]]).save(folder / f"{seed}.png")
        lines += [f"{seed}.png,{96 * place},0,96,96,{name}" for place, name in enumerate(NAMES)]
    (folder / "boxes.csv").write_text("\n".join([*lines, "0.png,500,0,96,96,red"]))
    return sortal.train(folder / "boxes.csv", out=folder / "run", settings=SMALL)


def test_a_pictures_boxes_are_one_group_and_the_model_remembers_their_size(boxes_run):
    rows = csv_rows(boxes_run.folder / "predictions.csv")
    assert {(row["path"][:5], row["group"]) for row in rows} == {
        (f"{n}.png",) * 2 for n in range(6)
    }
    assert boxes_run.model.card.input.cutting == Tiling(96)
    assert "holds nothing" in findings(boxes_run, "unreadable")[0].detail


def test_tiles_of_labelled_folders(tmp_path):
    for seed in range(6):
        (tmp_path / f"d/{seed % 2}").mkdir(parents=True, exist_ok=True)
        field(seed, [[seed % 2] * 2] * 2).save(tmp_path / f"d/{seed % 2}/{seed}.png")
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL, tile=96, overlap=0.5)
    assert run.metrics["scored"] == 6 * 9
    again = sortal.evaluate(run.model, tmp_path / "d", out=tmp_path / "again").metrics
    assert (again["scored"], again["leaked"]) == (0, 54)


def test_a_photo_becomes_rows_cover_an_overlay_and_a_point(boxes_run, cli, tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8825).update({1: "S", 2: (33.0, 30.0, 0.0), 3: "W", 4: (70.0, 15.0, 0.0)})
    field(9, [[0, 0], [1, 2]]).rotate(90).save(tmp_path / "a.jpg", exif=exif, quality=98)
    field(8, [[2]]).save(tmp_path / "b.png")
    (tmp_path / "c.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:3000])
    status, output, _ = cli("predict", boxes_run.folder, tmp_path, "--map", tmp_path / "map")
    rows = csv_rows(output)
    assert status == 1
    assert [(row["label"], row["left"], row["top"]) for row in rows[:4]] == [
        ("red", "0", "0"),
        ("red", "96", "0"),
        ("green", "0", "96"),
        ("blue", "96", "96"),
    ]
    assert (rows[0]["latitude"], rows[0]["longitude"]) == ("-33.5", "-70.25")
    cover = csv_rows(tmp_path / "map/cover.csv")
    assert [(row["cover_red"], row["cover_blue"]) for row in cover] == [("0.5", "0.25"), ("0", "1")]
    points = json.loads((tmp_path / "map/photos.geojson").read_text())["features"]
    assert [point["geometry"] for point in points] == [
        {"type": "Point", "coordinates": [-70.25, -33.5]},
        None,
    ]
    assert (tmp_path / "map" / cover[0]["overlay"]).is_file()


def test_a_tile_gets_the_answer_of_the_same_pixels_alone(run):
    picture = field(1, [[0, 1]])
    alone = run.predict([picture.crop((x, 0, x + 96, 96)) for x in (0, 96)])
    assert (run.model.predict(picture, tile=96).probabilities == alone.probabilities).all()


def test_a_video_gets_a_row_per_chosen_frame(run, cli, tmp_path):
    writer = cv2.VideoWriter(
        str(tmp_path / "clip.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (96, 96)
    )
    for frame in range(30):
        writer.write(np.asarray(texture(frame, tint=TINTS[frame // 10]))[..., ::-1].copy())
    writer.release()
    rows = csv_rows(cli("predict", run.folder, tmp_path / "clip.avi", "--fps", 2)[1])
    assert [(row["time"], row["frame"]) for row in rows[:3]] == [
        ("0", "0"),
        ("0.5", "5"),
        ("1", "10"),
    ]
    assert [row["label"] for row in rows] == np.repeat(NAMES, 2).tolist()
    (tmp_path / "bad.mp4").write_text("not a video")
    assert run.predict([tmp_path / "clip.avi", tmp_path / "bad.mp4"]).labels == [*NAMES, None]


def test_a_camera_is_read_until_it_ends(run, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.left = 3 * number

        def grab(self):
            self.left -= 1
            return self.left >= 0

        def retrieve(self):
            return True, np.asarray(texture(0, tint=TINTS[0]))

        def release(self):
            pass

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    assert run.model.predict("camera:1", fps=0.01).labels == ["blue"]  # OpenCV gives blue first.
    assert "cannot be opened" in run.predict("camera:0")[0].error
