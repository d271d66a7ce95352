import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from helpers import encoded, texture
from PIL import Image

from sortal.core.data.pictures import decode_picture, full_samples, picture_header
from sortal.core.data.samples import Decoding
from sortal.core.data.tags import read_tags
from sortal.core.errors import UnreadableError

RGB = np.asarray(texture(7, (50, 37), (160, 100, 50)))
GREY = RGB[..., 1]
FOURTEEN_BITS = Decoding({"integer": (0, 255 * 64)}, fixed_scale=True)


def tiff(*pages, **file_options):
    """Each page is its values and tifffile's options."""
    saved = io.BytesIO()
    with tifffile.TiffWriter(saved, **file_options) as writer:
        for values, options in pages:
            writer.write(values, metadata=None, **options)
    return saved.getvalue()


def retagged(content, page=0, **tags):
    saved = io.BytesIO(content)
    with tifffile.TiffFile(saved) as file:
        for name, value in tags.items():
            file.pages[page].tags[name].overwrite(value)
    return saved.getvalue()


def recompressed(content, compression):
    """With each strip or tile packed by libtiff, since tifffile alone cannot write these codecs."""
    page = tifffile.TiffFile(io.BytesIO(content)).pages[0]
    starts, sizes = [], []
    for start, size in zip(page.dataoffsets, page.databytecounts, strict=True):
        plain = zlib.decompress(content[start : start + size])
        row = encoded(Image.frombytes("L", (len(plain), 1), plain), "TIFF", compression=compression)
        packed = tifffile.TiffFile(io.BytesIO(row)).pages[0]
        starts.append(len(content))
        sizes.append(packed.databytecounts[0])
        content += row[packed.dataoffsets[0] :][: sizes[-1]]
    kind = "Tile" if page.is_tiled else "Strip"
    places = {f"{kind}Offsets": starts, f"{kind}ByteCounts": sizes}
    return retagged(content, Compression=packed.compression, **places)


@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
@pytest.mark.parametrize("planar", ["contig", "separate"])
@pytest.mark.parametrize("codec", ["none", "zlib", "tiff_lzw", "zstd"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "i4"])
def test_three_bands_are_rgb_however_they_are_stored(photometric, planar, codec, dtype):
    values = (RGB * np.uint16(1 if dtype == "u1" else 64)).astype(dtype)
    options = {"photometric": photometric, "planarconfig": planar}
    options |= {"tile": (32, 32)} if dtype == "<u2" else {"rowsperstrip": 10}
    if codec != "none":
        options |= {"compression": "zlib", "predictor": True}
    values = values.transpose(2, 0, 1) if planar == "separate" else values
    content = tiff((values, options), byteorder=">" if dtype == ">u2" else "<")
    if codec in ("tiff_lzw", "zstd"):
        content = recompressed(content, codec)
    assert (decode_picture(content, None, FOURTEEN_BITS).pixels == RGB).all()


