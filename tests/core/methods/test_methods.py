import subprocess

import numpy as np
import onnxruntime
import pytest
import timm
import torch
from helpers import SORTAL, csv_rows, texture, waves
from safetensors.torch import load_file
from sklearn.datasets import load_digits
from torch import nn

import sortal
from sortal import SortalError
from sortal.core.data.options import DataOptions
from sortal.core.data.read import read_dataset
from sortal.core.features import dinov2
from sortal.core.features import output_tables as tables
from sortal.core.methods.backbones import warn_of_licence
from sortal.core.methods.base import Workspace
from sortal.core.methods.registry import METHODS, READERS_METHODS, choose_method
from sortal.core.scoring.splits import Subset
from sortal.core.scoring.targets import target_type_of
from sortal.networks import POOLINGS
from sortal.networks.pretrained import Backbone
from sortal.networks.training import batches
from sortal.networks.training.batches import augment
from sortal.networks.training.checkpoints import Checkpoint

MOBILE = "mobilenetv3_small_100.lamb_in1k"
QUICK = {
    "probe": {},
    "kernels": {"features": 840},
    "spectrogram": {"size": 56},
    "auto": {"features": 840, "size": 56},
    "best": {"budget": 0},
    "traces": {"epochs": 8, "width": 16},
    "finetune": {"backbone": MOBILE, "size": 64, "epochs": 1, "blocks": 2},
    "bayar-resnet": {"backbone": "resnet18.a1_in1k", "size": 32, "epochs": 4},
    "bayar-efficientnet": {"backbone": MOBILE, "size": 64, "epochs": 4},
    "bayar": {"size": 32, "epochs": 30, "rate": 0.01, "dropout": 0},
    "ela-efficientnet": {"backbones": MOBILE, "size": 64, "epochs": 10, "quality": 30},
    "hybrid": {"backbones": f"{MOBILE},{MOBILE}", "size": 64, "epochs": 4},
    "alexnet": {"size": 67, "width": 0.1, "epochs": 8, "rate": 1e-3},
    "small-cnn": {"size": 16, "epochs": 8},
    "dropout-cnn": {"size": 16, "epochs": 6},
    "pooling-cnn": {"epochs": 6, "batch": 32},
    "del": {"size": "40,20", "epochs": 20},
}
TINY = {"size": 8, "filters": 4, "dense": 8, "epochs": 4, "augment": "crop,contrast", "batch": 16}


@pytest.fixture(scope="module")
def digits():
    """Real handwriting: 60 each of 0, 1 and 4."""
    found = load_digits()
    rows = np.concatenate([np.flatnonzero(found.target == digit)[:60] for digit in (0, 1, 4)])
    return (found.images[rows] * 15).astype(np.uint8), found.target[rows]


@pytest.mark.parametrize("name", [one for one in METHODS if one not in READERS_METHODS.values()])
@pytest.mark.slow
def test_every_method_learns_and_its_file_gives_the_scored_answers(name, digits, tmp_path):
    inputs, labels = digits
    if "picture" not in METHODS[name].method.kinds:
        inputs = inputs.reshape(len(inputs), -1).astype(float)
    elif name.startswith("ela"):  # Error levels need edges to show anything.
        inputs = inputs.repeat(5, axis=1).repeat(5, axis=2)
    run = sortal.train(inputs, labels, method=name, settings=QUICK[name], out=tmp_path)
    assert run.metrics["accuracy"]["low"] > run.metrics["majority_baseline"]
    content = run.model.path.read_bytes()
    assert b"site-packages" not in content
    assert str(tmp_path.parent).encode() not in content

    rows = csv_rows(tmp_path / "predictions.csv")
    answers = run.predict([inputs[int(row["path"][1:])] for row in rows])
    if run.metrics["history"]:  # The scored network is the one that ships.
        scored = [float(row["confidence"]) for row in rows]
        np.testing.assert_allclose([one.confidence for one in answers], scored, atol=2e-3)
        assert "train/validation gap" in run.report.read_text()
    assert np.mean([a.label == row["label"] for a, row in zip(answers, rows, strict=True)]) > 0.95


def fit(data, labels, method, settings, scratch=None):
    """A fit without the audit, the export and the report."""
    dataset = read_dataset(data, DataOptions(), labels)
    learner = choose_method(method, settings, dataset.kind)[1].prepare(
        dataset, Workspace(scratch=scratch)
    )
    rows = np.arange(len(dataset))
    return learner.fit(Subset(rows, dataset.targets(), rows, target_type_of(dataset)))


def accuracy(fitted, labels):
    answers = fitted.scores(np.arange(len(labels))).argmax(axis=1)
    return (np.unique(labels)[answers] == labels).mean()


