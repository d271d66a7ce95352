"""Units, segments, rates and names of leads."""

import json
from dataclasses import replace

import numpy as np
import pytest
import wfdb
from helpers import csv_rows

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset
from sortal.core.model.specs import spec_from_json
from sortal.domains.ecg.wfdb_records import WfdbRecord

FEW = {"features": 168}
PER_MILLIVOLT = {"mV": 1, "mv": 1, "uV": 1e3, "µV": 1e3, "V": 1e-3, "mmHg": 1, "NU": 7}


def pulses(seed, steps=1600, height=1.0):
    """At 200 Hz, a beat every 0.8 s from sample 80 on."""
    noise = np.random.default_rng(seed).normal(0, 0.02, steps)
    return height * (np.sin(np.pi * np.arange(steps) / 160) ** 300 + noise)


def write(folder, name, leads, unit="mV", names=("II",)):
    """The leads are in mV, and the header tells them in `unit`."""
    folder.mkdir(parents=True, exist_ok=True)
    np.round(1000 * np.column_stack(leads)).astype("<i2").tofile(folder / f"{name}.dat")
    gain = 1000 / PER_MILLIVOLT[unit]
    lines = [f"{name}.dat 16 {gain}/{unit} 16 0 0 0 0 {lead}" for lead in names]
    header = "\n".join([f"{name} {len(names)} 200 {len(leads[0])}", *lines, ""])
    (folder / f"{name}.hea").write_text(header, encoding="utf-8")
    return folder / f"{name}.hea"


def mark(folder, name, symbols="NNVNNNVNNN"):
    wfdb.wrann(name, "atr", 80 + 160 * np.arange(10), list(symbols), write_dir=str(folder))


def cut(data, **options):
    return cut_up(read_dataset(data, DataOptions(**options)), DataOptions(**options), None)


@pytest.fixture(scope="module")
def heights_run(tmp_path_factory):
    """Only their height tells the classes apart. Most records are in uV."""
    folder = tmp_path_factory.mktemp("heights")
    for n in range(12):
        label, height = (("low", 0.5), ("tall", 2))[n % 2]
        leads = [pulses(n, height=height), pulses(n + 50)]
        write(folder / "d" / label, f"r{n}", leads, "uV" if n > 2 else "V", ("I", "II"))
    return sortal.train(folder / "d", out=folder / "run", settings=FEW)


@pytest.mark.parametrize("unit", ["mv", "µV", "V"])
def test_records_are_converted_to_the_units_of_training(heights_run, tmp_path, unit):
    for name, height in (("a", 0.5), ("b", 2)):
        write(tmp_path, name, [pulses(90, height=height), pulses(91)], unit, ("I", "II"))
    assert heights_run.model.card.input.cutting.units == ["uV", "uV"]
    assert heights_run.metrics["accuracy"]["value"] == 1
    assert heights_run.predict(tmp_path).labels == ["low", "tall"]


def test_samples_in_memory_are_in_the_units_of_training(heights_run):
    given = [1000 * np.array([pulses(90, height=h), pulses(91)]) for h in (0.5, 2)]
    answers = heights_run.predict([sortal.Recorded(one, 200) for one in given])
    assert answers.labels == ["low", "tall"]


def test_another_quantity_is_refused(heights_run, tmp_path):
    header = write(tmp_path, "a", [pulses(1), pulses(2)], "mmHg", ("I", "II"))
    assert "in mmHg, which cannot be converted to uV" in heights_run.predict(header)[0].error


def test_a_model_file_without_units_gets_values_as_they_are(heights_run, tmp_path):
    stored = json.loads(heights_run.model.card.to_json())["input"]
    del stored["cutting"]["units"], stored["cutting"]["stand_ins"]
    header = write(tmp_path, "a", [pulses(1), pulses(2)], "uV", ("I", "II"))
    (example,) = spec_from_json(stored).examples(header)
    assert 500 < example.source.samples.max() < 1500


