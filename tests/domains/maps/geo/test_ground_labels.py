import json
import shutil
import subprocess
from itertools import combinations

import numpy as np
import pytest
import shapefile
import shapely
from affine import Affine
from mosaics import NORTH_UP, PLACES, UTM, patchwork, save_mosaic
from rasterio.crs import CRS
from rasterio.warp import transform as reproject

import sortal
from sortal.core import errors
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset

PLAN = (np.add.outer(np.arange(6), 2 * np.arange(6)) % 3).tolist()
NAMES = ["soil", "weed", "crop"]
SIDE = 96
RGB = patchwork(PLAN)
TRUTH = np.kron(PLAN, np.ones((SIDE, SIDE))).astype(np.uint8)


def squares(values=(1, 2), place=PLACES["north up"], crs="EPSG:4326"):
    """Outlines in a coordinate system, each with its class."""

    def placed(points):
        xs, ys = place[1] @ tuple(points.T)
        return np.column_stack(reproject(place[0], crs, xs.tolist(), ys.tolist()))

    return [
        (shapely.transform(shapely.box(*SIDE * np.array([c, r, c + 1, r + 1])), placed), NAMES[v])
        for (r, c), v in np.ndenumerate(PLAN)
        if v in values
    ]


def save_geojson(path, found, properties=lambda name: {"class": name}, **more):
    features = [
        {"type": "Feature", "geometry": shape.__geo_interface__, "properties": properties(name)}
        for shape, name in found
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **more}))
    return path


def read(data, **options):
    return read_dataset(data, DataOptions(**options))


def box_of(example):
    return tuple(map(int, example.name.rpartition("#")[2].split(",")))


def labelled_as(dataset):
    """The name that each true class is given, checked to be the same for all its pixels."""
    pairs = set()
    for example in dataset.examples:
        left, top, right, bottom = box_of(example)
        whole = (0, 0, right - left, bottom - top), example.mask.size
        assert (example.source.read(*whole).pixels == RGB[top:bottom, left:right]).all()
        codes = 256 * TRUTH[top:bottom, left:right].astype(int) + example.mask.read(*whole)
        pairs.update(divmod(code, 256) for code in np.unique(codes).tolist())
    assert len(pairs) == 3
    return [dataset.classes[given] if given < 255 else None for _, given in sorted(pairs)]


@pytest.fixture
def field(tmp_path):
    return save_mosaic(tmp_path / "field/ortho.tif", RGB).parent


@pytest.mark.parametrize("place", ["north up", "turned", "degrees", "feet"])
def test_polygons_land_on_their_pixels(place, tmp_path):
    save_mosaic(tmp_path / "ortho.tif", RGB, *PLACES[place])
    save_geojson(tmp_path / "plants.geojson", squares(place=PLACES[place]))
    assert labelled_as(read(tmp_path)) == [None, "weed", "crop"]


def test_a_shapefile_in_another_system_and_encoding(field):
    with shapefile.Writer(field / "plants", encoding="cp1251") as file:
        file.field("Species", "C")
        for shape, name in squares(crs="EPSG:3857"):
            file.shape(shape.__geo_interface__)
            file.record({"weed": "сорняк"}.get(name, name))
    (field / "plants.prj").write_text(CRS.from_epsg(3857).to_wkt(version="WKT1_ESRI"))
    (field / "plants.cpg").write_text("1251")
    for data in (
        field,
        field / "ortho.tif",
        field / "plants.shp",
        shutil.make_archive(field, "zip", field),
    ):
        dataset = read(data, outside="soil")
        assert labelled_as(dataset) == ["soil", "сорняк", "crop"]
        assert (len(dataset.account.used), dataset.account.left_out) == (6, {})


@pytest.mark.skipif(not shutil.which("ogr2ogr"), reason="GDAL's tools are not installed")
@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.geojson"])
def test_what_gdal_writes_is_read(name, field, tmp_path):
    given = save_geojson(tmp_path / "given.geojson", squares())
    flags = "-t_srs", "EPSG:3035", "-nlt", "MULTIPOLYGONZ"
    subprocess.run(["ogr2ogr", *flags, field / name, given], check=True)
    before = set(field.iterdir())
    for data in (field, shutil.make_archive(field, "zip", field)):
        assert labelled_as(read(data)) == [None, "weed", "crop"]
    assert set(field.iterdir()) == before


def test_around_a_single_class_lies_the_background_and_a_file_may_name_the_class(field):
    save_geojson(field / "weed.geojson", squares([1]), lambda _: {"id": 1})
    assert labelled_as(read(field)) == ["background", "weed", "background"]
    save_geojson(field / "crop.geojson", squares([2]), lambda _: None)
    assert labelled_as(read(field)) == [None, "weed", "crop"]


def test_fields_that_differ_need_the_flag_and_a_boundary_is_no_class(field):
    turns = iter("ab" * 99)
    save_geojson(field / "a.geojson", squares(), lambda name: {"kind": name, "by": next(turns)})
    save_geojson(
        field / "boundary.geojson",
        [(shapely.union_all([s for s, _ in squares()]).envelope, "")],
        lambda _: {},
    )
    with pytest.raises(sortal.SortalError, match=r"kind \('crop', 'weed'\); by .*--label-column"):
        read(field)
    dataset = read(field, label_column="kind")
    assert labelled_as(dataset) == [None, "weed", "crop"]
    assert "names a class" in dataset.account.left_out["boundary.geojson"]


