import struct
import zlib

import numpy as np
import pytest
from helpers import encoded, png_chunks, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from sortal.core.data.pictures import decode_picture, refuse_unsupported
from sortal.core.errors import UnreadableError

RED = Image.new("RGB", (32, 24), "red")


def png_header(width, height, depth, colour_type):
    return b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_turned_picture_equals_its_upright_twin(kind):
    upright = texture(0, (60, 40), cells=4)
    exif = Image.Exif()
    exif[274] = 6
    picture = decode_picture(encoded(upright.rotate(90, expand=True), kind, exif=exif))
    assert picture.size == (60, 40)
    assert abs(picture.pixels.astype(int) - upright).mean() < 3


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "1", "P"])
def test_every_mode_becomes_rgb(mode):
    pixels = decode_picture(encoded(Image.new("RGB", (9, 7), "white").convert(mode))).pixels
    assert pixels.shape == (7, 9, 3)
    assert (pixels == 255).all()


@pytest.mark.parametrize(
    "content",
    [
        encoded(Image.new("RGBA", (8, 8), (9, 9, 9, 0))),
        encoded(Image.new("LA", (8, 8), (9, 0))),
        encoded(Image.new("P", (8, 8), 0), transparency=0),
    ],
    ids=["rgba", "grey", "palette"],
)
def test_transparency_goes_onto_white(content):
    assert (decode_picture(content).pixels == 255).all()


@pytest.mark.parametrize("kind", ["CMYK", "HEIF", "AVIF", "WEBP", "PPM", "BMP", "GIF"])
def test_a_red_square_is_red_in_every_format(kind):
    if kind == "HEIF":
        import pillow_heif

        pillow_heif.register_heif_opener()
    if kind == "CMYK":
        content = encoded(RED.convert("CMYK"), "JPEG")
    elif kind == "GIF":
        content = encoded(RED, kind, save_all=True, append_images=[Image.new("RGB", RED.size)])
    else:
        content = encoded(RED, kind)
    assert abs(decode_picture(content).pixels.astype(int) - (255, 0, 0)).max() < 8


@pytest.mark.parametrize(("colour_type", "bands"), [(0, 1), (2, 3), (4, 2), (6, 4)])
def test_sixteen_bit_png_keeps_its_low_byte(colour_type, bands):
    def level(value):
        samples = np.full((4, 4, bands), value, ">u2")
        if bands in (2, 4):
            samples[..., -1] = 65535
        rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in samples))
        content = png_chunks(png_header(4, 4, 16, colour_type), (b"IDAT", rows))
        return decode_picture(content, levels={"integer": (0, 2047)}).pixels[0, 0].tolist()

    assert (level(1000), level(1100)) == ([125] * 3, [137] * 3)


def test_twelve_bit_data_fills_the_range_and_is_never_clipped():
    ramp = Image.fromarray(np.linspace(0, 4095, 64 * 64).astype(np.uint16).reshape(64, 64))
    for stored in ({}, {"integer": (0, 1023)}):
        pixels = decode_picture(encoded(ramp, "TIFF"), levels=stored).pixels
        assert (pixels.min(), round(pixels.mean()), pixels.max()) == (0, 128, 255)


def test_arrays_in_any_usual_form_give_the_same_pixels():
    pixels = np.asarray(texture(1, (20, 30), (150, 90, 60)))
    forms = [
        pixels / 255,
        pixels.astype(np.int64),
        pixels.astype(np.float32),
        pixels.transpose(2, 0, 1),
    ]
    for form in forms:
        assert (decode_picture(form).pixels == pixels).all()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(texture(0), "JPEG")[:900], "cut off"),
        (b"", "empty"),
        (b"a shopping list", "not a picture"),
        (bytes(128) + b"DICM", "medical"),
        (encoded(RED, "TIFF", save_all=True, append_images=[RED]), "multi-page"),
        (encoded(RED.convert("RGBX"), "TIFF"), "multispectral"),
        (np.zeros((5, 5, 9)), "shape"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_cause(content, cause):
    with pytest.raises(UnreadableError, match=cause):
        decode_picture(content)


def test_raw_files_are_refused_by_name():
    with pytest.raises(UnreadableError, match="RAW"):
        refuse_unsupported("DSC_1.NEF")


def test_a_declared_giant_is_refused_before_decoding():
    content = png_chunks(png_header(100_000, 100_000, 8, 2), (b"IDAT", zlib.compress(bytes(99))))
    with pytest.raises(UnreadableError, match="260 megapixels"):
        decode_picture(content)


def test_a_200_megapixel_photo_is_decoded_at_reduced_size():
    picture = decode_picture(encoded(Image.new("L", (16320, 12240), 90), "JPEG"), least=336)
    assert picture.size == (16320, 12240)
    assert 336 <= picture.pixels.shape[0] < 672


@given(st.sampled_from(["JPEG", "PNG", "TIFF", "GIF"]), st.integers(0, 400), st.binary(max_size=6))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damage_gives_pixels_or_a_cause(kind, place, noise):
    content = encoded(texture(0, (16, 16)), kind)
    try:
        pixels = decode_picture(content[:place] + noise + content[place + 3 :]).pixels
    except UnreadableError as error:
        assert str(error)
    else:
        assert (pixels.dtype, pixels.shape[2]) == (np.uint8, 3)


def test_real_files_of_every_format_load(shared_data):
    for path in (shared_data / "formats").glob("*/*"):
        pixels = decode_picture(path.read_bytes()).pixels
        assert pixels.shape[2] == 3, path
    scenes = [
        decode_picture(p.read_bytes(), 100).pixels for p in shared_data.glob("formats/exif*/*")
    ]
    assert max(abs(scene.astype(int) - scenes[0]).mean() for scene in scenes) < 5


def test_real_sixteen_bit_files_match_their_high_bytes(shared_data):
    for path in [
        *shared_data.glob("formats/pngsuite/bas?[02]?16.png"),
        *shared_data.glob("formats/tiff16/*"),
    ]:
        with Image.open(path) as image:
            if image.mode == "RGB":
                ours = decode_picture(path.read_bytes(), levels={"integer": (0, 65535)}).pixels
                assert abs(ours.astype(int) - np.asarray(image)).max() <= 1, path
