"""Copies, shots of one moment, and different things that share only a rig or a pattern."""

import numpy as np
import pytest
from helpers import SMALL, csv_rows, findings, texture
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

import sortal
from sortal.core.audit.copies import find_copies
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.pictures import Picture
from sortal.core.data.sources import Unavailable, digest
from sortal.core.errors import SortalError
from sortal.core.features.feature_set import ExampleInfo, FeatureSet
from sortal.core.features.previews import describe

SIDE = 160
DOWN, ACROSS = np.indices((SIDE, SIDE))


def matched(images, labels=None, parts=None, times=None):
    """The copies among pictures named by number, of which only the previews are at hand."""
    examples, infos = [], []
    for row, image in enumerate(images):
        facts, preview = describe(Picture(np.asarray(image.convert("RGB")), image.size, None, {}))
        facts |= {"time": times[row]} if times else {}
        infos.append(ExampleInfo(digest(image.tobytes()), facts, preview))
        label, part = (labels[row],) if labels else (), parts[row] if parts else ""
        examples.append(Example(str(row), Unavailable("gone"), label, part))
    thumbs = np.array([np.ravel(image.convert("L").resize((8, 8))) for image in images], float)
    features = thumbs - thumbs.mean(axis=1, keepdims=True)
    return find_copies(FeatureSet(Dataset(examples, "made", "made"), infos, features, slice(None)))


def pairs(copies, check):
    return {(int(one.related[0]), int(one.path)) for one in findings(copies, check)}


def mottle(seed, cells=32, size=(SIDE, SIDE)):
    return np.asarray(texture(seed, size, cells=cells).convert("L"), float) - 128


def shot(values, seed, noise=3):
    grain = np.random.default_rng(seed).normal(0, noise, values.shape)
    return Image.fromarray((values + grain).clip(0, 255).astype(np.uint8))


def washer(seed, spokes=5):
    """A faintly marked disc, under a bold clamp of rings and spokes."""
    places = DOWN - 78 + 1j * (ACROSS - 84)
    clamp = (abs(places) % 34 < 5) | (np.cos(spokes * np.angle(places)) > 0.96)
    return shot(np.where(clamp, 25, 150 + mottle(seed) / 5), seed, noise=1)


def with_visitor(view, seed):
    down, across = np.random.default_rng(seed).uniform(30, 130, 2)
    return np.where(np.hypot(DOWN - down, ACROSS - across) < 16, 70 + mottle(seed) / 2, view)


@pytest.mark.parametrize("size", [2, 5, 24])
def test_parts_on_one_rig_are_neither_copies_nor_grouped(size):
    copies = matched([washer(seed) for seed in range(size)], list("ab" * size))
    assert not findings(copies, "near_copy")
    assert len(set(copies.certain)) == size
    assert size < 5 or len(set(copies.groups)) == size


def test_copies_are_found_among_the_parts_of_two_rigs():
    parts = [washer(seed, spokes=5 + 3 * (seed % 2)) for seed in range(24)]
    planted = [
        ImageOps.mirror(parts[0]),
        parts[1].crop((25, 8, 153, 136)),
        parts[2].rotate(11, Image.Resampling.BICUBIC),
        ImageEnhance.Brightness(parts[3].resize((110, 110))).enhance(1.3),
    ]
    copies = matched(parts + planted, list("aabb" * 7))
    assert pairs(copies, "near_copy") == {(row, 24 + row) for row in range(4)}
    assert len(set(copies.groups)) == 24


