import json
import shutil

import numpy as np
import pytest
from helpers import SMALL, TINTS, csv_rows, findings, make_folders, texture, waves
from PIL import Image
from PIL.ExifTags import IFD, Base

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


def test_subjects_of_learnt_names_are_scored_on_request_unless_a_copy_gives_them_away(tmp_path):
    inputs, labels = waves(64, 60)
    people = [str(number % 32 // 4) for number in range(64)]
    run = sortal.train(inputs[:32], labels[:32], groups=people[:32], out=tmp_path / "run")
    inputs[32] = inputs[0]
    others = {"data": inputs[32:], "labels": labels[32:], "groups": people[32:]}
    careful = sortal.evaluate(run.folder, **others, out=tmp_path / "a")
    assert careful.metrics["scored"] == 0
    assert "ties 28 signals" in careful.summary and "add --new-subjects" in careful.summary
    told = sortal.evaluate(run.folder, **others, out=tmp_path / "b", new_subjects=True)
    assert (told.metrics["scored"], told.metrics["leaked"]) == (28, 4)
    assert "--new-subjects" in (told.folder / "export/methods.txt").read_text()
    nameless = sortal.evaluate(run.folder, inputs[33:], labels[33:], out=tmp_path / "c")
    assert "each group together, which could not be checked" in nameless.summary


def shoot(root, occasions, first_seed):
    """Each occasion has its own day, camera and site, and two shots of each class."""
    for occasion in occasions:
        for shot in range(4):
            seed, exif = first_seed + 4 * occasion + shot, Image.Exif()
            exif[Base.Model] = f"camera {occasion}"
            time = f"2020:01:{occasion + 1:02} 10:00:{first_seed // 100 + shot:02}"
            exif.get_ifd(IFD.Exif)[Base.DateTimeOriginal] = time
            exif.get_ifd(IFD.GPSInfo).update(
                {1: "N", 2: (occasion + 1, 0, 0), 3: "E", 4: (1, 0, 0)}
            )
            (folder := root / "ab"[shot % 2]).mkdir(parents=True, exist_ok=True)
            texture(seed, tint=TINTS[shot % 2]).save(folder / f"{seed}.jpg", exif=exif)
    return root


@pytest.mark.parametrize(("tag", "leaked"), [("date", 4), ("camera", 4), ("burst", 4), ("gps", 0)])
def test_evaluate_keeps_to_the_tags_that_grouped_the_training(tmp_path, tag, leaked):
    old, new = shoot(tmp_path / "old", range(3), 0), shoot(tmp_path / "new", range(2, 5), 500)
    run = sortal.train(old, group=tag, out=tmp_path / "run", settings=SMALL, pictures=False)
    found = sortal.evaluate(run.folder, new, out=tmp_path / "e", pictures=False)
    rows = csv_rows(found.folder / "predictions.csv")
    assert [row["leaked"] for row in rows].count("true") == leaked
    assert len({row["group"] for row in rows}) == 3
    assert ("could not be checked" in found.summary) == (not leaked)


def test_evaluate_warns_of_look_alikes_as_train_does(tmp_path):
    make_folders(tmp_path / "d", {"train/b": 6, "test/b": 3, "train/a": 0, "test/a": 0})
    scene = texture(0, (180, 160), TINTS[1], cells=24)
    for frame in range(8):
        part = "test" if frame % 4 == 1 else "train"
        view = scene.crop((2 * frame, 0, 160 + 2 * frame, 160))
        view.save(tmp_path / "d" / part / "a" / f"{frame}.png")
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=SMALL)
    for one in (run, sortal.evaluate(run.folder, tmp_path / "d", out=tmp_path / "e")):
        assert one.metrics["scored"] == 5 and "flatters the score" in one.summary
        assert "flatters the score" in (one.folder / "export/methods.txt").read_text()


def test_what_another_method_learnt_from_the_same_data_is_not_used(leaky, leaky_run, tmp_path):
    shutil.copy(leaky_run.folder / "model.onnx", tmp_path)
    stored = dict(np.load(leaky_run.folder / "learnt.npz"))
    np.savez(tmp_path / "learnt.npz", **stored | {"embeddings": stored["embeddings"][:, :128]})
    found = sortal.evaluate(tmp_path / "model.onnx", leaky, out=tmp_path / "e")
    assert found.metrics["scored"] == 12 and "not at hand" in found.summary
    paragraph = (found.folder / "export/methods.txt").read_text()
    assert "not at hand" in paragraph and "default settings" not in paragraph


@pytest.mark.parametrize("tested", [0, 1])
def test_a_test_part_of_one_class_gives_no_undefined_figure_in_words(tmp_path, tested):
    inputs, labels = waves(50, 20)
    kept = np.flatnonzero(labels[40:] == np.unique(labels)[tested]) + 40
    parts = {"x_train": inputs[:40], "y_train": labels[:40], "x_test": inputs[kept]}
    np.savez(tmp_path / "d.npz", **parts, y_test=labels[kept])
    run = sortal.train(tmp_path / "d.npz", positive=labels[0], out=tmp_path / "run")
    assert "is answered from" in run.summary
    assert not any(word in run.summary for word in ("nan%", "not defined", "Balanced"))


def test_a_comparison_has_the_intervals_and_the_class_notes_of_train(tmp_path):
    inputs, labels = waves(8, 20)
    inputs += np.random.default_rng(0).normal(0, 3, inputs.shape)
    labels = [*labels[:-1], "lone"]
    run = sortal.train(inputs, labels, out=tmp_path / "run")
    study = sortal.compare(inputs, labels, methods="kernels", out=tmp_path / "study")
    for name in ("accuracy", "scored", "notes"):
        assert study.metrics[name] == run.metrics[name]
    assert "'lone'" in study.summary
    assert "'lone'" in (study.folder / "export/methods.txt").read_text()
    with pytest.raises(sortal.SortalError, match="mapping"):
        sortal.tune(inputs, labels, space=["penalty=1,2"], out=tmp_path / "tuned")


def test_a_class_that_is_rare_only_among_the_scored_is_not_said_to_lack_examples(tmp_path):
    inputs, labels = waves(100, 20)
    kept = np.r_[np.flatnonzero(labels[40:] == labels[0]), np.argmax(labels[40:] != labels[0])] + 40
    parts = {"x_train": inputs[:40], "y_train": labels[:40], "x_test": inputs[kept]}
    np.savez(tmp_path / "d.npz", **parts, y_test=labels[kept])
    summary = sortal.train(tmp_path / "d.npz", out=tmp_path / "run").summary
    assert "but not in training" in summary and "Add examples" not in summary


def test_a_test_part_with_one_set_of_labels_gives_no_undefined_figure_in_words(tmp_path):
    inputs, labels = waves(24, 20)
    cells = [f"{label}{';loud' if n % 3 else ''},train" for n, label in enumerate(labels[:20])]
    cells += [f"{labels[0]};loud,test"] * 4
    lines = [f"{cell},{','.join(map(str, one))}" for cell, one in zip(cells, inputs, strict=True)]
    header = "label,split," + ",".join(f"t{step}" for step in range(20))
    (tmp_path / "t.csv").write_text("\n".join([header, *lines]))
    summary = sortal.train(tmp_path / "t.csv", out=tmp_path / "run").summary
    assert "all its labels" in summary and "nan%" not in summary
