"""Orthomosaics: memory and speed on a large one, and where GDAL's own tools place the outputs.

The mosaic is laid from the `crops` photos, at a made-up centimetre a pixel. The model is briefly
trained, at the detail that cross-validation chose on such a mosaic. A coarser one keeps the run
short, and makes reading and writing count for more.
"""

import json
import resource
import subprocess

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.windows import Window
from scipy import ndimage

import sortal
from benchmarks.measuring import SORTAL, parser_for, print_table, scratch, timed

UTM = "EPSG:32632"
NORTH_UP = Affine(0.01, 0, 500_000, 0, -0.01, 5_500_000)
PLACES = {
    "north up": (UTM, NORTH_UP),
    "turned by 33°": (UTM, NORTH_UP @ Affine.rotation(33)),
    "in degrees": ("EPSG:4326", Affine(1.3856e-7, 0, 9, 0, -8.991e-8, 49.65)),
}
AS_JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
LEGEND = "soil=0,crop=1,weed=2"
SPRAY = "--spray", "weed", "--cell", 1


def photos_of(data, part):
    return sorted((data / "crops" / part / "images").glob("*.jpg"))


def photo(path):
    return np.asarray(Image.open(path))


def mask(path):
    found = path.parents[1] / "masks" / f"{path.stem}.png"
    colours = np.asarray(Image.open(found).convert("RGB")) > 127
    return np.where(colours[..., :1], np.uint8(2), colours[..., 1:2].astype(np.uint8))


def lay(path, tiles, size, place=(UTM, NORTH_UP), **profile):
    """A GeoTIFF filled with these arrays in turn, written a row of them at a time."""
    (height, width, bands), turn = tiles[0].shape, 0
    profile = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"} | profile
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(path, "w", "GTiff", *size, bands, *place, "uint8", **profile) as file:
        for top in range(0, size[1], height):
            across = -(-size[0] // width)
            row = np.hstack([tiles[(turn + n) % len(tiles)] for n in range(across)])
            row, turn = row[: size[1] - top, : size[0]], turn + across
            file.write(row.transpose(2, 0, 1), window=Window(0, top, size[0], len(row)))
    return path


def trained(given, folder):
    photos = photos_of(given.data, "train")[:16]
    width, height = Image.open(photos[0]).size
    for name, read in (("ortho.tif", photo), ("ortho_mask.tif", mask)):
        lay(folder / "field" / name, list(map(read, photos)), (4 * width, 4 * height))
    settings = {"detail": given.detail, "windows": 48, "steps": 150}
    return sortal.train(
        folder / "field", out=folder / "run", legend=LEGEND, folds=2, settings=settings
    )


def measured(*arguments):
    """The CPU seconds and peak megabytes of a whole `sortal predict`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    timing = timed(*SORTAL, "predict", *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return sum(after[:2]) - sum(before[:2]), timing.megabytes


def large(given, folder, run):
    photos = photos_of(given.data, "test")
    pixels = list(map(photo, photos))
    start_up = measured(run.folder, lay(folder / "dot.tif", pixels, (16, 16)))[0]
    seconds, _ = measured(run.folder, *photos * 2, "--map", folder / "small")
    small = 2 * sum(one[..., 0].size for one in pixels) / 1e6 / (seconds - start_up)
    yield (
        f"{2 * len(photos)} photos with --map, less start-up",
        f"{small:.2f} megapixels a CPU second",
    )
    mosaic = lay(folder / "large.tif", pixels, (given.side, given.side), **AS_JPEG)
    seconds, megabytes = measured(run.folder, mosaic, "--map", folder / "large", *SPRAY)
    rate = given.side**2 / 1e6 / (seconds - start_up)
    yield (
        f"{given.side:,} x {given.side:,} with --map and --spray, detail {given.detail}",
        f"{rate:.2f} ({rate / small:.0%} of that), {seconds:.0f} CPU seconds, {megabytes:.0f} MB",
    )


def gdal(*command, text=None):
    done = subprocess.run(
        list(map(str, command)), input=text, capture_output=True, text=True, check=True
    )
    return done.stdout


def burnt(vectors, like, folder, where):
    """Where gdal_rasterize puts the chosen polygons on the input's own grid."""
    canvas = folder / "canvas.tif"
    canvas.unlink(missing_ok=True)
    gdal("gdal_translate", "-b", 1, "-scale", 0, 255, 0, 0, like, canvas)
    gdal("gdal_rasterize", "-burn", 1, "-where", where, vectors, canvas)
    return np.asarray(Image.open(canvas)) == 1


def placed(given, folder, run):
    pixels = list(map(photo, photos_of(given.data, "test")[:2]))
    for number, (name, place) in enumerate(PLACES.items()):
        mosaic, out = lay(folder / "a.tif", pixels, (2000, 900), place), folder / f"map{number}"
        sortal.predict(run.model, mosaic, map_into=out, spray="weed", cell=1)
        corners = "0 0\n2000 0\n0 900\n2000 900\n"
        moved = gdal("gdaltransform", "-output_xy", out / "a.classes.tif", mosaic, text=corners)
        shift = abs(np.float64(moved.split()) - np.float64(corners.split())).max()
        is_weed = np.asarray(Image.open(out / "a.classes.tif")) == run.model.classes.index("weed")
        outlined = burnt(out / "a.regions.geojson", mosaic, folder, "class = 'weed'")
        cells = np.kron(
            is_weed.reshape(9, 100, 20, 100).any(axis=(1, 3)), np.ones((100, 100), bool)
        )
        # In degrees, a cell is not quite a whole number of pixels.
        is_clear = ndimage.maximum_filter(cells, 3) == ndimage.minimum_filter(cells, 3)
        off = [
            (burnt(out / f"a_spray.{suffix}", mosaic, folder, "RATE > 0") != cells)[is_clear].sum()
            for suffix in ("shp", "geojson")
        ]
        system = json.loads(gdal("gdalsrsinfo", "-o", "projjson", out / "a_spray.shp"))["name"]
        yield (
            name,
            f"corners off by {shift:.0e} px; {(outlined & ~is_weed).sum()} of {outlined.sum():,} "
            f"outlined pixels are not weed; {off[0]} and {off[1]} of {cells.sum():,} sprayed "
            f"pixels are over a pixel off in the shapefile ({system}) and the GeoJSON",
        )


if __name__ == "__main__":
    parser, parts = parser_for(__doc__), {"large": large, "placed": placed}
    parser.add_argument("parts", nargs="*", help="large or placed; both by default")
    parser.add_argument("--side", type=int, default=20_000, help="the large mosaic's, in pixels")
    parser.add_argument("--detail", type=int, default=25, help="the model's; less takes longer")
    given = parser.parse_args()
    with scratch() as folder:
        run = trained(given, folder)
        rows = (row for name in given.parts or parts for row in parts[name](given, folder, run))
        print_table(["what", "result"], rows)
