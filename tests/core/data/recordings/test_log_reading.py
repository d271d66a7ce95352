"""Logs, interval files and EDF become the right windows."""

from contextlib import suppress
from datetime import datetime, timedelta

import edfio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recorded import recording, write, write_log

import sortal
from sortal.core.data.recordings import logs
from sortal.core.data.sources import Signal
from sortal.core.errors import SortalError

TIMES, VALUES, LABELS = recording(seconds=40)
XYZ = dict(zip("xyz", VALUES.T, strict=True))
CODES = (LABELS == "fast").astype(int)
TURNS = (["slow"] * 5 + ["fast"] * 5) * 2
DATES = [datetime(2024, 3, 1, 23, 59, 45) + timedelta(seconds=time) for time in TIMES]
STARTS, NAMES = np.arange(0, 40, 10), ["slow", "fast"] * 2


def windows(data, window=2, **options):
    return sortal.inspect(data, window=window, **options).dataset


def labels_of(dataset):
    return [";".join(one.labels) for one in dataset.examples]


def samples_of(dataset):
    return np.hstack([one.source.samples for one in dataset.examples]).T


CLOCKS = {
    "seconds": {"time": TIMES.round(2)},
    "named unit": {"Time (ms)": (TIMES * 1000).round()},
    "guessed unit": {"timestamp": (TIMES * 1000).round().astype(int) + 51234},
    "epoch": {"timestamp": (TIMES * 1000).round().astype(int) + 1_700_000_000_000},
    "dates": {"when": DATES},
    "counter and time": {"": range(2000), "t": TIMES.round(2)},
    "chest strap": {
        "Phone timestamp": [date.isoformat(timespec="milliseconds") for date in DATES],
        "sensor timestamp [ns]": (TIMES * 1e9).round().astype(int) + 599_616_000_000_000_000,
    },
}


