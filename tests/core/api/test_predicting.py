import json
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from helpers import SORTAL, csv_rows, encoded, texture
from PIL import Image

import sortal
from sortal.core.features import dinov2


def test_paths_images_arrays_and_bytes_agree(run, photos):
    path = photos / "red/0.png"
    image = Image.open(path)
    answers = run.predict([path, str(path), image, np.asarray(image), path.read_bytes()])
    assert answers.labels == ["red"] * 5
    assert (answers.probabilities == answers.probabilities[0]).all()
    for single in (path, image, np.asarray(image), np.asarray(image)[None]):
        assert run.predict(single).labels == ["red"]


def test_company_does_not_change_an_answer(run, photos):
    among = run.predict(photos)
    assert among[7].probabilities == run.predict(among[7].path)[0].probabilities


def test_the_file_alone_gives_the_same_probabilities(run):
    session = onnxruntime.InferenceSession(run.model.path.read_bytes())
    assert [o.name for o in session.get_outputs()] == [
        "probabilities",
        "embedding",
        "familiarity",
        "evidence",
    ]
    for size in [(1, 1), (31, 200), (100, 90)]:
        pixels = np.asarray(texture(5, size, (200, 40, 40)))
        bare = session.run(["probabilities"], {"picture": pixels})[0]
        np.testing.assert_array_equal(bare, run.predict(pixels).probabilities)


def test_the_file_is_standard_onnx_and_holds_no_path(run, photos):
    onnx.checker.check_model(run.model.path, full_check=True)
    content = run.model.path.read_bytes()
    assert str(photos.parent).encode() not in content
    assert b"0.png" not in content


def test_int8_weights_cannot_saturate_without_vnni(run):
    weights = [
        onnx.numpy_helper.to_array(one) for one in onnx.load(run.model.path).graph.initializer
    ]
    pairs = [w[0::2].astype(int) + w[1::2] for w in weights if w.dtype == np.int8]
    assert len(pairs) == 4 * dinov2.DEPTH - 2
    assert max(abs(pair).max() for pair in pairs) * 255 < 2**15


def test_noise_blanks_and_other_things_are_unfamiliar(run):
    noise = np.random.default_rng(0).integers(256, size=(96, 96, 3), dtype=np.uint8)
    others = [
        noise,
        Image.new("RGB", (96, 96)),
        Image.effect_mandelbrot((96, 96), (-2, -1, 1, 1), 50),
    ]
    assert [answer.familiar for answer in run.predict(others)] == [False] * 3
    usual = run.predict([texture(seed, tint=(200, 40, 40)) for seed in range(40)])
    assert np.mean([answer.familiar for answer in usual]) >= 0.9


def test_a_failed_input_gets_a_row_and_status_one(cli, run, photos, tmp_path):
    (tmp_path / "empty.jpg").touch()
    os.mkfifo(tmp_path / "pipe.jpg")
    inputs = [
        photos / "red/1*.png",
        tmp_path / "empty.jpg",
        tmp_path / "pipe.jpg",
        tmp_path / "none.jpg",
    ]
    status, output, _ = cli("predict", run.folder, *inputs)
    rows = csv_rows(output)
    assert status == 1
    assert list(rows[0]) == ["path", "label", "confidence", "familiar", "error"]
    assert [row["label"] for row in rows] == ["red"] * 11 + [""] * 3
    assert all(row["error"] for row in rows[11:])


def test_json_top_and_probabilities(cli, run, photos, tmp_path):
    command = "predict", run.model.path, photos / "blue/0.png", "--top", 2, "--probabilities"
    (answer,) = json.loads(cli(*command, "--json")[1])
    assert (answer["label"], answer["likeliest"][0]["label"], len(answer["likeliest"])) == (
        "blue",
        "blue",
        2,
    )
    assert sum(answer["probabilities"].values()) == pytest.approx(1)
    assert cli(*command, "--out", tmp_path / "a.csv")[:2] == (0, "")
    (row,) = csv_rows(tmp_path / "a.csv")
    assert row["p_blue"] == row["probability_1"] == row["confidence"]


def test_sorting_copies_and_never_overwrites(run, photos, tmp_path):
    (tmp_path / "red").mkdir()
    (tmp_path / "red/0.png").write_text("mine")
    for _ in range(2):
        sortal.predict(run.model, photos / "red/0.png", sort_into=tmp_path)
    assert sorted(path.name for path in (tmp_path / "red").iterdir()) == ["0-2.png", "0.png"]
    assert (tmp_path / "red/0.png").read_text() == "mine"
    assert (tmp_path / "red/0-2.png").read_bytes() == (photos / "red/0.png").read_bytes()


def with_metadata(content, change):
    model = onnx.load_from_string(content)
    onnx.helper.set_model_props(model, change(model.metadata_props[0].value))
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: pickle.dumps(print), "pickle"),
        (lambda content: content[: len(content) // 2], "cut off"),
        (lambda content: encoded(texture(0)), "not a Sortal model"),
        (lambda content: with_metadata(content, lambda card: {}), "did not write"),
        (
            lambda content: with_metadata(
                content, lambda card: {"sortal": '{"format_version": 9}'}
            ),
            "newer",
        ),
    ],
)
def test_a_wrong_model_file_gets_one_line(cli, run, photos, tmp_path, spoil, cause):
    (tmp_path / "m.onnx").write_bytes(spoil(run.model.path.read_bytes()))
    status, _, messages = cli("predict", tmp_path / "m.onnx", photos)
    assert (status, messages.count("\n")) == (2, 1)
    assert cause in messages


def test_names_survive_the_c_locale(run, tmp_path):
    (tmp_path / "données").mkdir()
    texture(0).save(tmp_path / "données/잎 1.jpg")
    command = [*SORTAL, "predict", run.folder, tmp_path]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    )
    assert "données/잎 1.jpg" in done.stdout.decode()


def test_a_closed_pipe_gives_no_traceback(run, photos):
    with subprocess.Popen(
        [*SORTAL, "predict", run.folder, photos], stdout=-1, stderr=-1
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_predicting_imports_nothing_heavy_and_caches_nothing(run, photos, tmp_path):
    script = (
        "import sys; from sortal.cli.main import main; main(sys.argv[1:]); "
        "print({'torch', 'scipy', 'sklearn', 'onnx', 'huggingface_hub'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "predict", run.folder, photos / "red/0.png"]
    output = subprocess.check_output(
        command, text=True, env=os.environ | {"SORTAL_CACHE": str(tmp_path)}
    )
    assert output.endswith("set()\n")
    assert not list(tmp_path.iterdir())
