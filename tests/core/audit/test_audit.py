import shutil

import numpy as np
import pytest
from helpers import SMALL, csv_rows, findings, make_folders, texture
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import sortal


def altered(image):
    return [
        image,
        ImageOps.mirror(image),
        image.rotate(90),
        image.rotate(12, Image.Resampling.BICUBIC),
        image.crop((15, 5, 92, 82)),
        image.resize((64, 80)),
        ImageEnhance.Brightness(image).enhance(1.3),
        ImageOps.colorize(image.convert("L"), "navy", "yellow"),
    ]


@pytest.mark.slow
def test_altered_copies_share_a_group_so_random_labels_score_chance(tmp_path):
    pictures = [copy for seed in range(40) for copy in altered(texture(seed))]
    labels = np.random.default_rng(0).permutation(40).repeat(8) % 2
    run = sortal.train(pictures, labels, out=tmp_path, settings={"size": 84})
    groups = np.reshape([row["group"] for row in csv_rows(tmp_path / "predictions.csv")], (40, 8))
    assert (groups == groups[:, :1]).mean() > 0.98
    assert len(set(groups[:, 0])) == 40
    assert run.metrics["accuracy"]["low"] < 0.5 < run.metrics["accuracy"]["high"]
    assert "A random split would have claimed" in run.summary


def test_exports_of_one_source_share_a_group(tmp_path):
    data = make_folders(tmp_path / "d", {"a": 4, "b": 4})
    for number in (0, 1):
        (data / f"a/{number}.png").rename(data / f"a/x_jpg.rf.{str(number) * 32}.png")
    assert len(findings(sortal.audit(data, out=tmp_path / "run"), "near_copy")) == 1


def test_a_copy_across_splits_is_named_and_the_score_given_without_it(tmp_path):
    data = make_folders(tmp_path / "d", {"train/a": 6, "train/b": 6, "test/a": 3, "test/b": 3})
    shutil.copy(data / "train/a/0.png", data / "test/b/twin.png")
    run = sortal.train(data, out=tmp_path / "run", settings=SMALL)
    (across,) = findings(run, "copy_across_splits")
    assert (across.path, across.related) == ("test/b/twin.png", ("train/a/0.png",))
    assert len(findings(run, "conflicting_labels")) == 1
    assert run.metrics["as_given"]["accuracy"]["value"] < run.metrics["accuracy"]["value"] == 1


@pytest.mark.slow
def test_a_burst_of_frames_does_not_become_one_lump(tmp_path):
    scenes = [
        texture(seed, (400, 96), tint, 40)
        for seed, tint in enumerate([(200, 90, 90), (90, 90, 200)])
    ]
    frames = [scene.crop((x, 0, x + 96, 96)) for scene in scenes for x in range(0, 120, 3)]
    run = sortal.train(frames, ["a"] * 40 + ["b"] * 40, out=tmp_path, settings=SMALL)
    assert len(findings(run, "look_alikes")) == 2
    assert run.metrics["scored"] == 80
    assert 10 <= len({row["group"] for row in csv_rows(tmp_path / "predictions.csv")}) <= 30


