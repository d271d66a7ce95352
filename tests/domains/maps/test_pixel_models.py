"""Training, scoring and using a model that gives each pixel a class."""

import base64
import io
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from fields import QUICK, field, make_fields
from helpers import csv_rows, encoded
from PIL import Image
from starlette.testclient import TestClient

import sortal
from sortal.core.errors import SortalError
from sortal.web.guards import Limits
from sortal.web.prediction_page import create_app

LEGEND = "soil=0,crop=1,weed=2"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """One test picture is a copy of a training picture."""
    root = tmp_path_factory.mktemp("fields")
    make_fields(root / "train", range(6))
    make_fields(root / "test", [0, 10, 11, 12])
    return root


@pytest.fixture(scope="module")
def mapped(data, tmp_path_factory):
    return sortal.train(data, out=tmp_path_factory.mktemp("mapped"), legend=LEGEND, settings=QUICK)


def test_the_score_is_that_of_the_files_maps_on_the_clean_pictures(mapped, data):
    metrics, seeds = mapped.metrics, (10, 11, 12)
    assert (metrics["scored"], metrics["leaked"], metrics["as_given"]["scored"]) == (3, 1, 4)
    maps = np.array([one.map for one in mapped.predict([field(seed)[0] for seed in seeds])])
    truth = np.array([field(seed)[1] for seed in seeds])
    ious = [
        ((maps == c) & (truth == c)).sum() / ((maps == c) | (truth == c)).sum() for c in range(3)
    ]
    assert [one["iou"]["value"] for one in metrics["per_class"].values()] == pytest.approx(
        ious, abs=1e-5
    )
    assert metrics["mean_iou"]["value"] > 0.9
    assert [row["leaked"] for row in csv_rows(mapped.folder / "predictions.csv")].count("true") == 1
    assert "The worst pictures" in mapped.report.read_text()


def test_evaluate_agrees_and_knows_what_was_learnt(mapped, data, tmp_path):
    again = sortal.evaluate(mapped.folder, data, out=tmp_path / "a", pictures=False)
    assert again.metrics["mean_iou"] == mapped.metrics["mean_iou"]
    assert "data:image/jpeg" not in again.report.read_text()
    assert "No honest score" in str(
        sortal.evaluate(mapped.folder, data / "train", out=tmp_path / "b")
    )
    with pytest.raises(SortalError, match="not the model's"):
        sortal.evaluate(mapped.folder, data, out=tmp_path / "c", legend="a=0,b=1,c=2")


def test_evaluate_asks_which_class_the_ground_outside_outlines_is(mapped, tmp_path):
    root = make_fields(tmp_path / "data", [30], mask_name="labels/30.png")
    (root / "labels/30.png").unlink()
    (root / "classes.txt").write_text("crop\nweed")
    (root / "labels/30.txt").write_text("0 0 0 .5 0 0 1\n1 .5 .5 1 .5 1 1 .5 1")
    with pytest.raises(SortalError, match="--outside soil"):
        sortal.evaluate(mapped.folder, root, out=tmp_path / "a")
    metrics = sortal.evaluate(mapped.folder, root, out=tmp_path / "b", outside="soil").metrics
    assert metrics["per_class"]["soil"]["true_cover"] == pytest.approx(0.5, abs=0.01)


def test_a_few_strokes_claim_no_error_in_cover(mapped, tmp_path):
    def strokes(values):
        return Image.fromarray(np.where(np.arange(128) % 8 == 0, values, np.uint8(255)))

    run = sortal.evaluate(
        mapped.folder, make_fields(tmp_path / "a", [30, 31], strokes), out=tmp_path / "b"
    )
    assert run.metrics["labelled_share"] == 0.125
    assert "Only 12.5% of the pixels" in str(run)
    assert "cover of a picture is off" not in str(run)


def test_an_explanation_is_named_after_its_picture(mapped, data, tmp_path):
    sortal.explain(mapped.folder, data / "test/images/10.png", out=tmp_path)
    assert (tmp_path / "10.png").exists()


