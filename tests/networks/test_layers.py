import itertools
import math
from typing import get_args

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from sortal import networks
from sortal.core.methods.small_cnns import Pooling
from sortal.networks import POOLINGS, DropConnect, Pool1d, Pool2d
from sortal.networks.training.export import export


def half_gaussian(window, mean, deviation):
    upper = window[window >= mean - 1e-12]
    if not len(upper) or deviation == 0:
        return window.max()
    return np.average(upper, weights=np.exp(-((upper - mean) ** 2) / (2 * deviation**2)))


def slow_window(kind, window, channel, own):
    """One window's result in use, straight from the definitions; `own` has the layer's weights."""
    if "+" in kind:
        return np.mean([slow_window(part, window, channel, own) for part in kind.split("+")])
    mean, deviation, greatest = window.mean(), window.std(), window.max()
    gate = 1 / (1 + np.exp(-(own["mask"] @ window if "mask" in own else own.get("share", 0))))
    match kind.removesuffix("-channel").removesuffix("-window"):
        case "max":
            return greatest
        case "average":
            return mean
        case "hgt1":
            return half_gaussian(window, mean, deviation)
        case "hgt2":
            levels = np.arange(5)
            return np.average(mean + levels * deviation / 2, weights=np.exp(-(levels**2) / 8))
        case "hgt3":
            return half_gaussian(window, channel.mean(), channel.std())
        case "mixed" | "gated" | "random":
            return gate * greatest + (1 - gate) * mean
        case "tree":
            left, right = ((f - f.mean() + 1 / len(f)) @ window for f in own["filters"])
            return gate * left + (1 - gate) * right
        case "stochastic":
            positive = window[window > 0]
            return (positive**2).sum() / positive.sum() if len(positive) else mean
        case "wavelet":
            return window.sum() / math.sqrt(len(window))
        case "gaussian":
            return mean + math.log(2) * deviation


def slow_pool(layer, values):
    own = {name.split(".")[-1]: one.detach().numpy() for name, one in layer.named_parameters()}
    results = []
    for channel in values.flatten(0, 1).numpy():
        padded = np.pad(channel, [(p, p) for p in layer.padding], mode="edge")
        windows = np.lib.stride_tricks.sliding_window_view(padded, layer.kernel_size)
        windows = windows[tuple(slice(None, None, step) for step in layer.stride)]
        flat = windows.reshape(-1, math.prod(layer.kernel_size))
        results.append([slow_window(layer.kind, window, channel, own) for window in flat])
    return np.reshape(results, (*values.shape[:2], *windows.shape[: channel.ndim]))


def noise(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).normal(size=shape))


def both_kinds(kind, *geometry):
    torch.manual_seed(0)
    yield Pool1d(kind, *geometry, channels=2).double(), noise(2, 2, 11)
    yield Pool2d(kind, *geometry, channels=2).double(), noise(2, 2, 6, 5)


def test_every_pooling_can_be_set():
    assert set(get_args(Pooling)) == set(POOLINGS)


@pytest.mark.slow
@pytest.mark.parametrize("kind", POOLINGS)
@given(window=st.integers(1, 4), stride=st.integers(1, 4), padding=st.integers(0, 2))
def test_pooling_matches_its_definition(kind, window, stride, padding):
    for layer, values in both_kinds(kind, window, stride, padding):
        np.testing.assert_allclose(
            layer.eval()(values).detach(), slow_pool(layer, values), atol=1e-5
        )


@pytest.mark.parametrize("kind", POOLINGS)
@pytest.mark.parametrize("geometry", [(None,), (3, 2, 1)])
def test_gradients_match_differences(kind, geometry):
    for layer, values in both_kinds(kind, *geometry):
        channels_last = values.movedim(1, -1).contiguous().movedim(-1, 1)
        for laid_out in (values, channels_last):
            assert torch.autograd.gradcheck(
                layer.eval(), laid_out.requires_grad_(), atol=1e-4, fast_mode=True
            )


