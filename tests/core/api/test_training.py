import json
import re
import shutil

import numpy as np
import pytest
from helpers import SMALL, TINTS, csv_rows, encoded, findings, make_folders, texture
from PIL import Image

import sortal
from sortal import SortalError


@pytest.fixture
def train(tmp_path):
    def call(data, labels=None, **keywords):
        return sortal.train(data, labels, **{"out": tmp_path / "run", "settings": SMALL} | keywords)

    return call


def test_a_run_holds_what_the_contract_says(run):
    metrics = json.loads((run.folder / "metrics.json").read_text())
    assert metrics == json.loads(json.dumps(run.metrics))
    assert metrics["method"] == "probe"
    assert "cross-validation" in metrics["protocol"]
    for name in ("accuracy", "balanced_accuracy", "macro_f1", "weighted_f1", "roc_auc"):
        assert 0.8 < metrics[name]["low"] < metrics[name]["value"] <= metrics[name]["high"] <= 1
    rows = csv_rows(run.folder / "predictions.csv")
    assert list(rows[0])[:6] == ["path", "truth", "label", "confidence", "group", "fold"]
    assert len(rows) == 60
    assert all(word in run.summary for word in ("interval", "commonest", "class", "sortal predict"))


def test_the_report_can_be_forwarded(train, tmp_path):
    exif = Image.Exif()
    exif[272] = "SecretCam"
    exif.get_ifd(0x8825).update({1: "N", 2: (48.0, 51.0, 29.0), 3: "E", 4: (2.0, 17.0, 40.0)})
    data = make_folders(tmp_path / "data", {"a": 6, "b": 6})
    texture(0).save(data / "a/tagged.jpg", exif=exif)
    page = train(data).report.read_text()
    assert "data:image/jpeg" in page
    assert not re.search(r"""(src|href)=["'](?!data:|#)|<script|SecretCam|48\.858""", page)
    assert str(tmp_path) not in page
    assert "data:image" not in train(data, pictures=False).report.read_text()


def test_the_score_is_that_of_the_model_file(train, tmp_path):
    data = make_folders(tmp_path / "d", {"train/a": 8, "train/b": 8, "test/a": 4, "test/b": 4})
    run = train(data)
    scored = csv_rows(run.folder / "predictions.csv")
    assert {row["fold"] for row in scored} == {"test"}
    for row, answer in zip(scored, run.predict(data / "test"), strict=True):
        assert float(row["confidence"]) == pytest.approx(answer.confidence, abs=1e-4)
    again = sortal.evaluate(run.model, data, out=tmp_path / "again")
    assert again.metrics["accuracy"] == run.metrics["accuracy"]


def test_test_labels_choose_nothing(train, tmp_path):
    data = make_folders(tmp_path / "d", {"train/a": 8, "train/b": 8, "test/a": 4, "test/b": 4})
    first = train(data).model.path.read_bytes()
    for old, new in (("a", "c"), ("b", "a"), ("c", "b")):
        (data / "test" / old).rename(data / "test" / new)
    swapped = train(data)
    assert swapped.model.path.read_bytes() == first
    assert swapped.metrics["accuracy"]["value"] == 0


def test_untested_and_unseen_classes_are_reported(train, tmp_path):
    sizes = dict.fromkeys(["train/a", "train/b", "train/c", "val/b", "val/c", "val/d"], 5)
    run = train(make_folders(tmp_path / "d", sizes))
    assert run.model.classes == ["a", "b", "c"]
    assert (run.metrics["scored"], run.metrics["accuracy"]["value"]) == (10, 1)
    assert re.search("Untested.*'a'", run.summary)
    assert re.search("Unseen.*'d'", run.summary)


def test_uneven_classes_are_stratified(train, tmp_path):
    run = train(make_folders(tmp_path / "d", {"many": 95, "few": 5, "one": 1}))
    few = [row for row in csv_rows(run.folder / "predictions.csv") if row["truth"] == "few"]
    assert len({row["fold"] for row in few}) == 5
    assert run.metrics["majority_baseline"] == 0.95
    assert run.metrics["balanced_accuracy"]["value"] > 0.85
    assert findings(run, "imbalance")
    assert re.search("Untested.*'one'", run.summary)


def test_three_examples_train(train, tmp_path):
    data = make_folders(tmp_path / "d", {"a": 2, "b": 1})
    assert train(data).predict(data).labels == ["a", "a", "b"]


def test_groups_that_leave_no_split_give_the_reason(train, photos):
    with pytest.raises(SortalError, match="No honest split"):
        train(photos, group="folder")
    assert "leaky" in train(photos, group="folder", split="random").metrics["protocol"]


def test_fewer_groups_than_folds_and_scores_by_group(train, photos):
    paths = sorted(photos.glob("*/*"))
    run = train(paths, [p.parent.name for p in paths], groups=["x", "y", "z"] * 20, by="group")
    pairs = {(row["group"], row["fold"]) for row in csv_rows(run.folder / "predictions.csv")}
    assert len(pairs) == len({fold for _, fold in pairs}) == 3
    assert {name: one["scored"] for name, one in run.metrics["by"].items()} == dict.fromkeys(
        "xyz", 20
    )


def test_the_whole_frame_is_used(train):
    pictures = [texture(seed, (400, 50)) for seed in range(24)]
    for picture in pictures[::2]:
        picture.paste((255, 0, 0), (0, 0, 30, 50))
    assert train(pictures, ["marked", "plain"] * 12).metrics["accuracy"]["value"] == 1


