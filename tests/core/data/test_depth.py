import io

import numpy as np
import pytest
import tifffile
from helpers import SMALL, encoded, texture
from PIL import Image

import sortal
from sortal.core.data.dataset import Example
from sortal.core.data.pictures import decode_picture
from sortal.core.data.samples import Decoding
from sortal.core.data.tiles import Tiling, cut_pictures
from sortal.core.features.picture_features import fit_decoding, new_decoding


def field(seed, low, high, dtype="f4", size=(40, 40)):
    """A blotchy picture from `low` to `high`."""
    grey = np.asarray(texture(seed, size, cells=8), float)[..., 0]
    return (low + (grey - grey.min()) / np.ptp(grey) * (high - low)).astype(dtype)


def fitted(pictures, labels=None):
    labels = labels or ["a"] * len(pictures)
    pairs = zip(pictures, labels, strict=True)
    return fit_decoding([Example("x", picture, (label,)) for picture, label in pairs])


def shown(picture, decoding):
    return decode_picture(picture, None, decoding).pixels[..., 0]


def with_no_data(values, no_data):
    saved = io.BytesIO()
    tifffile.imwrite(saved, values, extratags=[(42113, "s", 0, no_data)])
    return saved.getvalue()


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (30_900, 31_200, "u2"),
        (36.1, 37.4, "f4"),
        (2e-9, 3e-9, "f4"),
        (-1000, -700, "i2"),
        (-0.2, 0.1, "f2"),
        (10**9, 10**9 + 400, "i8"),
        (0, 16, "f8"),
    ],
)
def test_the_scale_spans_the_real_values(low, high, dtype):
    pictures = [field(seed, low, high, dtype) for seed in range(6)]
    pixels = shown(pictures[0], fitted(pictures))
    assert np.ptp(pixels) > 190
    assert np.isin(pixels, (0, 255)).mean() < 0.01


def test_hot_and_dead_pixels_do_not_set_the_scale():
    pictures = [field(seed, 7000, 7300, "u2", (20, 20)) for seed in range(6)]
    for picture in pictures:
        picture[3, 4], picture[9, 9] = 60_000, 12
    decoding = fitted(pictures)
    assert 6900 < decoding.levels["integer"][0] < decoding.levels["integer"][1] < 7400
    assert not decode_picture(pictures[0], None, decoding).is_off_scale


def test_a_few_spots_on_nothing_keep_their_brightness():
    pictures = [np.zeros((100, 100), "u2") for _ in range(6)]
    for number, picture in enumerate(pictures):
        picture[50, 50:53] = 900 * (1 + number % 2)
    dim, bright = (shown(picture, fitted(pictures)).max() for picture in pictures[:2])
    assert 100 < dim < 130 < bright < 255


@pytest.mark.parametrize("odd", [(0, 1), (50_000, 60_000), (0, 65_000)])
def test_one_odd_picture_does_not_crush_the_rest(odd):
    pictures = [field(seed, 8000, 8200, "u2") for seed in range(9)]
    stranger = field(9, *odd, "u2")
    decoding = fitted([*pictures, stranger])
    assert np.ptp(shown(pictures[0], decoding)) > 190
    assert decode_picture(stranger, None, decoding).is_off_scale


def test_a_rare_class_is_not_odd():
    pictures = [field(seed, 300, 320) for seed in range(40)] + [field(0, 500, 600)] * 3
    decoding = fitted(pictures, ["ground"] * 40 + ["fire"] * 3)
    assert not decode_picture(pictures[-1], None, decoding).is_off_scale


@pytest.mark.parametrize(
    ("dtype", "no_data", "form"),
    [
        ("f4", -123.5, "tag"),
        ("f4", "-3.40282347e+38", "tag"),
        ("f8", "nan", "tag"),
        ("i2", 31000, "tag"),
        ("u2", 0, "tag"),
        ("f4", -9999, "plain"),
        ("u2", 0, "plain"),
        ("f4", np.nan, "plain"),
        ("i2", 77, "masked"),
    ],
)
def test_no_data_is_left_out_of_the_scale_whole_and_in_tiles(dtype, no_data, form):
    pictures = [field(seed, 5000, 5400, dtype) for seed in range(5)]
    for picture in pictures:
        picture[:, :12] = float(no_data)
    if form == "tag":
        pictures = [with_no_data(picture, str(no_data)) for picture in pictures]
    elif form == "masked":
        pictures = [np.ma.masked_equal(picture, no_data) for picture in pictures]
    tiles = cut_pictures([Example("x", picture) for picture in pictures], Tiling(20))
    for inputs in (pictures, [tile.source.content() for tile in tiles]):
        decoding = fitted(inputs)
        ((black, white),) = decoding.levels.values()
        assert 4900 < black < white < 5500
        picture = decode_picture(inputs[0], None, decoding)
        is_declared = form != "plain" or np.isnan(no_data)
        tone = np.median(picture.pixels[:, 12:]) if is_declared else 0
        assert abs(picture.pixels[:, :12] - float(tone)).max() <= 1
        assert not picture.is_off_scale