@pytest.mark.slow
@pytest.mark.parametrize("pooling", POOLINGS)
def test_every_pooling_learns_signals(pooling):
    signals, labels = waves(64, 48)
    settings = {"pooling": pooling, "batch": 8, "epochs": 5, "width": 0.25}
    assert accuracy(fit(signals, labels, "pooling-cnn", settings), labels) > 0.9


@pytest.mark.slow
def test_signals_of_unequal_length_reach_the_model_file(tmp_path):
    signals, labels = waves(64, 60)
    ragged = [signal[: 50 + index % 10] for index, signal in enumerate(signals)]
    settings = {"batch": 8, "width": 0.25}
    run = sortal.train(ragged, labels, method="pooling-cnn", settings=settings, out=tmp_path)
    assert run.predict(ragged).labels == list(map(str, labels))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"optimiser": "rmsprop", "schedule": "step", "dropconnect": 0.2},
        {"optimiser": "adamw", "weight_decay": 0.1, "schedule": "cosine", "batch_norm": True},
        {"optimiser": "sgd", "rate": 0.03, "class_weights": "balanced", "activation": "elu"},
        {"global_pool": True, "batch_norm": True, "bfloat16": False, "batch": 157},
    ],
)
def test_settings_train(digits, settings):
    base = {"size": 8, "filters": "16,16", "epochs": 25, "rate": 0.005}
    assert accuracy(fit(*digits, "small-cnn", base | settings), digits[1]) > 0.8


@pytest.mark.parametrize("aggregation", ["max", "concat"])
@pytest.mark.slow
def test_other_aggregations(digits, aggregation):
    assert (
        accuracy(fit(*digits, "hybrid", QUICK["hybrid"] | {"aggregation": aggregation}), digits[1])
        > 0.9
    )


@pytest.mark.parametrize("size", [3, 65])
def test_awkward_sizes_train(digits, size):
    rows = np.arange(size) % 2 * 60 + np.arange(size) // 2
    fitted = fit(digits[0][rows], digits[1][rows], "pooling-cnn", {"batch": 64, "epochs": 2})
    assert np.isfinite(fitted.scores(np.arange(size))).all()


@pytest.mark.slow
def test_several_labels_through_a_network(digits):
    labels = [{0: "round", 1: "straight", 4: "round;straight"}[digit] for digit in digits[1]]
    scores = fit(digits[0], labels, "small-cnn", {"size": 8, "epochs": 25, "rate": 0.005}).scores(
        np.arange(180)
    )
    assert ((scores > 0) == np.repeat([[1, 0], [0, 1], [1, 1]], 60, axis=0)).mean() > 0.9


def killed_after(monkeypatch, epochs):
    save = Checkpoint.save

    def save_then_die(self, state, **keywords):
        save(self, state, **keywords)
        if len(state.history) == epochs:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_then_die)
    return pytest.raises(KeyboardInterrupt)


@pytest.mark.parametrize("optimiser", ["adam", "sgd", "rmsprop"])
def test_a_killed_run_resumes_exactly(digits, tmp_path, monkeypatch, optimiser):
    settings = TINY | {
        "optimiser": optimiser,
        "schedule": "cosine",
        "batch_norm": True,
        "filters": "4,4",
    }
    straight = fit(*digits, "small-cnn", settings)
    with monkeypatch.context() as patch, killed_after(patch, 2):
        fit(*digits, "small-cnn", settings, tmp_path)
    with pytest.raises(SortalError, match="data has changed"):
        fit(digits[0][1:], digits[1][1:], "small-cnn", settings, tmp_path)
    steps = []
    monkeypatch.setattr(batches, "augment", lambda *given: steps.append(1) or augment(*given))
    resumed = fit(*digits, "small-cnn", settings, tmp_path)
    assert len(steps) == 2 * 10
    assert resumed.history == straight.history
    torch.testing.assert_close(
        resumed.network.state_dict(), straight.network.state_dict(), atol=0, rtol=0
    )
    assert load_file(tmp_path / "checkpoint.safetensors")
    assert list(tmp_path.glob("tensorboard/events.*"))


def test_patience_stops_early_and_keeps_the_best(digits):
    labels = np.random.default_rng(0).permutation(digits[1])
    fitted = fit(
        digits[0], labels, "small-cnn", {"size": 8, "epochs": 200, "patience": 3, "rate": 0.01}
    )
    losses = [epoch["calibrated_loss"] for epoch in fitted.history]
    assert fitted.choices["epoch"] == np.argmin(losses) + 1 == len(losses) - 3