def test_sixteen_bit_levels_share_one_scale_that_the_model_keeps(train):
    random = np.random.default_rng(0)
    frames = [random.normal(level, 5, (32, 32)).astype(np.uint16) for level in (1000, 1100) * 12]
    files = [encoded(Image.fromarray(frame)) for frame in frames]
    run = train(files, ["dim", "bright"] * 12)
    assert run.metrics["accuracy"]["value"] > 0.9
    black, white = run.model.card.input.levels["integer"]
    assert black < 1000 < 1100 < white
    assert run.predict(files[:2]).labels == ["dim", "bright"]


def test_several_labels(train):
    pictures, labels = [], []
    for seed in range(45):
        pictures.append(texture(seed))
        labels.append(["rust", "blight", "blight;rust"][seed % 3])
        if "rust" in labels[-1]:
            pictures[-1].paste(TINTS[0], (0, 0, 40, 96))
        if "blight" in labels[-1]:
            pictures[-1].paste(TINTS[2], (56, 0, 96, 96))
    run = train(pictures, labels)
    assert run.model.classes == ["blight", "rust"]
    assert run.metrics["accuracy"]["value"] > 0.9
    assert run.predict(pictures[:3]).labels == labels[:3]


@pytest.mark.slow
def test_a_target_recall_moves_the_threshold(train):
    pictures = [texture(seed, tint=(128 + 2 * (seed % 4 == 0), 128, 128)) for seed in range(160)]
    labels = ["ill", "well", "well", "well"] * 40
    plain = train(pictures, labels).metrics["per_class"]["ill"]["recall"]["value"]
    run = train(pictures, labels, positive="ill", recall=0.95)
    assert plain < 0.85 <= run.metrics["per_class"]["ill"]["recall"]["value"]
    cut = run.model.card.thresholds["ill"]
    assert all(
        (one.label == "ill") == (one.probabilities["ill"] >= cut) for one in run.predict(pictures)
    )


def test_awkward_class_names_stay_text(train, cli, tmp_path):
    names = ["<b>x", "=1+1", "a,b", "NA", "None", "007", "قمح", "..", "a/b", "CON"]
    pictures = [
        texture(seed, tint=(25 * (seed % 10), 250 - 25 * (seed % 10), 200 * (seed % 2)))
        for seed in range(40)
    ]
    run = train(pictures, names * 4)
    assert set(run.model.classes) == set(names)
    assert "<b>x" not in run.report.read_text()
    truths = {row["truth"] for row in csv_rows(run.folder / "predictions.csv")}
    assert truths == set(names) - {"=1+1"} | {"'=1+1"}

    (tmp_path / "in").mkdir()
    for number, picture in enumerate(pictures[:10]):
        picture.save(tmp_path / f"in/{number}.png")
    assert (
        cli("predict", run.folder, tmp_path / "in", "--sort-into", tmp_path / "deep/sorted")[0] == 0
    )
    assert (
        len(list(tmp_path.glob("deep/sorted/*/*.png")))
        == len(list(tmp_path.glob("deep/**/*.png")))
        == 10
    )
    assert not (tmp_path / "deep/sorted/CON").exists()


def test_unreadable_files_are_named_once_and_left_out(cli, photos, tmp_path):
    data = shutil.copytree(photos, tmp_path / "d")
    (data / "red/half.jpg").write_bytes(encoded(texture(0), "JPEG")[:900])
    (data / "red/empty.png").touch()
    (data / "red/clip.mp4").write_text("video")
    (data / "red/gone.jpg").symlink_to(data / "nothing")
    status, _, messages = cli("train", data, "--out", tmp_path / "run", "--set", "size=56")
    assert status == 0
    assert [messages.count(name) for name in ("half.jpg", "empty.png", "clip.mp4", "gone.jpg")] == [
        1
    ] * 4
    assert len(csv_rows(tmp_path / "run/predictions.csv")) == 60


@pytest.mark.slow
def test_a_report_of_many_classes_stays_small(train):
    pictures = [
        texture(seed // 2, (16, 16), cells=4).point(lambda v, s=seed: v + s % 2 * 9)
        for seed in range(400)
    ]
    run = train(pictures, np.arange(400) // 2, split="random", folds=2)
    assert len(run.metrics["per_class"]) == 200
    assert run.report.stat().st_size < 1_000_000


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--method", "magic"], "Choose from"),
        (["--set", "sizes=3"], "Did you mean size"),
        (["--set", "size=big"], "whole number"),
        (["--set", "size=100"], "multiple of 14"),
        (["--group", "field"], "choose from 'folder'"),
        (["--positive", "red"], "two classes"),
        (["--folds", "1"], "2 or more"),
        (["--bogus"], "--help"),
    ],
)
def test_a_refusal_is_short_and_leaves_nothing(cli, photos, tmp_path, flags, cause):
    status, output, messages = cli("train", photos, "--out", tmp_path / "run", "--quiet", *flags)
    assert (status, output, messages.count("\n")) == (2, "", 1)
    assert cause in messages
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_the_demo(cli, tmp_path):
    assert cli("demo", "--out", tmp_path)[0] == 0
    assert json.loads((tmp_path / "metrics.json").read_text())["accuracy"]["value"] > 0.95
