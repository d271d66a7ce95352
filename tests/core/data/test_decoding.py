import io
import struct
import zlib

import numpy as np
import pytest
from helpers import SMALL, encoded, png_chunks, texture
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

import sortal
from sortal.core.data.dataset import Example
from sortal.core.data.pictures import decode_picture, picture_header, refuse_unsupported
from sortal.core.data.samples import Decoding
from sortal.core.data.tiles import Tiling, cut_pictures
from sortal.core.errors import UnreadableError
from sortal.core.model.specs import spec_from_json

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
        return decode_picture(content, None, Decoding({"integer": (0, 2047)})).pixels[0, 0].tolist()

    assert (level(1000), level(1100)) == ([125] * 3, [137] * 3)


def test_twelve_bit_data_fills_the_range():
    ramp = Image.fromarray(np.linspace(0, 4095, 64 * 64).astype(np.uint16).reshape(64, 64))
    for decoding in (Decoding(), Decoding(fixed_scale=True)):
        pixels = decode_picture(encoded(ramp, "TIFF"), None, decoding).pixels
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
        (np.zeros((5, 5, 9)), "9 bands.*--bands"),
        (np.zeros((5, 5, 3, 2)), "shape"),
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
                ours = decode_picture(
                    path.read_bytes(), None, Decoding({"integer": (0, 65535)})
                ).pixels
                assert abs(ours.astype(int) - np.asarray(image)).max() <= 1, path


def exif_block(*entries):
    """EXIF from (tag, type, four bytes), with types that Pillow would not write."""
    packed = b"".join(struct.pack("<HHI4s", tag, kind, 1, value) for tag, kind, value in entries)
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + packed + bytes(4)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_a_mistyped_tag_does_not_stop_a_picture_from_turning(kind):
    upright = texture(3, (50, 30), cells=4)
    exif = exif_block((274, 3, b"\x08"), (283, 2, b"9"), (296, 2, b"3"))
    content = encoded(upright.rotate(-90, expand=True), kind, exif=exif)
    assert picture_header(content)[0] == (50, 30)
    assert abs(decode_picture(content).pixels.astype(int) - upright).mean() < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_is_rubbish_is_passed_over(kind):
    content = encoded(RED, kind, exif=b"Exif\0\0" + b"\xff\x01" * 20, dpi=(72, 72))
    assert picture_header(content)[0] == decode_picture(content).size == RED.size


JPEG_KINDS = [{}, {"progressive": True}, {"optimize": True}, {"restart_marker_blocks": 1}]


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_needs_no_end_marker(options):
    whole = encoded(texture(5, (75, 50), (150, 90, 60)), "JPEG", **options)
    trailers = [b"", b"\xff", bytes(500), b"MotionPhoto" + np.random.default_rng(1).bytes(9000)]
    for trailer in [*trailers, encoded(RED, "JPEG")]:
        for least in (None, 12):
            pixels = decode_picture(whole[:-2] + trailer, least).pixels
            assert (pixels == decode_picture(whole, least).pixels).all()


@pytest.mark.parametrize("options", JPEG_KINDS, ids=str)
def test_a_jpeg_that_lacks_data_is_damaged_wherever_it_was_cut(options):
    whole = encoded(texture(5, (40, 32), (150, 90, 60)), "JPEG", quality=90, **options)
    for end in range(whole.index(b"\xff\xda"), len(whole) - 12):
        with pytest.raises(UnreadableError):
            decode_picture(whole[:end])
    with pytest.raises(UnreadableError, match="cut off"):
        decode_picture(whole[:-150].ljust(2 * len(whole), b"\0"))


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED = SRGB.replace(b"rXYZ", b"@XYZ").replace(b"bXYZ", b"rXYZ").replace(b"@XYZ", b"bXYZ")
"""A colour space whose first primary is blue, and whose last is red."""


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_colour_profile_goes_to_srgb_whole_and_in_tiles(kind):
    content = encoded(RED, kind, icc_profile=SWAPPED)
    tile = next(cut_pictures([Example("a", content)], Tiling(16))).source.content()
    for given_as in (content, Image.open(io.BytesIO(content)), tile):
        converted = decode_picture(given_as, None, Decoding(srgb=True)).pixels
        assert abs(converted.astype(int) - (0, 0, 255)).max() < 8


@pytest.mark.parametrize("profile", [SRGB, SWAPPED[:200], b"nonsense"], ids=len)
def test_an_srgb_or_damaged_profile_changes_nothing(profile):
    picture = texture(2, tint=(150, 90, 60))
    content = encoded(picture, icc_profile=profile)
    assert (decode_picture(content, None, Decoding(srgb=True)).pixels == np.asarray(picture)).all()


def test_a_new_model_applies_profiles_and_one_of_format_1_does_not(run):
    content = encoded(texture(0, tint=(200, 40, 40)), icc_profile=SWAPPED)
    assert run.predict(content).labels == ["blue"]
    stored = {"reader": "picture", "size": 56, "levels": {}, "cutting": None}
    assert spec_from_json(stored).decode(content).pixels.mean(axis=(0, 1)).argmax() == 0


def test_pictures_that_differ_in_their_profile_alone_are_not_mixed_up_in_the_cache(tmp_path):
    plain = [texture(seed, (32, 32), (200, 40, 40)) for seed in range(12)]
    sortal.train(plain, ["a", "b"] * 6, out=tmp_path / "first", settings=SMALL)
    marked = [picture.copy() for picture in plain]
    for picture in marked[::2]:
        picture.info["icc_profile"] = SWAPPED
    run = sortal.train(marked, ["blue", "red"] * 6, out=tmp_path / "second", settings=SMALL)
    assert run.metrics["accuracy"]["value"] == 1
