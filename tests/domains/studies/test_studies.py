import json
import shutil
import xml.etree.ElementTree as ET
from dataclasses import replace

import numpy as np
import pytest
from helpers import csv_rows, make_folders, waves

import sortal
from sortal.core.report.text_tables import TextTable
from sortal.core.scoring.paired import Difference, holm_correction, paired_difference
from sortal.domains.studies import search, study
from sortal.domains.studies.declarations import DECLARATIONS
from sortal.domains.studies.reproduction import Reproduction

SIGNALS, LABELS = waves(60, 40)
FEW = {"features": 168}


@pytest.fixture
def count_trials(monkeypatch):
    trials, run_trial = [], study.run_trial
    monkeypatch.setattr(
        study, "run_trial", lambda *given: trials.append(given[1]) or run_trial(*given)
    )
    return trials


def test_equal_methods_are_rarely_called_different_and_unequal_ones_often():
    random, rows = np.random.default_rng(0), np.arange(1000)

    def called_different(draw):
        return np.mean(
            [
                paired_difference(*draw(), rows, rows % 5, stochastic=True).p < 0.05
                for _ in range(300)
            ]
        )

    def lucky_fits():
        return random.random((2, 1, 1000)) < 0.85 + random.normal(0, 0.03, (2, 1, 5))[..., rows % 5]

    def five_points_apart():
        kind = random.choice(4, (1, 1000), p=[0.8, 0.1, 0.05, 0.05])
        return kind <= 1, kind % 2 == 0

    assert called_different(lucky_fits) <= 0.07
    assert called_different(five_points_apart) >= 0.75


def test_holms_correction():
    found = holm_correction([Difference(0, 0, 0, p) for p in (0.04, 0.01, 0.03)])
    assert [one.p for one in found] == pytest.approx([0.06, 0.03, 0.06])


@pytest.mark.slow
def test_a_comparison_shares_folds_records_failures_and_resumes(tmp_path, count_trials):
    methods = (
        "kernels,kernels:features=84,pooling-cnn:rate=0:epochs=1,pooling-cnn:kernel=99:padding=0"
    )
    run = sortal.compare(SIGNALS, LABELS, methods=methods, settings=FEW, out=tmp_path)
    assert "no detectable difference between kernels and kernels features=84" in run.summary
    assert "more accurate than pooling-cnn rate=0 epochs=1" in run.summary
    assert "too small" in run.metrics["failed"]["pooling-cnn kernel=99 padding=0"]
    rows = csv_rows(tmp_path / "predictions.csv")
    assert (len(rows), len({(row["path"], row["fold"]) for row in rows})) == (180, 60)
    assert "by epoch" in run.report.read_text()

    next((tmp_path / "trials").iterdir()).write_bytes(b"cut off")
    count_trials.clear()
    assert (
        sortal.compare(SIGNALS, LABELS, methods=methods, settings=FEW, out=tmp_path).metrics
        == run.metrics
    )
    assert len(count_trials) == 1 + 5  # The damaged one, and those that failed.


def test_another_tools_predictions_stand_as_a_method(run, photos, cli, tmp_path):
    folds = csv_rows(run.folder / "export/folds.csv")
    table = tmp_path / "theirs.csv"
    table.write_text(
        "path,label,fold\n" + "".join(f"{row['path']},red,{row['fold']}\n" for row in folds)
    )
    command = (
        "compare",
        photos,
        "--methods",
        f"probe,{table}",
        "--set",
        "size=56",
        "--out",
        tmp_path / "run",
    )
    assert f"probe is more accurate than {table}" in cli(*command)[1]
    assert "another fold" in cli(*command, "--seed", 1)[2]
    table.write_text("path,label\nred/0.png,red\n")
    assert "no answer for" in cli(*command)[2]


def test_a_plain_train_exports_what_a_paper_needs(run):
    export = run.folder / "export"
    assert csv_rows(export / "classes.csv")[0]["Class"] == "blue"
    assert r"\toprule" in (export / "scores.tex").read_text()
    assert (export / "scores.md").read_text().startswith("| Figure |")
    assert all(
        ET.parse(path).getroot().tag.endswith("svg")
        for path in [export / "roc-curves.svg", *export.glob("*.svg")]
    )
    assert np.load(export / "embeddings.npz")["embeddings"].shape == (60, 768)
    assert "probe (size 56)" in (export / "methods.txt").read_text()
    assert "@article{oquab2023dinov2" in (export / "references.bib").read_text()


def test_exported_text_stays_text():
    table = TextTable("", ["a"], [[r"=\input{x}|<b>_&"]])
    assert r"=\textbackslash{}input\{x\}\textbar{}\textless{}b\textgreater{}\_\&" in table.latex()
    assert r"=\\input{x}\|\<b\>\_\&" in table.markdown()
    assert table.csv().startswith("a\n'=")


def trials_of(run):
    return csv_rows(run.folder / "export/trials.csv")


