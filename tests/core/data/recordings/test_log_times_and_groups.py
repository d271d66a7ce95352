"""A log's windows get the right times and groups, and learn no counter."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from recorded import recording, write

import sortal
from sortal.core.data.recordings import logs
from sortal.core.data.recordings.clocks import stated_rate
from sortal.core.data.recordings.windowing import Windowing
from sortal.core.errors import SortalError
from sortal.core.model.window_specs import WindowSpec

TIMES, VALUES, LABELS = recording(seconds=40)
XYZ = dict(zip("xyz", VALUES.T, strict=True))
LOG = XYZ | {"label": LABELS}
DATES = [datetime(2024, 3, 1, 23, 59, 45) + timedelta(seconds=time) for time in TIMES]
TURNS = [("slow",)] * 5 + [("fast",)] * 5


def windows(data, **options):
    return sortal.inspect(data, window=2, **options).dataset


def starts(examples):
    return [one.place.time for one in examples]


@pytest.mark.parametrize("form", ["%H:%M:%S.%f", "%d/%m/%Y %H:%M:%S.%f", "%Y-%m-%d %H:%M:%S"])
@pytest.mark.parametrize("block", [2**20, 9999])
def test_midnight_and_whole_seconds_keep_the_time(tmp_path, monkeypatch, form, block):
    monkeypatch.setattr(logs, "BLOCK_CHARACTERS", block)
    found = windows(write(tmp_path / "a.csv", {"time": [f"{one:{form}}" for one in DATES]} | LOG))
    assert starts(found.examples) == pytest.approx(range(0, 40, 2), abs=0.01)


def test_intervals_go_past_midnight(tmp_path):
    write(tmp_path / "a.csv", {"time": DATES} | XYZ)
    edges = [f"{DATES[0] + timedelta(seconds=at):%H:%M:%S}" for at in range(0, 50, 10)]
    write(
        tmp_path / "a_labels.csv", {"start": edges[:-1], "end": edges[1:], "stage": LABELS[::500]}
    )
    assert [one.labels for one in windows(tmp_path).examples] == TURNS * 2


def test_times_follow_a_clock_whose_pace_changes(tmp_path):
    times = np.where(TIMES < 17, TIMES, 17 + 1.5 * (TIMES - 17)).round(3)
    found = windows(write(tmp_path / "a.csv", {"time": times} | LOG))
    rows = np.arange(len(found)) * found.cutting.steps
    assert starts(found.examples) == pytest.approx(times[rows], abs=0.1)


def test_a_log_with_its_newest_row_first_is_refused(tmp_path):
    for name in ("a.csv", "b.csv"):
        write(tmp_path / name, {"time": DATES[::-1]} | LOG)
    with pytest.raises(SortalError, match="runs backwards"):
        windows(tmp_path)


def test_a_clock_that_is_set_back_is_called_a_jump(tmp_path):
    found = windows(write(tmp_path / "a.csv", {"time": (TIMES % 25).round(2)} | LOG))
    assert found.examples[12].source.cause == "has a jump in its times at 0:00:25"


@pytest.mark.parametrize("top", ["date format M/d/yyyy at 30 Hz", "Measurement Frequency,30 Hz"])
def test_rates_as_activity_monitors_state_them(top):
    assert stated_rate(f"Notch at 50 Hz\n{top}") == 30


def test_a_data_frame_has_its_times_in_the_index(tmp_path):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("pyarrow")
    cutting = Windowing(window=2, rate=25, channels=["x", "y", "z"])
    spec = WindowSpec(channels=3, steps=50, cutting=cutting)
    frames = [pandas.DataFrame(LOG, index=index) for index in (DATES, TIMES)]
    assert starts(spec.examples(frames)) == pytest.approx([*range(0, 40, 2)] * 2, abs=0.01)
    frames[0].to_parquet(tmp_path / "a.parquet")
    assert windows(tmp_path).cutting.rate == 50


def test_what_moves_one_way_is_no_channel(tmp_path):
    others = {
        "steps": np.cumsum((LABELS == "fast") & (np.arange(2000) % 20 == 0)),
        "battery": np.linspace(4.1, 3.9, 2000).round(2),
        "in_phase": (TIMES % 10).round(2),
    }
    path = write(tmp_path / "a.csv", XYZ | others | {"label": LABELS})
    assert windows(path, rate=50).cutting.channels == ["x", "y", "z"]
    assert windows(path, rate=50, leads=["x", "steps"]).cutting.channels == ["x", "steps"]


@pytest.mark.parametrize("name", ["cow", "column 1"])
def test_any_column_of_a_log_can_be_the_group(tmp_path, name):
    for day in range(3):
        columns = {"cow": [7 + day // 2] * 2000} | LOG
        write(tmp_path / f"{day}.csv", columns if name == "cow" else [*columns.values()])
    found = windows(tmp_path, rate=50, group=name)
    assert name in found.group_columns and len(found.cutting.channels) == 3
    assert [one.columns[name] for one in found.examples] == ["7"] * 40 + ["8"] * 20


def test_a_table_of_intervals_gives_subjects_and_parts(tmp_path):
    rows = [["file", "start", "end", "label", "subject", "split"]]
    for name, subject in zip("abcde", "PPQRR", strict=True):
        part = "test" if subject == "R" else "train"
        rows += [[name, at, at + 10, LABELS[at * 50], subject, part] for at in range(0, 40, 10)]
    for name in "abcd":
        write(tmp_path / f"{name}.csv", XYZ)
    write(tmp_path / "labels.csv", list(zip(*rows, strict=True)))
    found = windows(tmp_path, rate=50)
    assert "subject" in found.group_columns
    assert [one.part for one in found.examples] == ["train"] * 60 + ["test"] * 20
    assert any("intervals for 'e'" in note for note in found.notes)