@pytest.mark.parametrize("pixel", [1, 2])
def test_a_mask_may_have_its_own_grid(pixel, field):
    mask = np.pad(TRUTH[::pixel, ::pixel], 5, constant_values=255)
    grid = NORTH_UP @ Affine.scale(pixel) @ Affine.translation(-5, -5)
    save_mosaic(field / "ortho_mask.tif", mask, UTM, grid)
    assert labelled_as(read(field)) == ["0", "1", "2"]
    assert labelled_as(read(field, legend="soil=0,weed=1,ignore=2")) == ["soil", "weed", None]
    save_mosaic(field / "ortho_mask.tif", np.uint8(mask == 1), UTM, grid, nodata=0)
    assert labelled_as(read(field, legend="weed=1")) == ["background", "weed", "background"]


def test_blocks_keep_a_gap_also_between_flights_over_the_same_ground(field):
    turned = NORTH_UP @ Affine.rotation(30, (288, 288)) @ Affine.scale(2)
    save_mosaic(field / "june.tif", RGB[::2, ::2], UTM, turned)
    save_geojson(field / "plants.geojson", squares())
    ground = {}
    for example in read(field, outside="soil").examples:
        rows, columns = np.nonzero(
            example.mask.read((0, 0, *example.mask.size), example.mask.size) < 255
        )
        grid = turned if example.name.startswith("june") else NORTH_UP
        points = np.column_stack(
            grid @ (columns + box_of(example)[0] + 0.5, rows + box_of(example)[1] + 0.5)
        )
        ground.setdefault(example.columns["ground"], []).append(points[::5])
    assert len(ground) >= 15 and max(map(len, ground.values())) == 2
    hulls = [shapely.multipoints(np.concatenate(one)).convex_hull for one in ground.values()]
    assert min(one.distance(other) for one, other in combinations(hulls, 2)) > 1


def test_separate_fields_are_held_out_whole(tmp_path):
    for number in range(5):
        grid = NORTH_UP @ Affine.translation(576 * number, 0)
        save_mosaic(tmp_path / f"images/{number}.tif", RGB, UTM, grid)
        save_mosaic(tmp_path / f"masks/{number}.tif", TRUTH, UTM, grid)
    dataset = read(tmp_path)
    assert len({one.columns["ground"] for one in dataset.examples}) == len(dataset) == 5
    assert labelled_as(dataset) == ["0", "1", "2"]


def test_deep_bands_get_one_scale(tmp_path):
    save_mosaic(tmp_path / "ortho.tif", np.dstack([RGB, RGB]).astype(np.uint16) * 11 + 900)
    save_geojson(tmp_path / "plants.geojson", squares())
    with pytest.raises(sortal.SortalError, match="train with --bands"):
        read(tmp_path)
    decoding = read(tmp_path, bands=[6, 2, 1]).decoding
    black, white = decoding.levels["integer"]
    assert decoding.bands == (6, 2, 1) and black <= 900 < 3600 < white < 4200


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        (lambda text: text[:500], "damaged or cut off"),
        (lambda text: text.replace("[9.0", "[19.0"), "lies on no mosaic"),
        (lambda text: text.replace("Polygon", "MultiLineString"), "has no polygons"),
        (lambda text: text[:-1] + ', "crs": {"properties": {"href": "a.prj"}}}', "is unknown"),
    ],
)
def test_polygons_that_cannot_be_used_are_refused(change, refusal, field):
    path = save_geojson(field / "a.geojson", squares())
    path.write_text(change(path.read_text()))
    with pytest.raises(sortal.SortalError, match=refusal):
        read(field)


def test_class_folders_and_sortals_own_maps_are_not_taken_for_this_layout(field, monkeypatch):
    save_geojson(field / "ortho.regions.geojson", squares())
    save_mosaic(field / "ortho.classes.tif", TRUTH)
    assert read(field).account.layout != "geo"
    save_geojson(field / "study.geojson", squares())
    for name in ("maize/a.tif", "wheat/b.tif"):
        save_mosaic(field.parent / "sorted" / name, RGB)
    shutil.copy(field / "study.geojson", field.parent / "sorted")
    assert read(field.parent / "sorted").classes == ["maize", "wheat"]
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(sortal.SortalError, match="needs the geo extra"):
        read(field)


def test_a_real_shapefile(shared_data):
    dataset = read(shared_data / "geo/australia.tif")
    assert dataset.classes == ["background", "Tree"]
    pixels = sum(
        (one.mask.read((0, 0, *one.mask.size), one.mask.size) == 1).sum()
        for one in dataset.examples
    )
    with shapefile.Reader(shared_data / "geo/australia.shp") as file:
        area = shapely.geometry.shape(file.shape(0)).area
    assert 0.6 < pixels * 0.018**2 / area < 1  # The gaps take the rest.