def test_the_search_never_sees_the_scored_rows(tmp_path, count_trials):
    run = sortal.tune(SIGNALS, LABELS, settings=FEW, trials=12, out=tmp_path)
    scored = {int(row["path"][1:]) for row in csv_rows(tmp_path / "predictions.csv")}
    assert len(scored) == 12
    assert not scored & {
        row for trial in count_trials for row in (*trial.subset.rows, *trial.scored)
    }
    assert len(trials_of(run)) == 12
    assert run.predict(SIGNALS[:2]).labels == ["0", "1"]
    count_trials.clear()
    assert (
        sortal.tune(SIGNALS, LABELS, settings=FEW, trials=12, out=tmp_path).metrics == run.metrics
    )
    assert not count_trials


@pytest.mark.slow
def test_poor_trials_are_pruned(tmp_path, monkeypatch):
    # Left to chance, the first draws may all be poor, and then none is below their median.
    draws = iter([9, 9, 9, 9, 1, 9])
    monkeypatch.setattr(search, "_suggest", lambda *_: next(draws))
    # One layer, averaged over time: with a kernel of 1 it cannot tell fast waves from slow ones.
    space = {"kernel": [1, 9]}
    settings = {"filters": 16, "pool_after": 1, "pooling": "average", "global_pool": True}
    settings |= {"dense": "none", "optimiser": "adam", "epochs": 8, "batch": 8}
    run = sortal.tune(
        SIGNALS,
        LABELS,
        method="pooling-cnn",
        settings=settings,
        space=space,
        trials=7,
        folds=3,
        out=tmp_path,
    )
    assert [row["Settings"] for row in trials_of(run) if row["State"] == "pruned"] == ["kernel=1"]


@pytest.mark.parametrize(
    ("kind", "trials", "expected"),
    [("grid", 20, 6), ("grid", 4, 4), ("one-at-a-time", 20, 5)],
)
def test_listed_searches_from_flags_or_a_file(cli, tmp_path, kind, trials, expected):
    np.savez(tmp_path / "s.npz", x=SIGNALS, y=LABELS)
    (tmp_path / "space.toml").write_text('features = [84, 168]\npenalty = "0.1,1,10"')
    command = (
        "tune",
        tmp_path / "s.npz",
        "--out",
        tmp_path,
        "--search",
        kind,
        "--trials",
        trials,
        "--set",
        "features=84",
    )
    tried = []
    for space in ([tmp_path / "space.toml"], ["features=84,168", "penalty=0.1,1,10"]):
        assert cli(*command, "--space", *space)[0] == 0
        tried.append([row["Settings"] for row in csv_rows(tmp_path / "export/trials.csv")])
    assert tried[0] == tried[1]
    assert len(set(tried[0])) == expected
    assert "no setting 'pnalty'" in cli(*command, "--space", "pnalty=1..2")[2]


def test_a_time_budget_ends_the_search(tmp_path):
    assert len(trials_of(sortal.tune(SIGNALS, LABELS, settings=FEW, budget=0, out=tmp_path))) == 1


def test_a_run_repeats_from_its_record(run, photos, cli, tmp_path):
    assert cli("repeat", run.folder, "--out", tmp_path / "again")[0] == 0
    assert (tmp_path / "again/model.onnx").read_bytes() == run.model.path.read_bytes()
    moved = shutil.copytree(photos, tmp_path / "moved")
    (moved / "red/0.png").unlink()
    assert (
        "data differ" in cli("repeat", run.folder, "--out", tmp_path / "again", "--data", moved)[1]
    )


@pytest.mark.parametrize("paper", DECLARATIONS)
def test_every_declaration_is_valid(paper):
    declaration = DECLARATIONS[paper]
    candidates = Reproduction(declaration, {}, None).candidates("picture")
    assert {title for claim in declaration.claims for title in claim} <= {
        one.title for one in candidates
    }
    assert all(
        len(one.published) in (0, len(declaration.data_sets)) for one in declaration.variants
    )
    assert Reproduction(declaration, {}, None).seconds(1000, "picture") > 30


@pytest.mark.slow
def test_a_reproduction_gives_both_protocols_and_says_that_it_is_short(cli, tmp_path, monkeypatch):
    declared = DECLARATIONS["dropout-elu"]
    tuned = replace(declared.variants[2], title="tuned", tuned=True)
    monkeypatch.setitem(
        DECLARATIONS, "dropout-elu", replace(declared, variants=[*declared.variants[:3], tuned])
    )
    data = make_folders(
        tmp_path / "d", {f"{c}/{site}": 3 for c in ("aa", "bb") for site in range(5)}
    )
    flags = "--quick", "--group", "folder", "--set", "size=16", "--out", tmp_path / "run"
    status, output, messages = cli("reproduce", "dropout-elu", data, *flags)
    assert (status, "roughly" in messages, "A shortened run" in output) == (0, True, True)
    rows = csv_rows(tmp_path / "run/export/beside-the-paper.csv")
    assert [row["Paper: four weeds"] for row in rows] == ["–", "85", "97", "97", "–"]
    assert "leaky" in (tmp_path / "run/report.html").read_text()
    assert len(json.loads((tmp_path / "run/metrics.json").read_text())["claims"]) == 2