@pytest.mark.parametrize(
    ("options", "units"),
    [({"unit": "beat"}, ("mV", "V", "uV", "NU")), ({"unit": "window", "window": 2}, ("mV", "V"))],
)
def test_beats_and_windows_are_the_same_in_any_unit(tmp_path, options, units):
    for n, unit in enumerate(units):
        write(tmp_path, f"r{n}", [pulses(0, height=0.2)], unit)
        mark(tmp_path, f"r{n}")
    samples = np.array([one.source.samples for one in cut(tmp_path, **options).examples])
    first, *others = np.split(samples, len(units))
    for other in others:
        np.testing.assert_allclose(other, first, atol=2e-5)


def write_joined(folder, name, seed):
    for n, unit in enumerate(("mV", "uV", "mV")):
        write(folder, f"{name}_{n}", [pulses(3 * seed + n, 400)], unit)
    segments = "".join(f"{name}_{n} 400\n" for n in range(3))
    (folder / f"{name}.hea").write_text(f"{name}/3 1 200 1200\n{segments}")


def test_segments_are_one_record(heights_run, tmp_path):
    for n in range(4):
        write_joined(tmp_path / "ab"[n % 2], f"p{n}", n)
    dataset = cut(tmp_path)
    assert sorted(dataset.names) == ["a/p0", "a/p2", "b/p1", "b/p3"]
    assert (len(dataset.account.used), dataset.account.left_out) == (28, {})
    for one in dataset.examples:
        assert one.source.samples.shape == (1, 600)
        assert one.source.samples.max() < 2
    spec = replace(heights_run.model.card.input, cutting=dataset.cutting)
    assert len(list(spec.examples(tmp_path))) == 4
    assert len(list(spec.examples(tmp_path / "a/p0_1.hea"))) == 1


def test_labelled_segments_are_grouped_by_their_record(tmp_path):
    rows = []
    for n in range(2):
        write_joined(tmp_path, f"p{n}", n)
        rows += [f"p{n}_{part},{'ab'[part % 2]}" for part in range(3)]
    (tmp_path / "t.csv").write_text("\n".join(["path,label", *rows]))
    dataset = cut(tmp_path / "t.csv")
    assert [one.columns["record"] for one in dataset.examples] == ["p0"] * 3 + ["p1"] * 3


def test_segments_may_differ_in_their_leads_and_leave_gaps(tmp_path):
    lead = pulses(0, 400)
    write(tmp_path, "s1", [lead, -lead], names=("II", "V"))
    write(tmp_path, "s2", [lead], "uV", names=("V",))
    listed = "".join(f"~ 0 1000/mV 16 0 0 0 0 {name}\n" for name in ("V", "II"))
    (tmp_path / "w_layout.hea").write_text(f"w_layout 2 200 0\n{listed}")
    (tmp_path / "w.hea").write_text("w/4 2 200 900\nw_layout 0\ns1 400\n~ 100\ns2 400\n")
    record = WfdbRecord(tmp_path / "w.hea")
    gap = np.full(100, np.nan)
    wanted = [np.r_[lead, gap, lead * np.nan], np.r_[-lead, gap, lead]]
    found = record.read(record.channels(["II", "V"]), 50, 850)
    np.testing.assert_allclose(found, np.array(wanted)[:, 50:850], atol=1e-3)
    assert read_dataset(tmp_path, DataOptions()).names == ["w.hea"]