@pytest.mark.parametrize("clock", CLOCKS)
def test_times_give_the_rate_and_are_no_channel(tmp_path, clock):
    found = windows(write(tmp_path / "a.csv", CLOCKS[clock] | XYZ | {"activity": LABELS}))
    assert (found.cutting.rate, found.cutting.channels) == (50, ["x", "y", "z"])
    assert labels_of(found) == TURNS
    assert [one.place.time for one in found.examples] == pytest.approx(range(0, 40, 2), abs=0.01)
    np.testing.assert_allclose(samples_of(found), VALUES, atol=1e-6)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ([range(2000), *VALUES.T, CODES], {}),
        ([*VALUES.T, LABELS], {}),
        ([LABELS, *VALUES.T[:2], [f"{value};" for value in VALUES[:, 2]]], {}),
        (XYZ | {"state": LABELS, "device": ["wrist"] * 2000, "note": [""] * 2000}, {}),
        ([np.arange(2000) // 900, np.arange(2000) + TIMES % 0.1, *VALUES.T, CODES], {}),
        ([CODES, *VALUES.T], {"label_column": "first"}),
        ([*VALUES.T, np.arange(2000) // 700, CODES], {"label_column": "last"}),
    ],
)
def test_without_header_or_times_the_window_counts_steps(tmp_path, columns, options):
    found = windows(write(tmp_path / "a.csv", columns), 100, **options)
    assert found.cutting.rate is None and len(found.classes) == 2
    np.testing.assert_allclose(samples_of(found), VALUES, atol=1e-6)


def test_other_label_columns_are_no_channels(tmp_path):
    others = {"activity_id": CODES, "is_moving": CODES, "label": LABELS, "phase": CODES + 3}
    found = windows(write(tmp_path / "a.csv", XYZ | others), rate=50, label_column="label")
    assert found.cutting.channels == ["x", "y", "z"] and labels_of(found) == TURNS


def test_lines_on_top_give_the_rate(tmp_path):
    top = 'Name,Nobody\nDevice,"Watch6,1"\nSample Rate,50 hertz\n\n'
    found = windows(write(tmp_path / "a.csv", XYZ | {"label": LABELS}, top))
    assert found.cutting.rate == 50 and labels_of(found) == TURNS


@pytest.mark.parametrize("bad", ["4.5,oops,1,2,slow", "4.5,1", "\0\0junk", "4.5,1,2,3,slow,4.52,1"])
@pytest.mark.parametrize("block", [2**20, 999])
def test_a_bad_line_costs_its_window(tmp_path, monkeypatch, bad, block):
    monkeypatch.setattr(logs, "BLOCK_CHARACTERS", block)
    path = write_log(tmp_path / "a.csv", seconds=40)
    lines = path.read_text().split("\n")
    lines[226], lines[900] = bad, f"{lines[0]}\n\n{lines[900]}"
    path.write_text("\n".join(lines))
    found = windows(path)
    failed = [one for one in found.examples if not isinstance(one.source, Signal)]
    assert [one.place.time for one in failed] == [4] and "bad line" in failed[0].source.cause
    assert labels_of(found) == TURNS


def test_windows_start_anew_after_a_gap(tmp_path):
    times = (TIMES + 60 * (TIMES >= 13)).round(2)
    found = windows(write(tmp_path / "a.csv", {"time": times} | XYZ | {"label": LABELS}))
    assert [one.place.time for one in found.examples[5:9]] == [10, 12, 73, 75]
    assert found.examples[6].source.cause == "has a gap from 0:00:13 to 0:01:13"


def test_parquet(tmp_path):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    frame = pandas.DataFrame({"time": DATES} | XYZ | {"label": pandas.Categorical(LABELS)})
    frame.to_parquet(tmp_path / "a.parquet", row_group_size=333)
    found = windows(tmp_path)
    assert found.cutting.rate == 50 and labels_of(found) == TURNS
    np.testing.assert_allclose(samples_of(found), VALUES, atol=1e-6)


INTERVALS = {
    "a_labels.csv": {"start": STARTS, "end": STARTS + 10, "label": NAMES},
    "a.labels.csv": {"start_ms": STARTS * 1000, "end_ms": STARTS * 1000 + 10_000, "event": NAMES},
    "a_events.tsv": {"onset": STARTS, "duration": [10] * 4, "trial_type": NAMES},
    "labels/a.csv": {"start_sample": STARTS * 50, "end_sample": STARTS * 50 + 500, "class": NAMES},
    "labels.csv": {"file": ["a.csv"] * 4, "from": STARTS + 100, "to": STARTS + 110, "label": NAMES},
    "a-annotations.csv": [[f"0:{s:02}" for s in STARTS], [f"0:{s + 10}" for s in STARTS], NAMES],
    "a.txt": [[f"{s:f}" for s in STARTS], [f"{s + 10:f}" for s in STARTS], NAMES],
}


@pytest.mark.parametrize("name", INTERVALS)
def test_intervals_beside_a_recording(tmp_path, name):
    log = write(tmp_path / "a.csv", {"time": (TIMES + 100).round(2)} | XYZ)
    write(tmp_path / name, INTERVALS[name], delimiter="," if name.endswith("csv") else "\t")
    found = windows(tmp_path)
    assert labels_of(found) == TURNS
    assert found.account.used == {"a.csv": "example", name: "labels"}
    if name.startswith("a"):
        assert labels_of(windows(log)) == TURNS


def test_one_marked_class_makes_the_rest_a_class(tmp_path):
    write(tmp_path / "a.csv", XYZ)
    (tmp_path / "a.txt").write_text("10.000000\t20.000000\tfast\n\\\t100.0\t200.0\n")
    assert labels_of(windows(tmp_path, rate=50)) == ["none"] * 5 + ["fast"] * 5 + ["none"] * 10
    with pytest.raises(SortalError, match="--rate"):
        windows(tmp_path, 100)


def write_edf(path, unit="uV", scale=1, annotations=True):
    signals = [
        edfio.EdfSignal(cells * scale, 50, label=name, physical_dimension=unit)
        for name, cells in XYZ.items()
    ]
    slow = edfio.EdfSignal(VALUES[::5, 0], 10, label="slow")
    marks = [edfio.EdfAnnotation(float(at), 10, n) for at, n in zip(STARTS, NAMES, strict=True)]
    edfio.Edf([*signals, slow], annotations=marks if annotations else None).write(path)
    return marks


def test_edf_with_its_annotations_in_any_unit(tmp_path):
    write_edf(tmp_path / "a.edf")
    write_edf(tmp_path / "b.edf", "mV", 1e-3)
    found = windows(tmp_path, leads=["x", "y", "z"])
    assert labels_of(found) == TURNS * 2
    np.testing.assert_allclose(samples_of(found), np.vstack([VALUES] * 2), atol=2e-3)
    assert windows(tmp_path).cutting.channels == ["x", "y", "z", "slow"]


def test_edf_with_a_hypnogram_or_in_class_folders(tmp_path):
    for name in ("SC4001E0-PSG.edf", "folders/ill/a.edf", "folders/well/b.edf"):
        (path := tmp_path / name.replace("SC", "sleep/SC")).parent.mkdir(parents=True)
        marks = write_edf(path, annotations=False)
    edfio.Edf([], annotations=marks).write(tmp_path / "sleep/SC4001EC-Hypnogram.edf")
    assert labels_of(windows(tmp_path / "sleep")) == TURNS
    assert labels_of(windows(tmp_path / "folders")) == ["ill"] * 20 + ["well"] * 20


def test_an_interrupted_edf_has_a_gap_and_a_damaged_one_a_cause(tmp_path):
    write_edf(path := tmp_path / "a.edf")
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D")
    for second in range(30, 40):
        content = content.replace(b"+%d\x14\x14" % second, b"+%d\x14\x14" % (second + 50))
    path.write_bytes(content)
    (tmp_path / "b.edf").write_bytes(content[:300])
    *whole, damaged = windows(tmp_path).examples
    assert [one.place.time for one in whole[14:17]] == [28, 30, 80]
    assert "not a readable EDF file" in damaged.source.cause


def test_files_with_one_label_each_are_cut_only_if_asked(tmp_path):
    for seed, name in enumerate(["ill/a.csv", "well/b.csv"]):
        write_log(tmp_path / name, seed, labelled=False, seconds=10)
    assert len(sortal.inspect(tmp_path).dataset) == 2
    assert labels_of(windows(tmp_path)) == ["ill"] * 5 + ["well"] * 5


def test_one_file_of_many_subjects_is_grouped_by_them(tmp_path):
    users = np.arange(2000) // 450
    found = windows(write(tmp_path / "a.csv", {"user": users, "label": LABELS} | XYZ), 100)
    assert found.group_columns == ("user",)
    assert [one.place.time for one in found.examples[3:5]] == [300, 450]


def test_a_stray_table_and_a_log_without_labels_are_named(tmp_path):
    write_log(tmp_path / "a.csv")
    write(tmp_path / "people.csv", {"who": ["a", "b"], "age": [30, 40]})
    assert "lacks channel" in windows(tmp_path).account.left_out["people.csv"]
    bare = write_log(tmp_path / "b.csv", labelled=False)
    assert "needs a label column" in sortal.inspect(bare).problem


def test_a_table_of_pictures_is_no_log(tmp_path):
    names = [f"{number}.png" for number in range(2000)]
    table = write(tmp_path / "a.csv", {"n": range(2000), "file": names} | XYZ | {"label": LABELS})
    with suppress(SortalError):
        assert sortal.inspect(table).dataset.account.layout != "recordings"
    assert sortal.inspect(table, layout="recordings", window=100).dataset.cutting


SCRAPS = [*',;:"\n\t #-.a0', "", "nan", "inf", "1e999", "\n\n", "label", "end", "1,000", "\0"]


@pytest.mark.filterwarnings("error")
@given(st.integers(0, 2**32), st.booleans())
def test_damage_gives_windows_or_a_cause(tmp_path_factory, seed, has_intervals):
    random, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("damaged")
    path = write_log(folder / "a.csv", labelled=not has_intervals, seconds=2, turn=1)
    if has_intervals:
        path = write(folder / "a_labels.csv", {"start": [0, 1], "end": [1, 2], "label": NAMES[:2]})
    text = path.read_text()
    for _ in range(random.integers(1, 5)):
        at, cut = int(len(text) * random.random() ** 3), random.choice([0, 1, 5, 40, 9999])
        text = text[:at] + random.choice(SCRAPS) + text[at + cut :]
    path.write_text(text)
    with suppress(SortalError):
        for one in windows(folder, None, layout="recordings").examples:
            is_signal = isinstance(one.source, Signal)
            assert np.isfinite(one.source.samples).all() if is_signal else one.source.cause