def test_plain_shapes_in_other_places_are_not_copies(tmp_path):
    pictures = [Image.new("RGB", (96, 96), "white") for _ in range(16)]
    for number, picture in enumerate(pictures):
        draw = ImageDraw.Draw(picture).ellipse if number % 2 else ImageDraw.Draw(picture).rectangle
        draw((14 + number, 30 - number // 2, 46 + 2 * number, 62 + number // 2), "navy")
    run = sortal.train(pictures, ["square", "disc"] * 8, out=tmp_path, settings=SMALL)
    assert len(findings(run, "near_copy")) <= 2


def tagged(**tags):
    exif = Image.Exif()
    exif.update({{"model": 272, "software": 305, "date": 306}[k]: v for k, v in tags.items()})
    return exif


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("File format", lambda image, path, b: image.save(path, "PNG" if b else "JPEG")),
        ("JPEG quality", lambda image, path, b: image.save(path, quality=70 + 20 * b)),
        (
            "Picture size",
            lambda image, path, b: image.resize((60 + 40 * b + int(path.stem), 96)).save(path),
        ),
        ("Camera model", lambda image, path, b: image.save(path, exif=tagged(model="AB"[b]))),
        ("EXIF software", lambda image, path, b: image.save(path, exif=tagged(software="AB"[b]))),
        (None, lambda image, path, b: image.save(path, quality=70 + int(path.stem) // 2 % 3)),
    ],
)
def test_shortcuts_are_named_with_their_strength(tmp_path, name, save):
    for number in range(30):
        (tmp_path / f"d/{number % 2}").mkdir(parents=True, exist_ok=True)
        save(texture(number), tmp_path / f"d/{number % 2}/{number}.jpg", number % 2)
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL)
    if name is None:
        assert not findings(run, "shortcut")
    else:
        assert any(
            name in line and "alone predicts the label" in line for line in run.summary.split("\n")
        )


@pytest.mark.slow
@pytest.mark.parametrize("group", ["date", "camera", "gps", "folder"])
def test_groups_come_from_paths_and_exif(tmp_path, group):
    for number in range(18):
        site = number % 3
        exif = tagged(model=f"cam{site}", date=f"2024:05:0{site + 1} 10:{number:02}:00")
        exif.get_ifd(0x8825).update(
            {1: "N", 2: (48.0, site, number / 50), 3: "W", 4: (2.0, 0.0, 0.0)}
        )
        folder = tmp_path / f"d/{number % 2}/plot{site}"
        folder.mkdir(parents=True, exist_ok=True)
        texture(number).save(folder / f"{number}.jpg", exif=exif)
    sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL, group=group)
    rows = csv_rows(tmp_path / "run/predictions.csv")
    assert len({(row["path"].split("/")[1], row["group"], row["fold"]) for row in rows}) == 3
    assert len({row["fold"] for row in rows}) == 3


def test_planted_faults_are_found_and_no_file_is_changed(cli, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "d")
    (data / "red/0.png").rename(data / "blue/misfiled.png")
    Image.new("RGB", (96, 96), "grey").save(data / "red/blank.png")
    texture(1, tint=(200, 40, 40)).point(lambda v: v // 8).save(data / "red/dark.png")
    texture(2, tint=(200, 40, 40)).filter(ImageFilter.GaussianBlur(7)).save(data / "red/soft.png")
    before = {path: path.read_bytes() for path in data.glob("*/*")}
    assert cli("audit", data, "--out", tmp_path / "run")[0] == 0
    rows = csv_rows(tmp_path / "run/findings.csv")
    assert list(rows[0]) == ["check", "path", "related", "detail"]
    assert {(row["check"], row["path"]) for row in rows} >= {
        ("wrong_label", "blue/misfiled.png"),
        ("blank", "red/blank.png"),
        ("outlier", "red/blank.png"),
        ("dark", "red/dark.png"),
        ("blurred", "red/soft.png"),
    }
    assert before == {path: path.read_bytes() for path in data.glob("*/*")}


@pytest.mark.parametrize("size", [1, 20])
def test_unlabelled_pictures_can_be_audited(tmp_path, size):
    run = sortal.audit([texture(seed) for seed in range(size)], out=tmp_path)
    assert run.summary.startswith("Audit: nothing found")


def test_real_conflicting_copies_are_named(shared_data, tmp_path):
    seen, paths = {}, []
    for path in sorted(shared_data.glob("weeds/test/*/*")):
        if (twin := seen.setdefault(path.read_bytes(), path)) != path:
            paths += [twin, path]
    run = sortal.audit(paths, [path.parent.name for path in paths], out=tmp_path)
    assert len(findings(run, "conflicting_labels")) == 2
