import pickle
import zipfile

import numpy as np
import pytest
import rasterio
from mosaics import PLACES, patchwork, save_mosaic
from PIL import Image

from sortal.core.data.georeference import mosaic_of
from sortal.core.data.listing import list_files
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding
from sortal.core.errors import UnreadableError
from sortal.domains.maps.geo.mosaic import Mosaic
from sortal.domains.maps.geo.mosaic_raster import MosaicRaster

RGB = patchwork([[0, 1, 2, 0], [2, 0, 1, 1], [1, 2, 0, 2]])
THERE = np.ones(RGB.shape[:2], bool)
THERE[:70, :130] = False
DEEP = RGB.astype(np.uint16) * 13 + 7


def without(values, mark):
    return np.where(THERE[..., None], values, values.dtype.type(mark))


KINDS = {
    "alpha": (np.dstack([RGB, THERE * np.uint8(255)]), {"photometric": "rgb", "alpha": "yes"}, ()),
    "mask": (RGB, {"mask": THERE, "tiled": True}, ()),
    "no-data": (without(RGB, 0), {"nodata": 0}, ()),
    "planar": (without(RGB, 0), {"nodata": 0, "interleave": "band"}, ()),
    "16 bits": (without(DEEP, 65535), {"nodata": 65535, "photometric": "rgb"}, ()),
    "float": (without(RGB / np.float32(900), np.nan), {"photometric": "rgb"}, ()),
    "bands": (without(np.dstack([DEEP, DEEP // 2]), 0), {"nodata": 0}, (5, 3, 1)),
    "grey": (without(DEEP[..., :1], 0), {"nodata": 0}, ()),
}


@pytest.mark.parametrize("kind", KINDS)
def test_windows_hold_what_the_whole_picture_does(kind, tmp_path):
    values, profile, bands = KINDS[kind]
    path = save_mosaic(tmp_path / "a.tif", values, **profile)
    decoding = Decoding({"integer": (0, 3500), "float": (0, 0.3)}, bands, True, True)
    whole = decode_picture(path.read_bytes(), None, decoding).pixels
    raster = MosaicRaster(pickle.loads(pickle.dumps(mosaic_of(path))), decoding)
    window = raster.read((100, 50, 380, 280), (280, 230))
    assert (window.valid == THERE[50:280, 100:380]).all()
    assert (window.pixels == whole[50:280, 100:380])[window.valid].all()
    assert (raster.valid((0, 60, 384, 90), (384, 30)) == THERE[60:90]).all()


@pytest.mark.parametrize("profile", [{}, {"tiled": True}])
@pytest.mark.parametrize("side", [300, 90, 35])
def test_a_resampled_window_lies_where_it_was_asked_for(profile, side, tmp_path):
    raster = MosaicRaster(Mosaic(save_mosaic(tmp_path / "a.tif", RGB, **profile)), Decoding())
    box = (173.5, 77.25, 384, 288)
    expected = np.asarray(Image.fromarray(RGB).resize((side, side), Image.Resampling.BICUBIC, box))
    assert abs(raster.read(box, (side, side)).pixels - expected.astype(float)).mean() < 4


@pytest.mark.parametrize("place", PLACES)
def test_a_pixel_is_measured_on_the_ground(place, tmp_path):
    ground = Mosaic(save_mosaic(tmp_path / "a.tif", RGB, *PLACES[place])).ground
    assert (*ground.step, ground.pixel_area) == pytest.approx((0.05, 0.05, 0.0025), rel=0.005)


def test_a_mosaic_is_read_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(save_mosaic(tmp_path / "a.tif", RGB), "a.tif")
    mosaic = mosaic_of(list_files(tmp_path / "a.zip")[0].source)
    assert (mosaic.window((5, 6, 50, 60)) == RGB[6:60, 5:50]).all()


def test_no_other_driver_and_no_file_beside_it_is_opened(tmp_path):
    path = save_mosaic(tmp_path / "a.tif", RGB)
    virtual = tmp_path / "b.tif"
    virtual.write_text(
        '<VRTDataset rasterXSize="384" rasterYSize="288"><VRTRasterBand dataType="Byte" band="1">'
        f"<SimpleSource><SourceFilename>{path}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    assert mosaic_of(virtual) is None
    with pytest.raises(UnreadableError, match="cannot be read"):
        Mosaic(virtual)
    with pytest.raises(UnreadableError, match="no such file"):
        Mosaic(tmp_path.joinpath("/vsigzip/a.tif.gz"))

    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        masked = save_mosaic(tmp_path / "c.tif", RGB, mask=THERE)
    assert (tmp_path / "c.tif.msk").exists()
    assert not Mosaic(masked).may_lack_data
