import shutil

import numpy as np
import pytest
import wfdb
from helpers import csv_rows, findings

import sortal
from sortal.domains.ecg.beats import find_beats

FEW = {"features": 420}


def write_record(
    folder, name, seed, *, rate=250, leads=("V5", "MLII"), spoil=None, marked=True, beats=70
):
    """A made-up ECG. Every seventh beat is early and wide; the second half has a faster rhythm."""
    random = np.random.default_rng(seed)
    wide = np.arange(beats) % 7 == 3
    usual = np.where(np.arange(beats) < beats // 2, 0.95, 0.6)
    times = np.cumsum(usual * np.where(wide, 0.7, 1) + random.normal(0, 0.01, beats))
    offsets = np.arange(int((times[-1] + 1) * rate))[:, None] / rate - times
    qrs = np.where(wide, -1.3, 1) * np.exp(-((offsets / np.where(wide, 0.04, 0.015)) ** 2))
    lead = (qrs + 0.2 * np.exp(-(((offsets - 0.25) / 0.06) ** 2))).sum(axis=1)
    lead = random.uniform(0.7, 1.4) * lead + random.normal(0, 0.01, len(lead))
    signals = np.column_stack(
        [lead if one == "MLII" else random.normal(size=len(lead)) for one in leads]
    )
    if spoil is not None:
        signals[10 * rate : 14 * rate] = spoil
    folder.mkdir(parents=True, exist_ok=True)
    count = len(leads)
    wfdb.wrsamp(
        name, rate, ["mV"] * count, list(leads), signals, fmt=["16"] * count, write_dir=str(folder)
    )
    samples = np.round(times * rate).astype(int)
    symbols = ["V" if one else "L" for one in wide]
    if marked:
        marks = sorted(
            [
                (1, "+", "(N"),
                (samples[beats // 2] - 9, "+", "(SVTA"),
                *zip(samples, symbols, [""] * beats, strict=True),
            ]
        )
        at, symbol, note = map(list, zip(*marks, strict=True))
        wfdb.wrann(name, "atr", np.array(at), symbol, aux_note=note, fs=rate, write_dir=str(folder))
    return times, ["V" if one else "N" for one in wide]


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    for seed in range(6):
        write_record(folder, f"r{seed}", seed, rate=(250, 360)[seed % 2])
    return folder


@pytest.fixture(scope="module")
def beats_run(records, tmp_path_factory):
    return sortal.train(records, out=tmp_path_factory.mktemp("beats"), folds=3)


def test_beats_are_scored_between_records(beats_run):
    rows = csv_rows(beats_run.folder / "predictions.csv")
    assert len(rows) == 420
    assert len({(row["group"], row["fold"]) for row in rows}) == 6
    assert beats_run.metrics["method"] == "beat-trees"
    assert beats_run.model.classes == ["N", "V"]
    assert beats_run.metrics["balanced_accuracy"]["value"] > 0.95
    cutting = beats_run.model.card.input.cutting
    assert (cutting.leads, cutting.band) == (["MLII"], [0.5, 40])


def test_a_patient_on_both_sides_is_named(records, tmp_path):
    lines = [f"{records}/r{i},{'test' if i > 3 else 'train'},p{min(i, 7 - i)}" for i in range(6)]
    data = shutil.copytree(records, tmp_path / "d")
    (data / "t.csv").write_text(
        "\n".join(["record,split,patient", *lines]).replace(f"{records}/", "")
    )
    run = sortal.train(data / "t.csv", out=tmp_path / "run", settings=FEW)
    assert [one.detail[:10] for one in findings(run, "group_across_splits")] == [
        "patient p2",
        "patient p3",
    ]
    again = sortal.evaluate(run.model, data / "t.csv", out=tmp_path / "again")
    assert again.metrics["as_given"]["accuracy"] == run.metrics["as_given"]["accuracy"]


@pytest.mark.slow
def test_beats_are_found_labelled_and_written_as_annotations(beats_run, cli, tmp_path):
    times, labels = write_record(
        tmp_path, "new", 9, rate=128, leads=["MLII"], marked=False, beats=900
    )
    status, output, _ = cli("predict", beats_run.folder, tmp_path / "new", "--annotate", tmp_path)
    rows = csv_rows(output)
    assert status == 0
    np.testing.assert_allclose([float(row["time"]) for row in rows], times, atol=0.03)
    assert np.mean([row["label"] == label for row, label in zip(rows, labels, strict=True)]) > 0.97
    written = wfdb.rdann(str(tmp_path / "new"), "sortal")
    assert written.symbol == [row["label"] for row in rows]
    assert written.sample.tolist() == [int(row["sample"]) for row in rows]


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("keywords", "damage", "cause"),
    [
        ({"spoil": np.nan}, None, "a gap (no values) at 0:00:10"),
        ({"spoil": 0.0, "marked": False}, None, "a flat line at 0:00:10"),
        ({"leads": ["V1"]}, None, "lacks lead 'MLII'"),
        ({}, (".dat", lambda content: content[:999]), "bad.dat is cut off"),
        ({}, (".hea", lambda content: content.replace(b" 250 ", b" 500 ")), "made at 250 Hz"),
        (
            {"marked": False},
            (".hea", lambda content: content.replace(b" 250 ", b" 25 ")),
            "too low",
        ),
        ({}, (".hea", lambda content: b"nonsense"), "header is damaged"),
    ],
)
def test_a_fault_names_its_record(beats_run, tmp_path, keywords, damage, cause):
    write_record(tmp_path, "bad", 1, **keywords)
    if damage:
        edit(tmp_path / f"bad{damage[0]}", damage[1])
    failed = [one for one in beats_run.predict(tmp_path) if one.error]
    assert any(cause in one.error for one in failed)
    assert all("bad" in one.path for one in failed)


def test_windows_take_their_rhythm_as_label(records, tmp_path):
    run = sortal.train(records, out=tmp_path, settings=FEW, unit="window", window=4)
    assert run.model.classes == ["N", "SVTA"]
    assert run.metrics["accuracy"]["value"] > 0.8
    answers = run.predict(records / "r0.hea")
    assert [one.details["time"] for one in answers[:3]] == [0, 4, 8]


def test_whole_records_take_their_folder_as_label(tmp_path):
    for seed in range(8):
        spoil = np.sin(np.arange(1000) / 9)[:, None] * 3 if seed % 2 else None
        write_record(
            tmp_path / f"d/{seed % 2}", f"r{seed}", seed, marked=False, beats=20, spoil=spoil
        )
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=FEW)
    assert run.model.card.input.channels == 2
    assert run.predict(tmp_path / "d").labels == ["0"] * 4 + ["1"] * 4


def test_the_finder_on_a_real_record(shared_data):
    lead = wfdb.rdrecord(str(shared_data / "mitdb/101"), sampto=36000).p_signal[:, 0]
    marked = wfdb.rdann(str(shared_data / "mitdb/101"), "atr", sampto=36000).sample[1:]
    np.testing.assert_allclose(find_beats(lead, 360), marked, atol=20)