def test_floats_with_their_own_predictor():
    values = (GREY / 7 - 9).astype(np.float32)
    content = encoded(Image.fromarray(values), "TIFF", compression="tiff_lzw", tiffinfo={317: 3})
    assert tifffile.TiffFile(io.BytesIO(content)).pages[0].predictor == 3
    assert (full_samples(content)[..., 0] == values).all()


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_white_is_zero_is_no_negative(dtype):
    top = np.iinfo(dtype).max
    content = tiff((top - GREY.astype(dtype) * (top // 255), {"photometric": "miniswhite"}))
    assert (decode_picture(content).pixels[..., 0] == GREY).all()


def test_colour_that_is_stored_times_its_alpha():
    straight = np.dstack([RGB * np.uint16(64), np.full(GREY.shape, 2**15, "u2")])
    plain = tiff((straight, {"photometric": "rgb", "extrasamples": ["unassalpha"]}))
    halved = straight // np.array([2, 2, 2, 1], "u2")
    times = tiff((halved, {"photometric": "rgb", "extrasamples": ["assocalpha"]}))
    for content in (plain, times):
        assert (
            abs(decode_picture(content, None, FOURTEEN_BITS).pixels - (RGB / 2 + 127.5)).max() < 2
        )


@pytest.mark.parametrize("turn", range(1, 9))
def test_a_deep_tiff_is_turned_as_an_ordinary_one(turn):
    options = {"photometric": "rgb", "extratags": [(274, "H", 1, turn), (271, "s", 0, "Acme")]}
    ordinary, deep = (tiff((values, options)) for values in (RGB, RGB * np.uint16(64)))
    expected, picture = decode_picture(ordinary), decode_picture(deep, None, FOURTEEN_BITS)
    assert np.array_equal(picture.pixels, expected.pixels)
    assert picture_header(deep)[0] == expected.size == expected.pixels.shape[1::-1]
    assert read_tags(picture.header) == read_tags(expected.header)


@pytest.mark.parametrize("gain", [np.uint8(1), np.uint16(64)])
@pytest.mark.parametrize("form", ["marked", "unmarked", "below", "pyramid"])
def test_the_picture_is_read_and_not_its_preview(form, gain):
    preview, full = RGB[::4, ::4], RGB * gain
    pages = {
        "marked": [(preview, {"subfiletype": 1}), (full, {}), (preview[::2], {"subfiletype": 1})],
        "unmarked": [(preview, {}), (full, {})],
        "below": [(preview, {"subfiletype": 1, "subifds": 1}), (full, {})],
        "pyramid": [(full, {}), (full[::2, ::2], {})],
    }
    assert np.array_equal(decode_picture(tiff(*pages[form]), None, FOURTEEN_BITS).pixels, RGB)


@pytest.mark.parametrize("second", [GREY, GREY[1:]], ids=["alike", "another size"])
def test_previews_do_not_hide_a_stack(second):
    preview = GREY[::5, ::5], {"subfiletype": 1}
    with pytest.raises(UnreadableError, match="multi-page"):
        decode_picture(tiff((GREY, {}), preview, (second, {}), preview))


@pytest.mark.parametrize("form", ["jpeg", "deep"])
def test_a_mask_is_transparency(form):
    is_there = np.indices(GREY.shape)[1] >= 10
    mask = is_there, {"subfiletype": 4, "photometric": "mask", "compression": "zlib"}
    if form == "jpeg":
        stream = encoded(Image.fromarray(RGB), "JPEG", quality=95)
        options = {"compression": "zlib", "shape": RGB.shape, "dtype": "u1", "photometric": "rgb"}
        content = retagged(
            tiff((iter([stream]), options), mask), Compression=7, PhotometricInterpretation=6
        )
    else:
        content = tiff((RGB * np.uint16(64), {}), mask)
    pixels = decode_picture(content, None, FOURTEEN_BITS).pixels
    assert (pixels[~is_there] == 255).all()
    assert abs(pixels[is_there].astype(int) - RGB[is_there]).mean() < 3


@pytest.mark.parametrize("compression", ["jpeg", "tiff_lzw", "packbits", "group4"])
def test_the_codecs_of_ordinary_pictures(compression):
    image = Image.fromarray(RGB).convert("1" if compression == "group4" else "RGB")
    pixels = decode_picture(encoded(image, "TIFF", compression=compression)).pixels
    assert abs(pixels.astype(int) - image.convert("RGB")).mean() < 4


def test_a_rare_codec_names_the_extra_that_has_it():
    if tifffile.COMPRESSION.LERC in tifffile.TIFF.DECOMPRESSORS:
        pytest.skip("imagecodecs is installed")
    content = retagged(tiff((GREY.astype("f4"), {})), Compression=tifffile.COMPRESSION.LERC)
    with pytest.raises(UnreadableError, match=r"LERC.*\[tiff\]"):
        decode_picture(content)


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_half_a_tiff_is_damaged(compression, dtype):
    content = tiff((RGB.astype(dtype), {"compression": compression, "rowsperstrip": 8}))
    with pytest.raises(UnreadableError, match="cut off"):
        decode_picture(content[: len(content) // 2])


def test_a_declared_giant_is_refused_by_its_tags():
    content = tiff((np.zeros((4, 4, 200), "f4"), {"photometric": 1, "planarconfig": "contig"}))
    with pytest.raises(UnreadableError, match="limit of 4 GB"):
        decode_picture(retagged(content, ImageWidth=9000, ImageLength=9000))
    with pytest.raises(UnreadableError, match="megapixels"):
        decode_picture(retagged(content, ImageWidth=60_000, ImageLength=60_000))


def test_pages_that_run_in_a_circle_end():
    content = bytearray(tiff((GREY, {})))
    (first,) = struct.unpack_from("<I", content, 4)
    struct.pack_into("<I", content, first + 2 + 12 * content[first], first)
    assert (decode_picture(bytes(content)).pixels[..., 0] == GREY).all()
