import json
import shutil

import numpy as np
import pytest
from helpers import SMALL, TINTS, csv_rows, findings, make_folders, texture, waves
from PIL import Image

import sortal


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """Labels that only memory can get right: 12 new test pictures, and 16 turned copies."""
    root = tmp_path_factory.mktemp("leaky")
    for number in range(44):
        part, label = "train" if number < 32 else "test", "ab"[number % 2]
        for folder in (root / part / label, root / "test" / label):
            folder.mkdir(parents=True, exist_ok=True)
        texture(number).save(root / part / label / f"{number}.png")
        if number < 16:
            texture(number).resize((90, 90)).save(root / "test" / label / f"copy{number}.jpg")
    return root


@pytest.fixture(scope="module")
def leaky_run(leaky, tmp_path_factory):
    return sortal.train(leaky, out=tmp_path_factory.mktemp("run"), settings=SMALL)


def test_every_file_of_a_run_rests_on_the_clean_rows(leaky_run):
    metrics, rows = leaky_run.metrics, csv_rows(leaky_run.folder / "predictions.csv")
    clean = [row for row in rows if row["leaked"] == "false"]
    assert (len(rows), len(clean), metrics["scored"], metrics["leaked"]) == (28, 12, 12, 16)
    assert not any("copy" in row["path"] for row in clean)
    for figures, among in ((metrics, clean), (metrics["as_given"], rows)):
        right = np.mean([row["truth"] == row["label"] for row in among])
        assert figures["accuracy"]["value"] == pytest.approx(right, abs=1e-6)
        assert sum(one["support"] for one in figures["per_class"].values()) == len(among)
    shown = f"{100 * metrics['accuracy']['value']:.1f}"
    assert shown in leaky_run.summary.splitlines()[0]
    assert csv_rows(leaky_run.folder / "export/scores.csv")[0]["% (95% interval)"].startswith(shown)
    paragraph = (leaky_run.folder / "export/methods.txt").read_text()
    assert "leaving out 16" in paragraph and "no part in training" not in paragraph
    folds = [row["fold"] for row in csv_rows(leaky_run.folder / "export/folds.csv")]
    assert (folds.count("test"), folds.count("leaked")) == (12, 16)


@pytest.mark.parametrize("moved", [False, True])
def test_evaluate_agrees_with_train(leaky, leaky_run, tmp_path, moved):
    model = leaky_run.folder / "model.onnx"
    again = sortal.evaluate(
        shutil.copy(model, tmp_path) if moved else model, leaky, out=tmp_path / "e"
    )
    assert (again.metrics["scored"], again.metrics["leaked"]) == (12, 16)
    assert again.metrics["accuracy"]["value"] == leaky_run.metrics["accuracy"]["value"]
    assert len(findings(again, "copy_across_splits")) == 16
    assert ("not at hand" in again.summary) == moved


def test_a_comparison_rests_on_the_clean_rows(leaky, leaky_run, tmp_path):
    study = sortal.compare(leaky, methods="probe:size=56", out=tmp_path)
    for own, trained in (
        (study.metrics, leaky_run.metrics),
        (study.metrics["as_given"], leaky_run.metrics["as_given"]),
    ):
        assert own["accuracy"] == trained["accuracy"]
    assert [row["leaked"] for row in csv_rows(tmp_path / "predictions.csv")].count("true") == 16


def test_evaluate_leaves_out_what_was_learnt_though_renamed_and_saved_again(run, photos, tmp_path):
    for number, path in enumerate(sorted(photos.glob("*/*"))[::3]):
        (tmp_path / "d" / path.parent.name).mkdir(parents=True, exist_ok=True)
        Image.open(path).save(tmp_path / "d" / path.parent.name / f"x{number}.jpg", quality=80)
    for seed in range(3):
        texture(seed, tint=TINTS[0]).save(tmp_path / f"d/red/new{seed}.png")
    found = sortal.evaluate(run.folder, tmp_path / "d", out=tmp_path / "e")
    assert (found.metrics["scored"], found.metrics["leaked"]) == (3, 20)
    copied = sortal.evaluate(found.folder, tmp_path / "d", out=tmp_path / "f")
    assert copied.metrics["scored"] == 3


def test_evaluating_only_what_was_learnt_gives_no_score_but_succeeds(run, photos, cli, tmp_path):
    status, summary, _ = cli("evaluate", run.folder, photos, "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert status == 0 and summary.startswith("No honest score")
    assert "accuracy" not in metrics and metrics["as_given"]["accuracy"]["value"] > 0.9
    assert {row["leaked"] for row in csv_rows(tmp_path / "predictions.csv")} == {"true"}
    assert b"red/0.png" not in (run.folder / "model.onnx").read_bytes()


def test_a_test_part_that_leaks_whole_gives_no_score(tmp_path):
    make_folders(tmp_path / "d", {"train/a": 6, "train/b": 6})
    shutil.copytree(tmp_path / "d/train", tmp_path / "d/test")
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL)
    assert "accuracy" not in run.metrics and "--split groups" in run.summary
    study = sortal.compare(tmp_path / "d", methods="probe:size=56", out=tmp_path / "study")
    assert "cross-validation" in study.metrics["protocol"]


def test_evaluate_leaves_out_subjects_and_signals_that_were_learnt(tmp_path):
    inputs, labels = waves(80, 60)
    people = [f"p{number // 4}" for number in range(80)]
    run = sortal.train(inputs[:38], labels[:38], groups=people[:38], out=tmp_path / "run")
    found = sortal.evaluate(
        run.folder, inputs[38:], labels[38:], groups=people[38:], out=tmp_path / "a"
    )
    assert (found.metrics["scored"], found.metrics["leaked"]) == (40, 2)
    rounded = sortal.evaluate(run.folder, inputs.round(3), labels, out=tmp_path / "b")
    assert rounded.metrics["leaked"] == 38


def test_the_summary_says_what_unseen_classes_are_called(tmp_path):
    make_folders(tmp_path / "d", {"train/a": 8, "train/b": 8, "test/a": 4, "test/b": 4})
    (tmp_path / "d/test/scratch").mkdir()
    for seed in range(5):
        texture(seed, tint=TINTS[0]).save(tmp_path / f"d/test/scratch/{seed}.png")
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL)
    assert run.metrics["unseen"]["called"] == {"a": 5}
    assert f"5 such pictures a (5), and flags {run.metrics['unseen']['unfamiliar']}" in run.summary


def test_groupings_add_up(tmp_path):
    inputs, labels = waves(48, 20)
    header = "label,patient,ward,shift," + ",".join(f"t{step}" for step in range(20))
    lines = [
        f"{labels[n]},p{n // 3},w{n // 2},s{n % 24 // 6}," + ",".join(map(str, inputs[n]))
        for n in range(48)
    ]
    (tmp_path / "t.csv").write_text("\n".join([header, *lines]))
    run = sortal.train(tmp_path / "t.csv", group=["ward", "shift"], out=tmp_path / "run")
    folds = [row["fold"] for row in csv_rows(run.folder / "predictions.csv")]
    for key in (lambda n: n // 3, lambda n: n // 2, lambda n: n % 24 // 6):
        assert len({(key(n), folds[n]) for n in range(48)}) == len({key(n) for n in range(48)})
    with pytest.raises(sortal.SortalError, match="each patient and each label"):
        sortal.train(tmp_path / "t.csv", group="label", label_column="label", out=tmp_path / "none")
