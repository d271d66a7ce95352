"""The half-Gaussian layers against `unfold` references, and a training step against max pooling."""

import timeit
from dataclasses import replace

import torch
from torch.nn import functional

from benchmarks.measuring import print_table
from sortal.core.methods.small_cnns import POOLING_CNN
from sortal.networks import Pool2d
from sortal.networks.small_cnn import SmallCnn
from sortal.networks.training.devices import bfloat16_is_faster, reuse_freed_memory


def unfolded(kind, values):
    """The obvious way: windows by `unfold`, and gradients by autograd."""
    batch, channels, height, width = values.shape
    windows = functional.unfold(values, 2, stride=2).view(batch, channels, 4, -1)
    over = values.flatten(2)[..., None] if kind == "hgt3" else windows
    mean = over.mean(2, keepdim=True)
    variance = (over - mean).square().mean(2, keepdim=True) + 1e-12
    if kind == "hgt2":
        pooled = mean + 0.6122 * variance.sqrt()
    else:
        weights = torch.exp(-((windows - mean) ** 2) / (2 * variance)) * (windows >= mean)
        total = weights.sum(2)
        pooled = torch.where(
            total > 0, (weights * windows).sum(2) / (total + 1e-30), windows.amax(2)
        )
    return pooled.reshape(batch, channels, height // 2, width // 2)


def milliseconds(work):
    return 1000 * sorted(timeit.repeat(work, number=1, repeat=21))[10]


def layer_time(layer, layout):
    values = torch.randn(128, 32, 28, 28).relu().contiguous(memory_format=layout).requires_grad_()
    gradient = torch.ones_like(layer(values))
    return milliseconds(lambda: torch.autograd.grad(layer(values), values, gradient))


def step_time(pooling):
    pixels = 255 * torch.rand(128, 1, 28, 28).expand(-1, 3, -1, -1)
    pixels, labels = pixels.contiguous(memory_format=torch.channels_last), torch.arange(128) % 10
    network = SmallCnn(replace(POOLING_CNN, pooling=pooling), 10, pixels, None).train()
    network.to(memory_format=torch.channels_last)
    optimiser = torch.optim.SGD(network.parameters(), 0.01, 0.9)

    def step():
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16_is_faster(torch.device("cpu"))):
            loss = functional.cross_entropy(network(pixels, None)[0], labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()

    return milliseconds(step)


def rows():
    reuse_freed_memory()
    with_max = step_time("max")
    for kind in ("hgt1", "hgt2", "hgt3"):
        layouts = (torch.contiguous_format, torch.channels_last)
        reference = min(layer_time(lambda x, k=kind: unfolded(k, x), layout) for layout in layouts)
        ours, step = layer_time(Pool2d(kind), torch.channels_last), step_time(kind)
        times = (f"{time:.1f} ms" for time in (ours, reference))
        yield kind, *times, f"{reference / ours:.1f}x", f"{step:.0f} ms", f"{step / with_max:.2f}x"


if __name__ == "__main__":
    print_table(["layer", "time", "unfold", "speed-up", "step", "against max pooling"], rows())
