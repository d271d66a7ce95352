import json

import numpy as np
import onnxruntime
import pytest
from helpers import csv_rows, findings, waves
from hypothesis import given
from hypothesis import strategies as st

import sortal
from sortal import SortalError
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.features.kernel_transform import _respond, kernel_graph

FEW = {"features": 840}
SIGNALS, LABELS = waves(24, 40)


def table(label_first=False, header=None, separator=",", rows=SIGNALS, labels=LABELS):
    lines = [header] if header else []
    for row, label in zip(rows, labels, strict=True):
        cells = [f"{value:.5f}" for value in row]
        lines.append(separator.join([str(label), *cells] if label_first else [*cells, str(label)]))
    return "\n".join(lines) + "\n"


@pytest.fixture
def read(tmp_path):
    def call(text, name="signals.csv", **options):
        (tmp_path / name).write_text(text)
        return read_dataset(tmp_path / name, DataOptions(**options))

    return call


STEPS = [f"t{i}" for i in range(40)]
TABLES = {
    "label last": table(),
    "label first": table(True),
    "floats as labels": table(True, labels=[f"{label:.7e}" for label in LABELS], separator="   "),
    "named columns": table(header=",".join([*STEPS, "Class"])),
    "units": table(header=",".join([*STEPS, "label"]) + "\n" + ",".join(["mV"] * 41)),
    "wavelengths": table(True, ",".join(["label", *map(str, range(400, 480, 2))])),
    "pandas' header": table(header=",".join(map(str, range(41)))),
    "decimal commas": table(separator=";").replace(".", ","),
    "a title": "Bearing test, run 4\n\n" + table(),
    "ids": "".join(f"s{i},{line}\n" for i, line in enumerate(table().splitlines())),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_table_gives_the_same_signals(read, form):
    dataset = read(TABLES[form])
    assert [one.labels for one in dataset.examples] == [(str(label),) for label in LABELS]
    np.testing.assert_allclose(
        [one.source.samples[0] for one in dataset.examples], SIGNALS, atol=1e-5
    )


def test_a_label_that_could_be_at_either_end_is_asked_for(read):
    text = table(rows=np.c_[LABELS[::-1], SIGNALS[:, 1:]]).replace(".00000,", ",")
    with pytest.raises(SortalError, match="--label-column first"):
        read(text)
    assert read(text, label_column="last").examples[0].labels == (str(LABELS[0]),)


def test_other_columns_are_not_samples(read):
    lines = [f"p{i // 4},{30 + i},{line}" for i, line in enumerate(table().splitlines())]
    dataset = read("\n".join([",".join(["patient", "age", *STEPS, "label"]), *lines]))
    assert (*dataset.group_columns, dataset.examples[0].source.samples.shape) == (
        "patient",
        (1, 40),
    )


@given(st.lists(st.integers(6, 30), min_size=4, max_size=9), st.integers(1, 3))
def test_ts_files_keep_channels_and_lengths(read, lengths, channels):
    signals = [np.random.default_rng(n).normal(size=(channels, n)).round(3) for n in lengths]
    lines = [":".join(",".join(map(str, row)) for row in one) + ":up" for one in signals]
    dataset = read("\n".join(["#About", "@classLabel true up", "@data", *lines]), "x.ts")
    for example, signal in zip(dataset.examples, signals, strict=True):
        np.testing.assert_allclose(example.source.samples, signal, atol=1e-6)


def test_faults_name_their_row_and_the_rest_trains(cli, tmp_path):
    rows = SIGNALS.copy()
    rows[2, 7], rows[4], rows[5, 30:] = np.nan, 1.5, np.nan
    (tmp_path / "s.csv").write_text(table(rows=rows).replace(f"{rows[6, 3]:.5f}", "oops"))
    status, _, messages = cli("train", tmp_path / "s.csv", "--out", tmp_path / "run")
    assert status == 0
    assert "s.csv:3: has a gap: 1 sample missing or not finite, from sample 8" in messages
    assert "s.csv:5: is a flat line" in messages
    assert "s.csv:7: 'oops' is not a number" in messages
    assert len(csv_rows(tmp_path / "run/predictions.csv")) == 21


def test_a_train_and_test_pair_through_every_command(cli, tmp_path):
    signals, labels = waves(60, 40)
    (tmp_path / "X_TRAIN.tsv").write_text(table(True, None, "\t", signals[:30], labels[:30]))
    (tmp_path / "X_TEST.tsv").write_text(table(True, None, "\t", signals[30:], labels[30:]))
    run = sortal.train(tmp_path / "X_TRAIN.tsv", out=tmp_path / "run", settings=FEW)
    assert (run.metrics["method"], run.metrics["scored"]) == ("kernels", 30)
    assert run.metrics["accuracy"]["value"] == 1
    assert "Typical shape" in run.report.read_text()
    again = sortal.evaluate(run.model, tmp_path, out=tmp_path / "again")
    assert again.metrics["accuracy"] == run.metrics["accuracy"]
    assert cli("audit", tmp_path, "--out", tmp_path / "audit")[0] == 0

    np.savetxt(tmp_path / "bare.csv", signals[30:], delimiter=",")
    for name in ("X_TEST.tsv", "bare.csv"):
        rows = csv_rows(cli("predict", run.folder, tmp_path / name)[1])
        assert [row["label"] for row in rows] == list(map(str, labels[30:]))
    assert "learnt from 40" in run.predict(signals[0, :25])[0].error

    session = onnxruntime.InferenceSession(run.model.path)
    bare = session.run(["probabilities"], {"signal": signals[:, None].astype(np.float32)})[0]
    np.testing.assert_allclose(bare, run.predict(signals).probabilities, atol=1e-5)
    scored = [float(row["confidence"]) for row in csv_rows(run.folder / "predictions.csv")]
    np.testing.assert_allclose(scored, bare[30:].max(axis=1), atol=1e-4)
    noise = np.random.default_rng(0).normal(size=40)
    assert [one.familiar for one in run.predict([noise, 30 * signals[0]])] == [False, False]


def test_a_folder_per_class_with_channels_and_unequal_lengths(tmp_path):
    def save(path, times, columns):
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(
            path,
            np.c_[(times, *columns.values())],
            delimiter=",",
            header=",".join(["time", *columns]),
            comments="",
        )

    random = np.random.default_rng(0)
    for number, (signal, label) in enumerate(zip(*waves(24, 80), strict=True)):
        size = 60 + number % 7 * 3
        columns = {"x": signal[:size], "y": random.normal(0, 0.1, size)}
        columns = dict(reversed(columns.items())) if number % 5 == 0 else columns
        save(tmp_path / f"d/{label}/{number}.csv", np.arange(size) / 100, columns)
    save(tmp_path / "d/0/fast.csv", np.arange(size) / 250, columns)
    save(tmp_path / "d/0/gap.csv", np.r_[0:30, 90 : 60 + size] / 100, columns)
    save(tmp_path / "d/0/lone.csv", np.arange(size) / 100, {"x": columns["x"]})
    run = sortal.train(tmp_path / "d", out=tmp_path / "run", settings=FEW)
    assert run.metrics["accuracy"]["value"] > 0.9
    causes = {one.path: one.detail for one in findings(run, "unreadable")}
    assert len(causes) == 3
    assert "sampling rate" in causes["0/fast.csv"]
    assert "time jumps" in causes["0/gap.csv"]
    assert "lacks channel 'y'" in causes["0/lone.csv"]
    assert set(run.predict(tmp_path / "d/1").labels) == {"1"}


@pytest.mark.parametrize(
    "arrange", [lambda x: x, lambda x: np.stack([x, -x], 1), lambda x: np.stack([x, -x], 2)]
)
def test_arrays_of_any_arrangement(tmp_path, arrange):
    np.savez(tmp_path / "s.npz", x=arrange(SIGNALS), y=LABELS)
    run = sortal.train(tmp_path / "s.npz", out=tmp_path / "run", settings=FEW)
    assert run.predict(arrange(SIGNALS)).labels == list(map(str, LABELS))
    assert run.predict(arrange(SIGNALS)[1]).labels == ["1"]


def test_the_wrong_kind_of_input_is_named(run, photos, tmp_path):
    with pytest.raises(SortalError, match="does not take signals"):
        sortal.train(SIGNALS, LABELS, method="probe", out=tmp_path)
    model = sortal.train(SIGNALS, LABELS, out=tmp_path, settings=FEW).model
    assert model.predict(photos / "red/0.png")[0].error
    assert json.loads(model.card.to_json())["input"]["reader"] == "signal"


def test_thresholds_spread_the_features_over_their_range():
    graph, (width,) = kernel_graph(list(SIGNALS[:, None].astype(np.float32)), 840, seed=0)
    features = onnxruntime.InferenceSession(graph).run(
        None, {"signal": SIGNALS[:, None].astype("f")}
    )[0]
    # The graph subtracts the share that each threshold was meant to give, so all means meet.
    assert features.shape == (24, width)
    assert abs(features.mean(axis=0) - 0.15).max() < 0.05
    impulse = _respond(np.eye(1, 41, 20), np.arange(9.0).reshape(1, 1, 9), dilation=3)[0]
    assert impulse[8:33:3].tolist() == list(range(8, -1, -1))


def test_a_row_too_short_for_its_id_and_label_is_named(tmp_path):
    """Found by fuzzing."""
    rows = [f"r{n},{n},{'2,3,1,' * 6}{'ab'[n % 2]}" for n in range(6)]
    (tmp_path / "rows.csv").write_text("\n".join([*rows, "7"]))
    dataset = read_dataset(tmp_path / "rows.csv", DataOptions())
    assert [hasattr(one.source, "cause") for one in dataset.examples] == [False] * 6 + [True]