@pytest.mark.parametrize("is_chequered", [False, True])
def test_other_stripes_and_chequers_are_not_copies(is_chequered):
    def pattern(seed):
        width, shift = 9 + seed % 5, 3 * (seed // 5)
        cells = (ACROSS + shift) // width + (DOWN // width if is_chequered else 0)
        return shot(70 + 110 * (cells % 2), seed, noise=10)

    images = [pattern(seed) for seed in range(20)]
    copies = matched([*images, images[7].resize((140, 140))], list("ab" * 11))
    assert pairs(copies, "near_copy") == {(7, 20)}
    assert len(set(copies.groups)) == 20


def test_small_chequers_that_are_a_class_of_their_own_are_not_grouped():
    def chequer(seed):
        width, down, across = np.random.default_rng(seed).uniform(5, 18, 3)
        cells = (DOWN + down) // width + (ACROSS + across) // width
        return shot(60 + 130 * (cells[:64, :64] % 2), seed, noise=10)

    images = [*map(chequer, range(24)), *map(texture, range(4))]
    assert len(set(matched(images, ["chequer"] * 24 + ["other"] * 4).groups)) == 28


def test_a_fixed_cameras_empty_and_full_frames_are_not_copies():
    view = 128 + mottle(100, 12) + mottle(101, 60) / 2
    frames = [shot(with_visitor(view, n) if n % 2 else view, n) for n in range(20)]
    parts = ["train"] * 14 + ["test"] * 7
    copies = matched([*frames, frames[3].resize((130, 130))], ["empty", "full"] * 11, parts)
    assert pairs(copies, "near_copy") == pairs(copies, "copy_across_splits") == {(3, 20)}
    assert len(set(copies.groups)) == len(set(copies.certain)) == 20


def test_one_form_with_other_answers_is_not_a_copy():
    def receipt(seed):
        page, random = Image.new("L", (200, 200), 250), np.random.default_rng(seed)
        draw = ImageDraw.Draw(page)
        for top, word in zip(range(20, 180, 32), ("Item", "Net", "Tax", "Tip", "Sum"), strict=True):
            draw.text((14, top), f"{word}:  {random.integers(10**6)}", 10, font_size=20)
            draw.line((10, top + 26, 190, top + 26), 10, 2)
        return page

    pages = [receipt(seed) for seed in range(16)]
    copies = matched([*pages, pages[2].resize((150, 150))], list("ab" * 9))
    assert pairs(copies, "near_copy") == {(2, 16)}
    assert len(set(copies.certain)) == 16


def test_a_finding_names_the_picture_that_matched():
    whole = texture(0, (300, 300), cells=30)
    crops = [whole.crop((0, 0, side, side)) for side in (300, 240, 192, 154)]
    assert pairs(matched(crops), "near_copy") == {(0, 1), (1, 2), (2, 3)}


def burst(seed, length):
    """Frames of a shaking camera."""
    scene = 128 + mottle(seed, 40, (SIDE + 20, SIDE + 20))
    shifts = [(2 * step, 3 * step % 7) for step in range(length)]
    return [shot(scene[y : y + SIDE, x : x + SIDE], 99 * seed + y) for y, x in shifts]


def test_shots_of_one_moment_are_grouped_but_are_not_copies():
    frames = [frame for seed in range(6) for frame in burst(seed, 3)]
    copies = matched(frames, list("aaabbb" * 3), ["train"] * 17 + ["test"])
    assert {one.check for one in copies.findings} == {"same_moment", "group_across_splits"}
    for groups in (copies.groups, copies.certain):
        assert [len(set(three)) for three in groups.reshape(6, 3)] == [1] * 6
        assert len(set(groups)) == 6


def test_a_still_scene_behind_one_class_stays_a_group():
    frames = [shot(128 + mottle(row // 14), row) for row in range(56)]
    copies = matched(frames, ["a"] * 28 + ["b"] * 28)
    assert not findings(copies, "near_copy")
    assert len(set(copies.groups)) == 4


def test_pictures_taken_at_different_times_are_not_copies():
    frames = [shot(128 + mottle(0), seed) for seed in range(2)]
    assert pairs(matched(frames, times=[50, 50]), "near_copy") == {(0, 1)}
    frames[1] = shot(128 + mottle(0), 2)
    assert pairs(matched(frames, times=[50, 51]), "same_moment") == {(0, 1)}


def test_a_captioned_picture_still_leaks():
    captioned = texture(3, (SIDE, SIDE), cells=40)
    ImageDraw.Draw(captioned).text((20, 120), "NEWS", "white", font_size=22)
    copies = matched([texture(3, (SIDE, SIDE), cells=40), captioned, texture(4)])
    assert copies.certain[0] == copies.certain[1] != copies.certain[2]


@pytest.mark.slow
def test_a_sitting_that_is_a_whole_class_is_split_and_the_summary_says_so(tmp_path):
    frames = [frame for seed in range(3) for frame in burst(seed, 5)]
    run = sortal.train(frames, sorted("abc" * 5), out=tmp_path, settings=SMALL)
    assert run.metrics["scored"] == 15
    assert len(findings(run, "look_alikes")) == 3
    assert not findings(run, "near_copy")
    assert "flatters the score" in " ".join(run.summary.split())


def test_bursts_come_from_each_cameras_exif_times(tmp_path):
    starts = {0: ("A", "01 23:59:5"), 1: ("B", "01 23:59:5"), 2: ("A", "02 00:07:0")}
    for number in range(18):
        camera, start = starts[number // 6]
        exif = Image.Exif()
        exif[272] = camera
        exif.get_ifd(0x8769)[36867] = f"2023:03:{start}{number % 6}"
        if number == 5:  # A burst may pass midnight.
            exif.get_ifd(0x8769)[36867] = "2023:03:02 00:00:02"
        (tmp_path / f"d/{number % 2}").mkdir(parents=True, exist_ok=True)
        texture(number).save(tmp_path / f"d/{number % 2}/{number}.jpg", exif=exif)
    sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL, group="burst")
    rows = csv_rows(tmp_path / "run/predictions.csv")
    found = {(int(row["path"][2:-4]) // 6, row["group"], row["fold"]) for row in rows}
    assert len(found) == len({fold for _, _, fold in found}) == 3


def test_bursts_need_times(tmp_path):
    with pytest.raises(SortalError, match="no example has a time"):
        sortal.audit([texture(0), texture(1)], out=tmp_path, group="burst")
