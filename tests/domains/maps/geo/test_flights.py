"""From outlines on one flight to a prescription for another."""

import numpy as np
import pytest
import rasterio
from affine import Affine
from fastapi.testclient import TestClient
from helpers import csv_rows
from mosaics import NORTH_UP, UTM, patchwork, pixel_features, save_mosaic

import sortal
from sortal.core.data.dataset import Example
from sortal.core.data.options import DataOptions
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.geo.misses import remark_on_spraying
from sortal.domains.maps.rasters import ArrayTruth
from sortal.web.guards import Limits
from sortal.web.prediction_page import create_app

PLAN = (np.random.default_rng(0).random((6, 6)) < 0.3).astype(np.uint8)
TRUTH = np.kron(PLAN, np.ones((64, 64), np.uint8))
RGB = patchwork(PLAN, 64)
BANDS = np.dstack([RGB, RGB]).astype(np.uint16) * 9 + 500


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    save_mosaic(folder / "field/ortho.tif", BANDS)
    save_mosaic(folder / "field/ortho_mask.tif", TRUTH)
    return sortal.train(
        folder / "field",
        out=folder / "run",
        settings={"detail": 21, "windows": 12, "steps": 60},
        **{"folds": 2, "bands": [4, 5, 6], "legend": "soil=0,weed=1", "spray": "weed", "cell": 2},
    )


@pytest.mark.slow
def test_a_higher_flight_is_resampled_and_gets_its_files(flown, tmp_path):
    assert flown.model.card.input.ground == pytest.approx(0.05)
    assert flown.metrics["spray"][0]["cell"] == 2
    assert flown.metrics["spray"][0]["missed"]["value"] < 0.05
    assert "Missed weed" in flown.report.read_text()

    values, grid = BANDS[::2, ::2].copy(), NORTH_UP @ Affine.rotation(20) @ Affine.scale(2)
    values[:32] = 0
    path = save_mosaic(tmp_path / "high.tif", values, UTM, grid, nodata=0)
    sortal.predict(flown.model, path, map_into=tmp_path / "map", spray="weed", cell=1.6)
    with rasterio.open(tmp_path / "map/high.classes.tif") as file:
        classes = file.read(1)
        assert file.transform == grid
    assert (classes[:32] == 255).all()
    assert (classes[32:] == TRUTH[64::2, ::2]).mean() > 0.9
    (cover,) = csv_rows(tmp_path / "map/cover.csv")
    assert float(cover["m2_weed"]) == pytest.approx((classes == 1).sum() * 0.01)
    regions = pixel_features(tmp_path / "map/high.regions.geojson", UTM, grid)
    assert sum(row["class"] == "weed" for _, row in regions) == int(cover["regions_weed"])
    (sprayed,) = csv_rows(tmp_path / "map/spray.csv")
    cells = (classes == 1).reshape(12, 16, 12, 16).any(axis=(1, 3)).sum()
    assert float(sprayed["hectares_to_spray"]) == pytest.approx(cells * 1.6**2 / 10_000)


@pytest.mark.slow
def test_another_field_is_scored_with_the_models_bands_and_names(flown, tmp_path):
    plan, grid = PLAN[:4, 2:].T, NORTH_UP @ Affine.translation(9000, 0)
    rgb = patchwork(plan, 70)[::-1]
    bands = np.dstack([rgb * 0, rgb]).astype(np.uint16) * 9 + 500
    save_mosaic(tmp_path / "b/ortho.tif", bands, UTM, grid)
    save_mosaic(
        tmp_path / "b/ortho_mask.tif", np.kron(plan, np.ones((70, 70), np.uint8))[::-1], UTM, grid
    )
    metrics = sortal.evaluate(flown.model, tmp_path / "b", out=tmp_path / "run").metrics
    assert metrics["classes"] == ["soil", "weed"]
    assert metrics["pixel_accuracy"]["value"] > 0.85


@pytest.mark.slow
def test_ground_that_was_learnt_is_not_scored_in_other_blocks(flown, tmp_path):
    grid = NORTH_UP @ Affine.translation(40, 40)
    save_mosaic(tmp_path / "b/ortho.tif", BANDS[40:300, 40:300], UTM, grid)
    save_mosaic(tmp_path / "b/ortho_mask.tif", TRUTH[40:300, 40:300], UTM, grid)
    assert sortal.evaluate(flown.folder, tmp_path / "b", out=tmp_path / "c").metrics["scored"] == 0
    later = sortal.evaluate(flown.folder, tmp_path / "b", out=tmp_path / "d", new_subjects=True)
    assert later.metrics["scored"] > 0


def test_the_missed_share_counts_true_weed_in_spared_cells():
    truth, answer = np.zeros((2, 40, 40), np.uint8)
    truth[:5, :6] = truth[10:12, 30:35] = answer[0, 0] = 1
    class_map = ClassMap.of([answer], ("soil", "weed"), 0.1)
    held_out = [(Example(name, b"", mask=ArrayTruth(truth)), class_map) for name in "ab"]
    first, *others = remark_on_spraying(held_out, DataOptions()).metrics["spray"]
    assert (first["class"], first["cell"], first["saved"]) == ("weed", 1, 15 / 16)
    assert first["missed"]["value"] == 0.25
    assert {one["missed"]["value"] for one in others if one["least_cover"] == 0.05} == {1}
    asked = DataOptions(spray="weed", cell=1, margin=2.5)
    assert "--margin 2.5 would miss 0.0%" in remark_on_spraying(held_out, asked).lines[0]


def test_the_server_resamples_an_upload_as_predict_does(flown, tmp_path):
    path = save_mosaic(tmp_path / "high.tif", BANDS[::2, ::2], UTM, NORTH_UP @ Affine.scale(2))
    client = TestClient(create_app(flown.model, Limits()), "http://127.0.0.1")
    (served,) = client.post("/map", files={"file": ("a.tif", path.read_bytes())}).json()[
        "predictions"
    ]
    expected = sortal.predict(flown.model, path)[0].to_dict()
    assert [served[name] for name in ("confidence", "cover_weed")] == [
        expected[name] for name in ("confidence", "cover_weed")
    ]