def test_a_loss_that_turns_nan_stops_with_the_cause_and_keeps_the_best(digits, monkeypatch):
    with pytest.raises(SortalError, match=r"epoch 1.*finite.*rate"):
        fit(*digits, "small-cnn", TINY | {"optimiser": "sgd", "rate": 1e12})
    steps = []
    monkeypatch.setattr(
        batches, "augment", lambda x, _: x * (np.nan if steps.append(1) or len(steps) > 25 else 1)
    )
    fitted = fit(*digits, "small-cnn", TINY)
    assert "stopped in epoch 3" in fitted.notes[0]
    assert np.isfinite(fitted.held_out_scores).all()


def test_a_table_on_disk_trains_alike(digits, monkeypatch):
    in_memory = fit(*digits, "small-cnn", TINY)
    monkeypatch.setattr(tables, "MOST_BYTES_IN_MEMORY", 0)
    assert fit(*digits, "small-cnn", TINY).history == in_memory.history


@pytest.mark.parametrize(
    ("name", "handed"),
    [
        *((name, True) for name in "b 12 left_turn turnRight RIGHTTurn left2".split()),
        ("Left ear", True),
        *((name, False) for name in "dog bright Upright CLEFT leftovers".split()),
    ],
)
def test_flips_and_turns_are_off_for_symbols_and_sides(digits, name, handed):
    dataset = read_dataset(digits[0][:4], DataOptions(), ["cat", name] * 2)
    changes = ("crop", "flip", "spin", "quarter-turn")
    method = choose_method("dropout-cnn", {"augment": changes}, "picture")[1]
    assert method.prepare(dataset, Workspace()).method.augment == (("crop",) if handed else changes)


def test_a_users_module_is_trained_as_a_copy(digits, tmp_path):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Flatten(), nn.Linear(3 * 64, 16), nn.ReLU())
    before = module[1].weight.clone()
    run = sortal.train(*digits, method=module, settings={"epochs": 10, "rate": 0.01}, out=tmp_path)
    assert run.metrics["accuracy"]["value"] > 0.9
    assert torch.equal(module[1].weight, before)
    with pytest.raises(SortalError, match="module fails"):
        sortal.train(*digits, method=module, settings={"size": 9}, out=tmp_path)


@pytest.mark.slow
def test_the_probe_takes_a_timm_backbone(photos, tmp_path):
    run = sortal.train(photos, settings={"backbone": MOBILE, "size": 64}, out=tmp_path)
    assert run.predict(photos / "red").labels == ["red"] * 20
    with pytest.raises(SortalError, match="no pretrained backbone"):
        sortal.train(photos, settings={"backbone": "resnet51x"}, out=tmp_path)


def test_missing_weights_are_never_replaced(photos, tmp_path):
    with pytest.raises(SortalError, match="no weights of timm/tf_efficientnetv2_b3"):
        sortal.train(photos, method="hybrid", weights=tmp_path, out=tmp_path / "run")


def test_the_hybrids_second_backbone_has_the_papers_shape():
    assert Backbone(METHODS["hybrid"].method.backbones[1], 240, None, trained=False).width == 1536


def test_a_non_commercial_licence_is_told(caplog):
    warn_of_licence(
        "convnextv2_atto.fcmae", timm.get_pretrained_cfg("convnextv2_atto.fcmae").license
    )
    assert "non-commercial" in caplog.text


@pytest.mark.slow
def test_the_dinov2_graph_matches_timm():
    pixels = np.asarray(texture(0, (518, 518), (150, 120, 90)))
    backbone = Backbone("vit_small_patch14_dinov2.lvd142m", 518, None)
    with torch.no_grad():
        expected = backbone(torch.tensor(pixels).permute(2, 0, 1)[None].float())[0].numpy()
    for quantised, least in ((False, 0.9999), (True, 0.98)):
        graph = dinov2.build_graph(
            dinov2.SMALL.weights.load(), 518, dinov2.SMALL, quantised=quantised
        )
        features = onnxruntime.InferenceSession(graph).run(None, {"picture": pixels})[0][0]
        assert (
            np.corrcoef(features[-3 * dinov2.SMALL.width :][: dinov2.SMALL.width], expected)[0, 1]
            > least
        )


@pytest.mark.slow
def test_without_torch_the_default_works_and_the_rest_names_the_extra(photos, tmp_path):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    command = [*SORTAL, "train", photos, "--out", tmp_path, "--set", "size=56"]
    assert subprocess.run(command, capture_output=True, cwd=tmp_path).returncode == 0
    done = subprocess.run(
        [*command, "--method", "del"], capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, 'pip install ".[torch]"' in done.stderr) == (2, True)


def test_the_list_of_methods(cli):
    output = cli("methods")[1]
    assert all(f"\n{name}: " in "\n" + output for name in METHODS)
    assert "doi:10.12928/telkomnika.v19i2.16572" in output
    assert "pool_dropout=0.75" in output