def test_the_command_python_and_the_server_agree(mapped, cli, tmp_path):
    pixels, values = field(20, (400, 300))
    alpha = np.full(values.shape, 255, np.uint8)
    alpha[:, :250] = 0
    path = tmp_path / "plot.png"
    Image.fromarray(np.dstack([pixels, alpha])).save(path)
    for _ in range(2):  # The second run replaces its own table, and adds no file.
        assert (
            cli(
                "predict", mapped.folder, path, "--map", tmp_path / "m", "--out", tmp_path / "a.csv"
            )[0]
            == 0
        )
    assert len(list((tmp_path / "m").glob("[!.]*"))) == 4
    saved = Image.open(tmp_path / "m/plot.classes.png")
    assert (saved.mode, saved.size) == ("P", (400, 300))
    assert ((np.asarray(saved) == 255) == (alpha == 0)).all()

    (found,), (row,) = mapped.predict(path), csv_rows(tmp_path / "m/cover.csv")
    assert (np.asarray(found.map) == saved).all()
    assert found.map.cover["weed"] == pytest.approx((values[:, 250:] == 2).mean(), abs=0.015)
    client = TestClient(create_app(mapped.model, Limits()), "http://127.0.0.1")
    (sent,) = client.post("/map", files={"file": path.read_bytes()}).json()["predictions"]
    assert (
        np.asarray(Image.open(io.BytesIO(base64.b64decode(sent["classes"].split(",")[1])))) == saved
    ).all()
    for answer in (row, sent, *csv_rows(tmp_path / "a.csv")):
        assert float(answer["cover_weed"]) == found.map.cover["weed"]
    weeds = [one for one in sent["regions"] if one["class"] == "weed"]
    assert int(row["regions_weed"]) == len(weeds) > 0
    assert len(csv_rows(tmp_path / "m/plot.regions.csv")) == len(sent["regions"])
    assert (
        "overlay"
        in client.post("/explain", files={"file": path.read_bytes()}).json()["predictions"][0]
    )


def test_odd_inputs_get_a_map_or_a_reason(mapped, tmp_path):
    inputs = [
        np.zeros((1, 1, 3), "B"),
        np.zeros((3, 900, 3), "B"),
        encoded(Image.new("RGBA", (9, 9))),
        b"x",
    ]
    found = sortal.predict(mapped.folder, inputs, map_into=tmp_path)
    assert [one.map and one.map.size for one in found] == [(1, 1), (900, 3), None, None]
    assert "transparent" in found[2].error


def test_the_manuals_examples_give_the_models_map(mapped, tmp_path):
    shutil.copytree(mapped.folder, tmp_path / "run")
    Image.fromarray(field(10)[0]).save(tmp_path / "plot.jpg")
    manual, names = Path(__file__).parents[3] / "docs/pixels.md", {}
    with chdir(tmp_path):
        for code in re.findall(r"```py\n(.*?)```", manual.read_text(encoding="utf-8"), re.DOTALL):
            exec(code, names)
    assert (names["window_classes"] == names["classes"]).mean() > 0.999


@pytest.mark.slow
def test_without_a_split_each_picture_is_scored_once_and_the_scale_is_stored(tmp_path):
    settings = {"windows": 16, "steps": 40}
    run = sortal.train(
        make_fields(tmp_path / "d", range(6)), out=tmp_path / "run", folds=2, settings=settings
    )
    rows = csv_rows(run.folder / "predictions.csv")
    assert (len(rows), {row["fold"] for row in rows}) == (6, {"1", "2"})
    assert len(run.metrics["choices"]["trial_iou_by_detail"]) > 1
    spec = run.model.card.input
    assert spec.patch / spec.scale == pytest.approx(run.metrics["choices"]["detail"])


def test_what_has_no_meaning_for_pixels_is_refused(mapped, data, tmp_path):
    for given in ({"method": "probe"}, {"tile": 32}, {"positive": "1"}):
        with pytest.raises(SortalError, match=f"--{next(iter(given))}"):
            sortal.train(data, out=tmp_path / "run", **given)
    with pytest.raises(SortalError, match="--tile"):
        mapped.model.predict(field(0)[0], tile=32)
