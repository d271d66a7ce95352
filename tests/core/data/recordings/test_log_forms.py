"""Logs in less usual forms give the right windows, or a refusal with the cause."""

import edfio
import numpy as np
import pytest
from recorded import recording, write

import sortal
from sortal.core.data.recordings import logs
from sortal.core.errors import SortalError

TIMES, VALUES, LABELS = recording(seconds=40)
XYZ = dict(zip("xyz", VALUES.T, strict=True))
BARE = {"time": TIMES.round(2)} | XYZ
LOG = BARE | {"label": LABELS}
TURNS = ([("slow",)] * 5 + [("fast",)] * 5) * 2
ROWS = np.arange(2000)


def windows(data, **options):
    return sortal.inspect(data, **options).dataset


def labels_of(data):
    return [one.labels for one in windows(data, window=2).examples]


@pytest.mark.parametrize("sensor", [{"sensor": [1, 2] * 1000}, {"place": ["hip", "arm"] * 1000}])
@pytest.mark.parametrize("times", [TIMES.round(2), TIMES[ROWS // 2].round(2)])
def test_sensors_that_take_turns_are_refused(tmp_path, sensor, times):
    path = write(tmp_path / "a.csv", {"time": times} | sensor | XYZ | {"label": LABELS})
    with pytest.raises(SortalError, match=f"take turns in '{next(iter(sensor))}'"):
        windows(path)


def test_a_flickering_column_is_no_sensor(tmp_path):
    quality = np.random.default_rng(0).choice(["good", "poor"], 2000)
    assert labels_of(write(tmp_path / "a.csv", LOG | {"quality": quality})) == TURNS


@pytest.mark.parametrize("kind", [int, bool])
def test_a_column_for_each_class(tmp_path, kind):
    classes = {name: (name == LABELS).astype(kind) for name in ("slow", "fast", "still")}
    path = write(tmp_path / "a.csv", BARE | classes)
    assert labels_of(path) == TURNS and windows(path).cutting.channels == ["x", "y", "z"]
    assert set(windows(path, label_column="fast").classes) == {str(kind(0)), str(kind(1))}


def test_classes_that_start_after_the_head(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "HEAD_ROWS", 900)
    classes = {"slow": (ROWS // 500 == 2).astype(int), "fast": (ROWS // 500 == 3).astype(int)}
    assert labels_of(write(tmp_path / "a.csv", BARE | classes)) == [("none",)] * 10 + TURNS[10:]


@pytest.mark.parametrize("options", [{}, {"window": 2}])
def test_overlapping_columns_of_yes_and_no_are_refused(tmp_path, options):
    path = write(tmp_path / "a.csv", BARE | {"door": ROWS // 700 % 2, "fast": ROWS // 500 % 2})
    with pytest.raises(SortalError, match="several at once"):
        windows(path, **options)


def test_a_time_in_several_columns(tmp_path):
    ms = ROWS * 20 + 86_385_000
    parts = {"hour": ms // 3_600_000 % 24, "minute": ms // 60_000 % 60, "second": ms // 1000 % 60}
    path = write(tmp_path / "a.csv", parts | {"ms": ms % 1000} | XYZ | {"label": LABELS})
    found = windows(path, window=2)
    assert (found.cutting.rate, found.cutting.channels) == (50, ["x", "y", "z"])
    assert [one.place.time for one in found.examples] == pytest.approx(range(0, 40, 2), abs=0.01)
    assert windows(path).cutting.rate == 50


@pytest.mark.parametrize("names", [LABELS, (LABELS == "fast").astype(int).astype(str)])
def test_a_label_column_that_marks_changes(tmp_path, monkeypatch, names):
    monkeypatch.setattr(logs, "BLOCK_CHARACTERS", 9999)
    path = write(tmp_path / "a.csv", BARE | {"label": np.where(ROWS % 500, "", names)})
    assert labels_of(path) == [(name,) for name in names[::100]]
    assert any("until the next" in note for note in windows(path).notes)


def test_events_do_not_last_until_the_next(tmp_path):
    path = write(tmp_path / "a.csv", BARE | {"label": np.where(ROWS % 500, "", "cough")})
    assert not any(labels_of(path))


def test_a_file_that_marks_changes(tmp_path):
    write(tmp_path / "a.csv", BARE)
    write(tmp_path / "a_labels.csv", {"time": TIMES[::500], "label": LABELS[::500]})
    assert labels_of(tmp_path) == labels_of(tmp_path / "a.csv") == TURNS


def test_a_cut_off_edf_is_named(tmp_path):
    marks = [edfio.EdfAnnotation(at, 10, LABELS[at * 50]) for at in range(0, 40, 10)]
    edfio.Edf([edfio.EdfSignal(XYZ["x"], 50)], annotations=marks).write(path := tmp_path / "a.edf")
    assert not any("cut off" in note for note in windows(path).notes)
    path.write_bytes(path.read_bytes()[:-1000])
    assert any("a.edf is cut off" in note for note in windows(path).notes)


def test_intervals_win_over_a_label_column(tmp_path):
    write(tmp_path / "a.csv", LOG)
    write(tmp_path / "a_labels.csv", {"start": [0, 20], "end": [20, 40], "stage": ["A", "B"]})
    found = sortal.inspect(tmp_path).to_dict()
    assert found["label_columns"] == ["stage"] and list(found["classes"]) == ["A", "B"]


def test_inspect_refuses_an_unknown_group(tmp_path):
    with pytest.raises(SortalError, match="--group"):
        windows(write(tmp_path / "a.csv", LOG), group="cow")


def test_a_log_in_a_data_frame_is_called_one():
    with pytest.raises(SortalError, match="is a log"):
        windows(pytest.importorskip("pandas").DataFrame(LOG))