@pytest.mark.parametrize("kind", POOLINGS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_constant_and_zero_windows_give_that_constant(kind, dtype):
    for constant, training in itertools.product([0, 0.1, -37.3], [True, False]):
        values = torch.full((2, 2, 6, 6), constant, dtype=dtype, requires_grad=True)
        pooled = Pool2d(kind, 3, channels=2).train(training)(values)
        pooled.sum().backward()
        expected = values[..., :2, :2] * (3 if kind == "wavelet" else 1)
        torch.testing.assert_close(pooled, expected, atol=2e-4, rtol=0.01)
        assert values.grad.isfinite().all()
        assert values.grad.abs().max() < 10


@pytest.mark.parametrize("kind", POOLINGS)
def test_bfloat16_stays_close(kind):
    layer, values = Pool2d(kind, channels=2).eval(), noise(2, 2, 8, 8).bfloat16()
    torch.testing.assert_close(layer(values).float(), layer(values.float()), atol=0.03, rtol=0.02)


def test_random_poolings_average_to_their_result_in_use():
    torch.manual_seed(0)
    values = torch.tensor([1.0, 2, 0, 5]).expand(4000, 2, 4)
    for kind in ("stochastic", "random-window"):
        layer = Pool1d(kind)
        draws = layer(values)
        assert len(draws.unique()) > 1
        assert draws.mean().item() == pytest.approx(layer.eval()(values).mean().item(), abs=0.07)


def test_an_outlier_does_not_break_hgt3():
    values = torch.zeros(1, 1, 100, 100)
    values[0, 0, 0, 0] = 7
    assert Pool2d("hgt3")(values)[0, 0, 0, 0] == pytest.approx(7)


class AllLayers(nn.Module):
    def __init__(self, pool, conv, gate):
        super().__init__()
        self.layers = nn.ModuleList(
            [*(pool(kind, 3, 2, 1, channels=2) for kind in POOLINGS), conv(2, 3), gate(2)]
        )

    def forward(self, values):
        return torch.cat([layer(values).flatten(1) for layer in self.layers], dim=1)


@pytest.mark.slow
@pytest.mark.parametrize("space", [(11,), (7, 8)])
def test_every_layer_survives_export(space):
    kinds = (
        getattr(networks, f"{name}{len(space)}d")
        for name in ("Pool", "ConstrainedConv", "AttentionGate")
    )
    network, values = AllLayers(*kinds).eval(), noise(5, 2, *space).float()
    values[0] = 0
    session = onnxruntime.InferenceSession(export(network, {"x": values}, ["y"]))
    np.testing.assert_allclose(
        session.run(None, {"x": values.numpy()})[0], network(values).detach(), atol=1e-4
    )


@pytest.mark.parametrize(("kind", "space"), [("1d", (20,)), ("2d", (9, 9))])
def test_the_constraint_holds_after_wild_steps_and_a_reload(kind, space):
    layer, reloaded = (getattr(networks, f"ConstrainedConv{kind}")(3, 7) for _ in range(2))
    values, optimiser = noise(4, 3, *space).float(), torch.optim.Adam(layer.parameters(), lr=0.5)
    for _ in range(5):
        layer(values).abs().mean().backward()
        optimiser.step()
    reloaded.load_state_dict(layer.state_dict())
    weights = reloaded.weight.flatten(2)
    assert (weights[..., weights.shape[-1] // 2] == -1).all()
    torch.testing.assert_close(weights.sum(-1), torch.zeros(7, 3), atol=1e-4, rtol=0)
    torch.testing.assert_close(reloaded(values + 3), layer(values), atol=1e-3, rtol=0)


def test_the_gate_follows_the_papers_formula():
    gate, values = networks.AttentionGate2d(2).double(), noise(1, 2, 9, 9)
    coarse = torch.sigmoid(gate.pool(values) + gate.pool(gate.conv(values)))
    torch.testing.assert_close(
        gate(values), nn.functional.interpolate(coarse, 9, mode="nearest-exact") * values
    )


def test_dropconnect_drops_weights_in_training_only():
    torch.manual_seed(0)
    layer = DropConnect(nn.Linear(50, 40, bias=False), 0.25)
    assert (layer(torch.eye(50)) == 0).float().mean() == pytest.approx(0.25, abs=0.04)
    torch.testing.assert_close(layer.eval()(torch.eye(50)), layer.layer.weight.T)