CONTAINERS = {
    "int64": lambda pixels: pixels.astype("i8"),
    "uint16": lambda pixels: pixels.astype("u2"),
    "uint16 in full": lambda pixels: pixels * np.uint16(257),
    "float": lambda pixels: pixels.astype("f4"),
    "float to one": lambda pixels: pixels / np.float32(255),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_eight_bit_data_is_the_same_picture_in_any_type(container):
    pictures = [field(seed, 20, 70, "u1") for seed in range(5)]
    decodings = [fitted(pictures), fitted([CONTAINERS[container](one) for one in pictures])]
    for decoding in decodings:
        for pixels in (pictures[0], pictures[0] // 8):
            picture = decode_picture(CONTAINERS[container](pixels), None, decoding)
            assert (picture.pixels[..., 0] == pixels).all()
            assert not picture.is_off_scale


def test_a_model_of_ordinary_pictures_reads_deep_ones_by_their_type_or_doubts_them():
    dim, bright = (field(0, 0, high, "u2") for high in (14_000, 56_000))
    assert [shown(one, new_decoding()).max() for one in (dim, bright)] == [54, 218]
    for unknown in (field(0, 0, 3000, "u2"), field(0, -2.5, 2.5)):
        picture = decode_picture(unknown, None, new_decoding())
        assert picture.is_off_scale
        assert np.ptp(picture.pixels) > 128


def test_the_dark_tile_of_a_deep_picture_stays_dark():
    picture = np.hstack([field(0, 0, 250, "u2"), field(1, 0, 60_000, "u2")])
    dark, _ = cut_pictures([Example("x", picture)], Tiling(40))
    assert shown(dark.source.content(), new_decoding()).max() <= 1


def test_the_same_values_in_another_type_are_the_same_picture():
    pictures = [field(seed, 2000 + 500 * (seed % 2), 3000, "u2") for seed in range(6)]
    mixed = [one.astype("f4") if seed % 2 else one for seed, one in enumerate(pictures)]
    for decoding in (fitted(pictures), fitted(mixed)):
        assert (shown(pictures[0], decoding) == shown(pictures[0].astype("f4"), decoding)).all()


def test_a_model_of_format_1_keeps_its_scale_but_no_longer_widens_it():
    stored = Decoding({"integer": [0, 1023]})
    assert shown(np.full((8, 8), 512, "u2"), stored).max() == 128
    assert shown(np.full((8, 8), 0.5), stored).max() == 128
    brighter = decode_picture(np.full((8, 8), 1100, "u2"), None, stored)
    assert (brighter.pixels.min(), brighter.is_off_scale) == (255, True)


@pytest.mark.slow
def test_a_picture_beyond_the_scale_is_not_a_familiar_dimmer_one(tmp_path):
    def picture(seed, level):
        return field(seed, 0.9 * level, 1.1 * level, "u2")

    pictures = [picture(seed, (7000, 14_000)[seed % 2]) for seed in range(24)]
    run = sortal.train(pictures, ["low", "high"] * 12, out=tmp_path, settings=SMALL)
    glint = pictures[1].copy()
    glint[5, 5:7] = 40_000
    answers = run.predict([pictures[0], glint, picture(1, 16_500), picture(1, 28_000)])
    assert answers.labels[:3] == ["low", "high", "high"]
    assert [one.familiar for one in answers] == [True, True, False, False]
    assert not run.model.explain(picture(1, 16_500))[0].prediction.familiar


def test_a_thermal_set_is_learnt_and_its_test_part_sets_no_scale(tmp_path, caplog):
    for seed in range(36):
        part, is_warm = "train" if seed < 28 else "test", seed % 2
        frame = np.random.default_rng(seed).normal(30_500, 6, (48, 48))
        frame[seed % 20 :, 10:34] += 40 * is_warm + (70 if seed > 33 else 0)
        path = tmp_path / "data" / part / ("cool", "warm")[is_warm] / f"{seed}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(Image.fromarray(frame.astype("u2"))))
    run = sortal.train(tmp_path / "data", out=tmp_path / "run", settings=SMALL)
    black, white = run.model.card.input.levels["integer"]
    assert 30_450 < black < white < 30_580
    assert set(run.predict(tmp_path / "data/train/warm").labels) == {"warm"}
    assert not [finding for finding in run.findings if finding.check == "blank"]
    assert "test/warm/35.png" in caplog.text