@pytest.mark.parametrize(("made_at", "step"), [(None, 5), (200, 1)])
def test_a_lead_with_several_samples_to_a_frame_keeps_them(tmp_path, made_at, step):
    lead, slow = pulses(0), np.arange(320) / 100
    frames = np.column_stack([slow, lead.reshape(-1, 5)])
    np.round(1000 * frames).astype("<i2").tofile(tmp_path / "m.dat")
    lines = "m.dat 16 1000/NU 16 0 0 0 0 Resp\nm.dat 16x5 1000/mV 16 0 0 0 0 II\n"
    (tmp_path / "m.hea").write_text(f"m 2 40 320\n{lines}")
    beats = 80 + 160 * np.arange(10)
    wfdb.wrann("m", "atr", beats // step, ["N"] * 10, fs=made_at, write_dir=str(tmp_path))
    record = WfdbRecord(tmp_path / "m.hea")
    assert (record.rate, record.length) == (200, 1600)
    wanted = [lead[33:1002], np.arange(33, 1002) / 500]
    np.testing.assert_allclose(record.read([1, 0], 33, 1002), wanted, atol=1e-3)
    assert [one.place.time for one in cut(tmp_path).examples] == (beats / 200).tolist()


def test_leads_of_one_name_are_all_read(tmp_path):
    write(tmp_path, "r", [pulses(0, height=h) for h in (1, 2, 3)], names=("EEG", "eeg", "EEG"))
    signal = cut(tmp_path, unit="record").examples[0].source
    assert signal.channels == ("EEG", "eeg#2", "EEG#3")
    np.testing.assert_allclose(signal.samples[2], 3 * signal.samples[0], atol=0.01)


def test_other_leads_can_stand_for_the_models(heights_run, cli, tmp_path):
    data, model = tmp_path / "d", heights_run.folder
    for n in range(6):
        label, height = (("low", 0.5), ("tall", 2))[n % 2]
        leads = [pulses(n + 70), pulses(n + 80, height=height)]
        write(data / label, f"new{n}", leads, names=("ch1", "ch2"))
    with pytest.raises(sortal.SortalError, match=r"lacks lead 'I', 'II'; it has 'ch1'.*--leads"):
        sortal.evaluate(model, data, out=tmp_path / "run")
    with pytest.raises(sortal.SortalError, match="names 1 lead, and the model takes 2"):
        sortal.predict(model, data, leads="ch1")
    with pytest.raises(sortal.SortalError, match="the model learnt with 100"):
        sortal.evaluate(model, data, out=tmp_path / "run", rate=200)
    run = sortal.evaluate(model, data, out=tmp_path / "run", leads=["ch2", "ch1"])
    assert run.metrics["accuracy"]["value"] == 1
    _, output, _ = cli("predict", model, data, "--leads", "ch2,ch1")
    assert [row["label"] for row in csv_rows(output)] == ["low"] * 3 + ["tall"] * 3


@pytest.mark.parametrize("column", ["gender", "medication"])
def test_a_leftover_column_does_not_replace_the_beats(tmp_path, column):
    for n in range(4):
        write(tmp_path / "records", f"r{n}", [pulses(n)])
        mark(tmp_path / "records", f"r{n}")
    rows = [f"records/r{n},p{n},{'xy'[n % 2]}" for n in range(4)]
    (tmp_path / "t.csv").write_text("\n".join([f"record,subject,{column}", *rows]))
    dataset = cut(tmp_path / "t.csv")
    assert dataset.classes == ["N", "V"]
    assert dataset.tables[0].roles[column] == "kept"
    assert not any("Sortal learns" in note for note in dataset.notes)
    assert cut(tmp_path / "t.csv", label_column=column).classes == ["x", "y"]


def test_a_table_elsewhere_names_records_without_their_suffix(tmp_path):
    for n in range(2):
        write(tmp_path / "records", f"r{n}", [pulses(n)])
        mark(tmp_path / "records", f"r{n}", "NejnVNNNNN")
    (tmp_path / "lists").mkdir()
    rows = [f"{tmp_path}/records/r{n},{part}" for n, part in enumerate(("train", "test"))]
    (tmp_path / "lists/t.csv").write_text("\n".join(["record,split", *rows]))
    dataset = cut(tmp_path / "lists/t.csv")
    assert dataset.parts.tolist() == ["train"] * 10 + ["test"] * 10
    assert [one.labels[0] for one in dataset.examples[:5]] == list("NNNSV")
