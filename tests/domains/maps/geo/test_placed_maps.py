import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
import shapefile
import shapely
from helpers import csv_rows
from mosaics import NORTH_UP, PLACES, UTM, patchwork, pixel_features, save_mosaic
from PIL import Image
from scipy import ndimage

import sortal
from sortal.core.data import georeference
from sortal.core.spray import Spray
from sortal.domains.maps.class_map import ClassMap
from sortal.domains.maps.geo import patches, regions
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.placed_files import write_placed
from sortal.domains.maps.geo.sprayer import cells_of

PLAN = [[0, 0, 1], [2, 0, 0]]
GREEN = shapely.box(192, 0, 288, 96)
SPRAY = {"tile": 96, "spray": "green", "cell": 2.4}


def sprayed(path, *place):
    zones = pixel_features(path, *place)
    return shapely.union_all([zone.buffer(0.01) for zone, row in zones if row["RATE"]])


@pytest.mark.parametrize("place", PLACES)
def test_every_output_lies_on_its_mosaic(place, run, tmp_path):
    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN), *PLACES[place])
    sortal.predict(run.model, path, map_into=tmp_path / "map", spray_rate=250, **SPRAY)
    with rasterio.open(tmp_path / "map/a.classes.tif") as made, rasterio.open(path) as given:
        assert (made.crs, made.transform, made.shape) == (given.crs, given.transform, given.shape)
        assert (made.profile["tiled"], made.profile["compress"]) == (True, "deflate")
        assert (made.nodata, made.colormap(1)[1], made.tags()["CLASS_1"]) == (
            255,
            (0, 194, 255, 255),
            "green",
        )
        assert (made.read(1) == np.kron(2 - np.array(PLAN), np.ones((96, 96)))).all()
    found = pixel_features(tmp_path / "map/a.regions.geojson", *PLACES[place])
    assert sorted(row["class"] for _, row in found) == ["blue", "green", "red"]
    outline, row = next(one for one in found if one[1]["class"] == "green")
    assert outline.hausdorff_distance(GREEN) < 0.05
    assert row["area_m2"] == pytest.approx(4.8**2, rel=0.005)
    (cover,) = csv_rows(tmp_path / "map/cover.csv")
    assert float(cover["m2_green"]) == pytest.approx(row["area_m2"])
    assert sprayed(tmp_path / "map/a_spray.geojson", *PLACES[place]).hausdorff_distance(GREEN) < 1.5

    zones = json.loads((tmp_path / "map/a_spray.geojson").read_text())["features"]
    with shapefile.Reader(tmp_path / "map/a_spray.shp") as table:
        assert [one.RATE for one in table.records()] == [z["properties"]["RATE"] for z in zones]
        assert {one.RATE for one in table.records()} == {0, 250}
        for ring, zone in zip(table.shapes(), zones, strict=True):
            assert not shapely.LinearRing(ring.points).is_ccw
            assert [list(point) for point in ring.points[::-1]] == zone["geometry"]["coordinates"][
                0
            ]


@pytest.mark.skipif(not shutil.which("gdal_rasterize"), reason="GDAL's tools are not installed")
def test_gdals_own_tools_read_the_prescription(run, tmp_path):
    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN), *PLACES["turned"])
    sortal.predict(run.model, path, map_into=tmp_path, **SPRAY)
    canvas = save_mosaic(tmp_path / "b.tif", np.ones((192, 288), np.uint8), *PLACES["turned"])
    subprocess.run(
        ["gdal_rasterize", "-q", "-a", "RATE", tmp_path / "a_spray.shp", canvas], check=True
    )
    with rasterio.open(canvas) as file:
        assert (file.read(1) == 100 * np.kron(np.equal(PLAN, 1), np.ones((96, 96)))).all()


def test_a_transparent_margin_is_no_class_and_is_not_sprayed(run, cli, tmp_path):
    there = np.ones((192, 288), bool)
    there[96:, :100] = False
    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN), mask=there)
    flags = "--tile", 96, "--map", tmp_path / "map", "--spray", "green", "--cell", 4.8
    status, output, told = cli("predict", run.folder, path, *flags)
    assert (status, len(rows := csv_rows(output))) == (0, 5)
    assert float(rows[0]["longitude"]) == pytest.approx(9.0000332, abs=1e-6)
    assert "spray 0.0023 of 0.0115 hectares for green, which saves 80.0%" in told
    with rasterio.open(tmp_path / "map/a.classes.tif") as made:
        assert ((made.read(1) == 255) == ~there).all()
    (cover,) = csv_rows(tmp_path / "map/cover.csv")
    assert float(cover["cover_green"]) == pytest.approx(96**2 / there.sum(), abs=1e-6)
    assert csv_rows(tmp_path / "map/spray.csv")[0]["share_saved"] == "0.8"


def test_nothing_is_replaced_and_a_shapefiles_parts_keep_one_name(run, tmp_path):
    path, folder = save_mosaic(tmp_path / "a.tif", patchwork(PLAN)), tmp_path / "map"
    folder.mkdir()
    for name in ("a_spray.dbf", "a.classes.tif"):
        (folder / name).write_text("mine")
    for _ in range(2):
        sortal.predict(run.model, path, map_into=folder, **SPRAY)
    assert {(folder / name).read_text() for name in ("a_spray.dbf", "a.classes.tif")} == {"mine"}
    assert {one.name for one in folder.iterdir()} == {
        *"a_spray.dbf a.classes.tif a.classes-2.tif a.regions.geojson a.overlay.jpg".split(),
        *(f"a_spray-2.{end}" for end in ("shp", "shx", "dbf", "prj", "geojson")),
        "cover.csv",
        "spray.csv",
    }


