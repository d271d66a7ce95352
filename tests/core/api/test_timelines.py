"""Training on recordings, and the timelines that come of it."""

import csv
import io

import numpy as np
import pytest
from recorded import FEW, recording, write, write_log

import sortal
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.errors import SortalError
from sortal.core.runs.window_choice import cut_by_best_window

TURNS = (["slow"] * 5 + ["fast"] * 5) * 2
EVENTS = [("slow", 0, 10), ("fast", 10, 20), ("slow", 20, 30), ("fast", 30, 40)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for seed in range(3):
        write_log(folder / "logs" / f"{seed}.csv", seed, seconds=60)
    return sortal.train(folder / "logs", out=folder / "run", window=2, settings=FEW)


@pytest.fixture
def new(tmp_path):
    return write_log(tmp_path / "new" / "0.csv", 9, labelled=False, seconds=40)


def events_of(predictions):
    return [(one.label, one.details["time"], one.details["end"]) for one in predictions]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig"))))


def test_a_file_is_a_group_and_the_report_draws_it(trained):
    rows = rows_of(trained.folder / "predictions.csv")
    assert len({(row["path"].partition("@")[0], row["fold"]) for row in rows}) == 3
    assert trained.metrics["accuracy"]["value"] > 0.95
    assert (trained.folder / "report.html").read_text().count('aria-label="Timeline of') == 3


def test_the_command_and_python_give_one_timeline(trained, new, cli):
    assert sortal.predict(trained.folder, new).labels == TURNS
    assert events_of(sortal.predict(trained.folder, new, segments=True)) == EVENTS
    assert events_of(sortal.load(trained.folder).predict(new, segments=True)) == EVENTS
    write(new.with_name("0_labels.csv"), {"start": [0], "end": [9], "label": ["slow"]})
    out = new.parent.with_name("events.csv")
    for _ in range(2):
        assert cli("predict", trained.folder, new.parent, "--segments", "--out", out)[0] == 0
    assert [(r["label"], int(r["time"]), int(r["end"])) for r in rows_of(out)] == EVENTS


@pytest.mark.parametrize("rate", [20, 128])
def test_another_rate_is_resampled(trained, tmp_path, rate):
    model = sortal.load(trained.folder)
    assert model.predict(write_log(tmp_path / "a.csv", 9, rate=rate, seconds=40)).labels == TURNS
    values = recording(9, rate, 40)[1]
    assert model.predict(write(tmp_path / "b.csv", list(values.T)), rate=rate).labels == TURNS
    assert model.predict(values, rate=rate).labels == TURNS


def test_a_data_frame_is_a_log(trained, tmp_path):
    frame = pytest.importorskip("pandas").read_csv(
        write_log(tmp_path / "a.csv", rate=20, seconds=40)
    )
    assert sortal.predict(trained.folder, frame).labels == TURNS


def test_channels_go_by_name(trained, tmp_path):
    model, (x, y, z) = sortal.load(trained.folder), recording(9, seconds=40)[1].T
    usual = model.predict(write(tmp_path / "a.csv", {"x": x, "y": y, "z": z})).probabilities
    mixed = write(tmp_path / "b.csv", {"z": z, "heat": -x, "x": x, "y": y})
    np.testing.assert_array_equal(model.predict(mixed).probabilities, usual)
    other = write(tmp_path / "c.csv", {"a": x, "b": y, "z": z})
    assert "lacks channel 'x', 'y'" in model.predict(other)[0].error
    np.testing.assert_array_equal(model.predict(other, leads="a,b,z").probabilities, usual)


def test_evaluate_scores_new_recordings_only(trained, tmp_path):
    write_log(tmp_path / "new" / "0.csv", 7, rate=100, seconds=40)
    write_log(tmp_path / "new" / "again.csv", 1, seconds=60)
    run = sortal.evaluate(trained.folder, tmp_path / "new", out=tmp_path / "run")
    assert "20 signals of the given data, leaving out 30" in run.metrics["protocol"]
    bare = write(tmp_path / "bare" / "a.csv", list(recording(8, seconds=20)[1].T))
    bare.with_suffix(".txt").write_text("0.000000\t10.000000\tslow\n10.000000\t20.000000\tfast\n")
    run = sortal.evaluate(trained.folder, bare, out=tmp_path / "run")
    assert run.metrics["accuracy"]["value"] == 1
    with pytest.raises(SortalError, match="learnt with 2 s"):
        sortal.evaluate(trained.folder, tmp_path / "new", out=tmp_path / "run", window=1)


@pytest.mark.slow
def test_a_single_recording_of_drift_scores_chance(tmp_path):
    random = np.random.default_rng(1)
    drift, labels = random.normal(size=(12, 8000)).cumsum(1), random.integers(0, 2, 80).repeat(100)
    log = write(
        tmp_path / "a.csv", {**dict(zip("ABCDEFGHIJKL", drift, strict=True)), "class": labels}
    )
    run = sortal.train(log, out=tmp_path / "run", window=25, settings=FEW)
    assert run.metrics["accuracy"]["value"] < 0.62
    assert "blocks of time, with a gap between them" in str(run)
    rows = rows_of(tmp_path / "run" / "predictions.csv")
    scored = [at for at, row in enumerate(rows) if row["leaked"] != "true"]
    assert all(len({row["fold"] for row in rows[max(0, at - 1) : at + 2]}) == 1 for at in scored)


def test_classes_in_one_file_each_are_split_in_time(tmp_path):
    for name, turn in (("slow", 100), ("fast", -100)):
        write_log(tmp_path / "logs" / name / "a.csv", labelled=False, seconds=30, turn=turn)
    run = sortal.train(tmp_path / "logs", out=tmp_path / "run", window=0.5, settings=FEW)
    assert "each class was split in 5 blocks" in str(run)


@pytest.mark.slow
def test_a_longer_window_is_chosen_where_it_is_clearly_better(tmp_path):
    for seed in range(10):
        _, values, labels = recording(seed, seconds=200, turn=100)
        noisy = values[:, 0] + np.random.default_rng(seed).normal(0, 4, len(values))
        write(tmp_path / f"{seed}.csv", {"x": noisy.round(2), "label": labels})
    found = cut_by_best_window(read_dataset(tmp_path, DataOptions()), DataOptions())
    assert found.cutting.window > 128


def test_a_model_of_cut_windows_takes_a_longer_recording(tmp_path, new):
    times, values, labels = recording(seconds=80)
    for at in range(0, len(times), 100):
        columns = dict(zip(["time", *"xyz"], [times.round(2), *values.T], strict=True))
        write(
            tmp_path / "cut" / labels[at] / f"{at}.csv",
            {k: v[at : at + 100] for k, v in columns.items()},
        )
    model = sortal.load(sortal.train(tmp_path / "cut", out=tmp_path / "run", settings=FEW).folder)
    assert events_of(model.predict(new, segments=True)) == EVENTS
    assert model.predict(write_log(tmp_path / "a.csv", rate=100, seconds=40)).labels == TURNS
    assert model.predict(tmp_path / "cut" / "slow" / "0.csv")[0].details == {}
    log = write_log(tmp_path / "labelled.csv", 5, rate=100, seconds=40)
    scored = sortal.evaluate(tmp_path / "run", log, out=tmp_path / "scored").metrics
    assert scored["accuracy"]["value"] == 1 and "20 signals" in scored["protocol"]
    # Twice the length, and no times: it may as well be one window at twice the rate.
    assert (
        "sampling rate" in model.predict(write(tmp_path / "b.csv", list(values[:200].T)))[0].error
    )
    with pytest.raises(SortalError, match="no timeline"):
        model.predict(tmp_path / "cut", segments=True)


@pytest.mark.slow
def test_audit_and_compare(trained, tmp_path):
    logs = trained.folder.parent / "logs"
    assert (sortal.audit(logs, out=tmp_path / "audit").folder / "findings.csv").is_file()
    methods = ["kernels:features=84", "kernels:features=168"]
    assert "features=84" in str(sortal.compare(logs, methods=methods, out=tmp_path / "c", window=2))


def test_the_server_joins_and_draws(trained, new):
    testclient = pytest.importorskip("starlette.testclient")
    from sortal.web.guards import Limits
    from sortal.web.prediction_page import create_app

    app = create_app(sortal.load(trained.folder), Limits())
    client, files = (
        testclient.TestClient(app, "http://127.0.0.1"),
        {"file": ("a.csv", new.read_bytes())},
    )
    reply = client.post("/predict?timeline=true", files=files).json()
    assert [one["label"] for one in reply["predictions"]] == TURNS
    (drawn,) = reply["timelines"]
    assert drawn["picture"].startswith("data:image/svg+xml") and len(drawn["events"]) == 4
    assert (
        client.post("/predict?segments=true", files=files).json()["predictions"] == drawn["events"]
    )


def test_classes_that_differ_in_level_alone_are_learnt(tmp_path):
    for seed in range(3):
        labels = recording(seconds=60)[2]
        tilt = np.random.default_rng(seed).normal(labels == "slow", 1, (3, 3000)).round(2)
        write(tmp_path / "logs" / f"{seed}.csv", [*tilt, labels])
    run = sortal.train(
        tmp_path / "logs", out=tmp_path / "run", window=50, settings={"features": 840}
    )
    assert run.metrics["accuracy"]["value"] > 0.95
