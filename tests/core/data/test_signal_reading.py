"""Signals in text, as loggers, watches and spreadsheets write them."""

from contextlib import suppress

import numpy as np
import pytest
from helpers import waves
from hypothesis import given
from hypothesis import strategies as st

import sortal
from sortal import SortalError
from sortal.core.data import signal_files, signal_tables, step_columns
from sortal.core.data.dataset import Example
from sortal.core.data.numbers import parse_numbers
from sortal.core.data.options import DataOptions
from sortal.core.data.read import cut_up, read_dataset
from sortal.core.data.signal_files import read_signal_file
from sortal.core.data.signal_tables import holds_signals
from sortal.core.data.tables import read_rows
from sortal.core.model.signal_specs import SignalSpec

SIGNALS, LABELS = waves(24, 12)
SIGNALS = SIGNALS.round(3)
STEPS = [f"s{i}" for i in range(12)]
MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()


def lines(*columns, header=None, mark=","):
    rows = [*([header] if header else []), *zip(*columns, strict=True)]
    return "".join(mark.join(map(str, row)) + "\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def call(text, name="signals.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_dataset(tmp_path / name, DataOptions(**options))

    return call


def samples_of(examples):
    return np.array([one.source.samples[0] for one in examples])


def predicted(spec, text, name="x.csv"):
    return [spec.signal(one).samples for one in spec.parts_of(Example(name, text.encode()))]


@given(
    seed=st.integers(0, 99),
    channels=st.integers(1, 3),
    form=st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
    extras=st.permutations(["time", "activity", "counter", "subject"]),
    how_many=st.integers(0, 4),
    top=st.sampled_from(["", "Logger\n\n", "# made by a logger\n"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    block=st.sampled_from([64, 2**20]),
)
def test_a_signal_file_gives_its_channels_and_nothing_else(
    seed, channels, form, extras, how_many, top, ending, encoding, block
):
    random = np.random.default_rng(seed)
    values = random.normal(size=(channels, 30)).round(3)
    others = {
        "time": np.arange(30) / 4,
        "activity": [["walk", 3][seed % 2]] * 30,
        "counter": range(30),
        "subject": [7] * 30,
    }
    columns = [*zip("xyz", values, strict=False)]
    for name in extras[:how_many]:
        columns.insert(random.integers(len(columns) + 1), (name, others[name]))
    names, cells = zip(*columns, strict=True)
    text = top + lines(*cells, header=names, mark=form[0]).replace(".", form[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(step_columns, "BLOCK_CHARACTERS", block)
        signal = read_signal_file(text.replace("\n", ending).encode(encoding), "f").signal
    np.testing.assert_allclose(signal.samples, values, atol=1e-6)
    assert signal.channels == tuple("xyz"[:channels])
    assert signal.step == 0.25 or "time" not in names or "counter" in names


@given(st.permutations(range(15)), st.sampled_from(",;\t"), st.booleans())
def test_the_columns_of_a_signal_table_may_stand_in_any_order(read, order, mark, quoted):
    names = [*STEPS, "class", "timestamp", "session"]
    labels = [f'"c{label}"' if quoted else f"c{label}" for label in LABELS]
    columns = [*SIGNALS.T, labels, np.arange(24) * 9.5, np.arange(24) // 4]
    dataset = read(lines(*(columns[i] for i in order), header=[names[i] for i in order], mark=mark))
    np.testing.assert_allclose(samples_of(dataset.examples), SIGNALS, atol=1e-6)
    assert [one.labels for one in dataset.examples] == [(f"c{label}",) for label in LABELS]
    assert dataset.group_columns == ("session",)
    assert dataset.tables[0].columns("sample") == ["s0 to s11"]
    is_shuffled = [i for i in order if i < 12] != list(range(12))
    assert any("out of order" in note for note in dataset.notes) == is_shuffled


def test_falling_wavenumbers_keep_their_order_and_mixed_series_are_refused(read):
    dataset = read(lines(LABELS, *SIGNALS.T, header=["label", *range(900, 780, -10)]))
    np.testing.assert_allclose(samples_of(dataset.examples), SIGNALS, atol=1e-6)
    mixed = "a0 a2 a1 a3 a4 a5 b0 b1 b2 b3 b4 b5".split()
    with pytest.raises(SortalError, match="not in order"):
        read(lines(LABELS, *SIGNALS.T, header=["label", *mixed]))


def test_samples_without_numbers_in_their_names_are_matched_by_name(read, tmp_path):
    assert "in that order" in read(lines(LABELS, *SIGNALS.T, header=["label", *MONTHS])).notes[0]
    run = sortal.train(tmp_path / "signals.csv", out=tmp_path / "run", settings={"features": 84})
    (tmp_path / "new.csv").write_text(lines(*SIGNALS.T[::-1], header=MONTHS[::-1]))
    np.testing.assert_allclose(
        run.predict(tmp_path / "new.csv").probabilities, run.predict(SIGNALS).probabilities
    )


def test_a_row_counter_is_no_sample_unless_the_model_learnt_it(read):
    text = lines(range(1, 25), *SIGNALS.T, LABELS)
    np.testing.assert_allclose(samples_of(read(text).examples), SIGNALS, atol=1e-6)
    for steps in (12, 13):
        spec = SignalSpec(channels=1, steps=steps, label_column="last")
        np.testing.assert_allclose(predicted(spec, text)[3][0, -12:], SIGNALS[3], atol=1e-6)


@pytest.mark.parametrize("name", ["class_id", "posture", None])
def test_a_label_in_every_row_of_a_file_is_no_channel(tmp_path, name):
    random = np.random.default_rng(0)
    for number in range(6):
        text = lines(
            *random.normal(size=(2, 40)).round(2),
            [number % 2] * 40,
            header=name and ["left", "right", name],
        )
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        (tmp_path / "ab"[number % 2] / f"{number}.csv").write_text(text)
    dataset = read_dataset(tmp_path, DataOptions())
    assert {one.source.samples.shape for one in dataset.examples} == {(2, 40)}
    assert dataset.tables[0].columns("kept") == [name or "column 3"]
    names = dataset.examples[0].source.channels
    assert predicted(SignalSpec(channels=2, names=names), text)[0].shape == (2, 40)
    as_released = SignalSpec(channels=3, names=(name and (*names, name)) or ())
    assert predicted(as_released, text)[0].shape == (3, 40)


TOP = 'Patient,"Doe, J"\nFirmware,2.10\nRate,300\n\nUnit,mV\n'
PULSE = (40 * np.sin(np.arange(300) / 9)).round(2)


@pytest.mark.parametrize("top", [TOP, "", "voltage\n"])
@pytest.mark.parametrize("point", ".,")
def test_lines_about_the_recording_and_decimal_commas(top, point):
    text = top + "".join(f"{value:g}\n" for value in PULSE).replace(".", point)
    np.testing.assert_allclose(read_signal_file(text.encode(), "f").signal.samples, [PULSE])


def test_two_channels_of_whole_numbers_stay_two_and_doubt_is_named():
    counts = np.random.default_rng(0).integers(400, 600, (2, 99))
    np.testing.assert_array_equal(
        read_signal_file(lines(*counts).encode(), "f").signal.samples, counts
    )
    with pytest.raises(SortalError, match="decimals or part two channels"):
        read_signal_file(lines(counts[0], counts[1] % 10).encode(), "f")


@pytest.mark.parametrize(
    "cells",
    [
        ["1,234.5", "-12.25", "2,000"],
        ["1.234,5", "-12,25", "2000"],
        ["1 234,5", "\u221212,25", "2 000"],
    ],
)
def test_marks_for_thousands_are_read_where_they_are_plain(cells):
    assert parse_numbers(cells).tolist() == [1234.5, -12.25, 2000]


def test_a_table_whose_numbers_have_marks_for_thousands(read):
    cells = [[f'"{value * 5000:,.1f}"' for value in column] for column in SIGNALS.T]
    dataset = read(lines(*cells, LABELS, header=[*STEPS, "target"]))
    np.testing.assert_allclose(samples_of(dataset.examples), SIGNALS * 5000, atol=0.01)
    with pytest.raises(SortalError, match="decimals or thousands"):
        parse_numbers(["1,234", "567"])


@pytest.mark.parametrize(
    ("row", "cause"),
    [("oops,1", "'oops' is not a number, in row 52"), ("1,2,3", "row 52 has more"), ("1,", "gap")],
)
def test_a_bad_cell_is_named(row, cause):
    rows = lines(PULSE, -PULSE, header="ab").splitlines()
    rows[51] = row
    with pytest.raises(SortalError, match=cause):
        read_signal_file("\n".join(rows).encode(), "f")


def test_an_unlabelled_ts_file_may_end_its_lines_in_a_colon():
    text = "@classLabel false\n@data\n4,1,3,2,5:0,1,0,1,1:\n"
    (samples,) = predicted(SignalSpec(channels=2), text, "x.ts")
    assert samples.tolist() == [[4, 1, 3, 2, 5], [0, 1, 0, 1, 1]]


RANDOM = np.random.default_rng(1)
DRIFT, NOISE = (
    RANDOM.normal(size=(8, 600)).cumsum(1).round(2),
    RANDOM.normal(size=(8, 600)).round(2),
)
STRETCHES = np.arange(600) // 100 % 3
LOGS = {
    "drifting": lines(*DRIFT, STRETCHES, header=[*(f"V{i}" for i in range(1, 9)), "Class"]),
    "bare": lines(*DRIFT, STRETCHES),
    "timed": lines(np.arange(600) / 50, *NOISE, STRETCHES, header=["time", *"abcdefgh", "label"]),
    "narrow": lines(range(600), *NOISE[:3], STRETCHES),
    "axes": lines(
        *NOISE[:3], np.array(["sit", "run", "lie"])[STRETCHES], header=[*"xyz", "activity"]
    ),
}


@pytest.mark.parametrize("form", LOGS)
def test_a_log_with_a_row_per_time_step_is_read_as_a_recording(read, tmp_path, form):
    assert read(LOGS[form], "1.csv").account.layout == "recordings"
    (tmp_path / "2.csv").write_text(LOGS[form])
    assert read_dataset(tmp_path, DataOptions()).names == ["1.csv", "2.csv"]
    with pytest.raises(SortalError, match="a row per time step"):
        read_dataset(tmp_path / "1.csv", DataOptions(layout="signal-rows"))


def test_signals_sorted_by_class_or_cut_from_one_recording_are_no_log(read):
    signals, labels = waves(300, 20)
    order = np.argsort(labels)
    assert len(read(lines(*signals[order].T, labels[order]))) == 300
    windows = np.lib.stride_tricks.sliding_window_view(DRIFT[0], 12)
    header = [*(f"t{i}" for i in range(12)), "label"]
    assert len(read(lines(*windows.T, STRETCHES[:589], header=header))) == 589


def test_a_table_of_codes_holds_no_signals():
    codes = np.random.default_rng(0).integers(0, 5, (8, 30))
    text = lines(range(100, 130), *codes, header=["id", *MONTHS[:8]])
    assert not holds_signals(list(read_rows(text.encode(), "t")))


@pytest.mark.parametrize("mark", "\n,")
def test_input_past_the_limit_is_refused_before_it_is_parsed(monkeypatch, mark):
    for module in (signal_files, signal_tables):
        monkeypatch.setattr(module, "MAX_SIGNAL_VALUES", 1000)
    content = mark.join(["1", "25", "-3"] * 500).encode()
    (example,) = SignalSpec(channels=1).parts_of(Example("big.csv", content))
    assert "longer than the limit" in example.source.cause


def test_a_bad_first_row_is_named_and_not_taken_for_a_title():
    text = lines(["#DIV/0!", *PULSE[1:]], -PULSE, PULSE, header="abc")
    with pytest.raises(SortalError, match="is not a number, in row 2"):
        read_signal_file(text.encode(), "f")


def test_a_row_of_totals_is_no_signal(read):
    rows = np.r_[SIGNALS, [SIGNALS.sum(axis=0)]]
    assert read(lines([*LABELS, "Total"], *rows.T, header=["label", *STEPS])).classes == ["0", "1"]


WHOLE = {
    "rows.csv": lines(LABELS[:8], *SIGNALS[:8].T, header=["label", *STEPS]),
    "bare.csv": lines(range(8), *SIGNALS[:8, :6].T, LABELS[:8]),
    "steps.csv": lines(range(12), *SIGNALS[:2], ["up"] * 12, header=["t", "x", "y", "label"]),
    "watch.csv": TOP + lines(PULSE[:12]).replace(".", ","),
    "x.ts": "@classLabel true a b\n@data\n1,2,3,4:5,6,7,8:a\n4,3,?,1:8,7,6,5:b\n",
}
SCRAPS = [*',;:"\n\t #-.a0', "", "nan", "inf", "1e999", "\n\n", "label", "t1", "[", "²", "1,000"]


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 2**32), st.sampled_from(list(WHOLE)))
def test_damaged_text_gives_signals_or_a_cause(read, seed, name):
    random, text = np.random.default_rng(seed), WHOLE[name]
    for _ in range(random.integers(1, 5)):
        at, cut = random.integers(len(text) + 1), random.choice([0, 1, 5, 40, 999])
        text = text[:at] + random.choice(SCRAPS) + text[at + cut :]
    examples = []
    for channels in (1, 2):
        examples += SignalSpec(channels=channels).parts_of(Example(name, text.encode()))
    with suppress(SortalError):
        examples += cut_up(read(text, name), DataOptions(), None).examples
    for source in (one.source for one in examples):
        assert source.cause if hasattr(source, "cause") else np.isfinite(source.samples).all()


def test_signal_files_may_carry_their_own_label_and_group(tmp_path):
    for number, (signal, label) in enumerate(zip(SIGNALS, LABELS, strict=True)):
        columns = [f"p{number // 4}"] * 12, signal, [f"{label}.0"] * 12
        (tmp_path / f"{number:02}.csv").write_text(
            lines(*columns, header=["subject", "v", "label"])
        )
    dataset = read_dataset(tmp_path, DataOptions())
    examples = sorted(dataset.examples, key=lambda one: one.name)
    np.testing.assert_allclose(samples_of(examples), SIGNALS, atol=1e-6)
    assert [one.labels for one in examples] == [(str(label),) for label in LABELS]
    assert (dataset.group_columns, examples[5].columns["subject"]) == (("subject",), "p1")