def test_regions_are_joined_across_patches(monkeypatch, tmp_path):
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(150, 170)), 2)
    values = np.digitize(noise, [-0.1, 0.1]).astype(np.uint8).repeat(2, axis=1)
    values[40:60, 30:90] = 255
    monkeypatch.setattr(patches, "BAND_ROWS", 32)
    monkeypatch.setattr(patches, "_PATCH_COLUMNS", 50)
    monkeypatch.setattr(regions, "MOST_POINTS", 1000)
    mosaic = Mosaic(save_mosaic(tmp_path / "a.tif", values))
    write_placed(mosaic, ClassMap.of(np.array_split(values, 7), "abc"), tmp_path, "a")
    found = pixel_features(tmp_path / "a.regions.geojson")
    assert len({row["region"] for _, row in found}) < len(found)  # The largest stays in parts.
    for value, name in enumerate("abc"):
        areas = {}
        for _, row in found:
            if row["class"] == name:
                areas[row["region"]] = areas.get(row["region"], 0) + round(row["area_m2"] / 0.0025)
        sizes = np.bincount(ndimage.label(values == value)[0].ravel())[1:]
        assert sorted(areas.values()) == sorted(sizes[sizes >= 16])


@pytest.mark.parametrize(("least_cover", "margin"), [(0, 0), (0.02, 0), (0, 0.3), (0.02, 1.5)])
def test_cells_with_the_least_cover_are_sprayed_with_their_margin(least_cover, margin):
    values = (np.random.default_rng(1).random((95, 123)) < 0.003).astype(np.uint8)
    values[:30, :20] = 255
    spray = Spray("weed", 1.0, least_cover, margin)
    rates = np.zeros(values.shape, int)
    for zone in cells_of(ClassMap.of([values], ("soil", "weed")), spray, (0.1, 0.1)).zones():
        left, top, right, bottom = map(round, zone[:4])
        rates[top:bottom, left:right] += 1 + zone.is_sprayed
    expected = np.zeros(values.shape, bool)
    for top in range(0, 95, 10):
        for left in range(0, 123, 10):
            share = (values[top : top + 10, left : left + 10] == 1).mean()
            expected[top : top + 10, left : left + 10] = share > 0 and share >= least_cover
    expected = ndimage.maximum_filter(expected, 1 + 2 * round(10 * margin))
    assert expected.any()
    assert (rates == np.where(values == 255, 0, 1 + expected)).all()


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"spray": "weed"}, "choose from 'blue'"),
        ({"cell": None}, "needs --cell"),
        ({"spray": None}, "--cell needs --spray"),
        ({"cell": 0.01}, "a pixel spans 0.05 m"),
        ({"least_cover": 5}, "0.02 is 2%"),
        ({"margin": -1}, "0 or more"),
        ({"map_into": None}, "needs --map"),
        ({"inputs": Image.new("RGB", (96, 96))}, "needs a GeoTIFF"),
    ],
)
def test_a_prescription_that_cannot_be_made_is_refused_at_once(change, refusal, run, tmp_path):
    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN))
    with pytest.raises(sortal.SortalError, match=refusal):
        sortal.predict(run.model, **{"inputs": path, "map_into": tmp_path / "m"} | SPRAY | change)
    assert not (tmp_path / "m").exists()


def test_a_place_is_never_lost_silently(run, cli, tmp_path, monkeypatch):
    def told(path, *flags):
        return cli("predict", run.folder, path, "--tile", 96, "--map", tmp_path / "map", *flags)[2]

    Image.fromarray(patchwork(PLAN)).save(tmp_path / "b.png")
    assert "place on the ground" not in told(tmp_path / "b.png")
    (tmp_path / "b.pgw").touch()
    assert "it is in b.pgw" in told(tmp_path / "b.png")
    assert "names no system" in told(save_mosaic(tmp_path / "c.tif", patchwork(PLAN), None))
    with rasterio.open(tmp_path / "map/c.classes.tif") as made:
        assert made.transform == NORTH_UP

    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN), UTM)
    in_windows = run.model.predict(path, tile=96).probabilities
    monkeypatch.setattr(georeference, "find_spec", lambda _: None)
    assert "does not keep its place on the ground: that needs the geo extra" in told(path)
    assert (run.model.predict(path, tile=96).probabilities == in_windows).all()


def test_a_prescription_for_unfamiliar_ground_comes_with_a_warning(run, cli, tmp_path):
    stripes = np.broadcast_to(np.uint8(np.arange(96) // 8 % 2 * 255)[:, None, None], (96, 96, 3))
    flags = "--tile", 96, "--map", tmp_path / "map", "--spray", "green", "--cell", 1
    for pixels, is_unlike in ((stripes, True), (patchwork(PLAN), False)):
        told = cli("predict", run.folder, save_mosaic(tmp_path / "a.tif", pixels), *flags)[2]
        assert ("Check its overlay" in told) == is_unlike


def test_a_cut_off_mosaic_gets_errors_and_no_map(run, cli, tmp_path):
    path = save_mosaic(tmp_path / "a.tif", patchwork(PLAN), compress="deflate")
    path.write_bytes(path.read_bytes()[:-20_000])
    status, output, told = cli("predict", run.folder, path, "--tile", 96, "--map", tmp_path / "m")
    assert (status, list((tmp_path / "m").glob("a*"))) == (1, [])
    assert "cannot be read" in csv_rows(output)[-1]["error"] and "gets no map" in told
