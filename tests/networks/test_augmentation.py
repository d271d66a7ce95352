import numpy as np
import pytest
import torch

from sortal.core.scoring.splits import Subset
from sortal.networks.recipe import Recipe
from sortal.networks.traces import CELL
from sortal.networks.training.batches import Tables, augment
from sortal.networks.training.patches import PatchTables

RANDOM = np.random.default_rng(0)
PICTURE = RANDOM.integers(0, 256, (1, 3, 4 * CELL, 4 * CELL), np.uint8)
CUES = RANDOM.integers(0, 256, (1, 1, 4, 4), np.uint8)
WHOLE = Tables(PICTURE, CUES)
PATCHES = PatchTables(PICTURE, CUES, np.zeros((1, 4, 4), bool), 4 * CELL, None)
VARIANTS = {
    "flip": lambda one: [one, one.flip(-1)],
    "quarter-turn": lambda one: [one.rot90(turns, (-2, -1)) for turns in range(4)],
    "recolour": lambda one: [one, one.flip(0), 255 - one, 255 - one.flip(0)],
}


def shown(tables, changes):
    """The pixels and the cues that a network is given for 200 copies of the picture."""
    given, rows = [], np.zeros(200, int)
    torch.manual_seed(0)
    tables.step(
        lambda *inputs: given.extend(inputs) or (None, None, None),
        Subset(rows, np.ones((200, 1), bool), rows),
        Recipe(augment=changes),
        torch.device("cpu"),
    )
    return given


def variant_numbers(found, original, changes):
    """Which variant each is. All must be one of them, and every variant must occur."""
    variants = [torch.from_numpy(original[0]).float()]
    for change in changes:
        variants = [new for one in variants for new in VARIANTS[change](one)]
    gaps = torch.stack([(found - one).abs().flatten(1).amax(1) for one in variants], dim=1)
    assert gaps.amin(1).max() < 0.01
    assert len(gaps.argmin(1).unique()) == len(variants)
    return gaps.argmin(1)


@pytest.mark.parametrize("tables", [WHOLE, PATCHES], ids=["whole", "patches"])
@pytest.mark.parametrize("changes", [(), *((one,) for one in VARIANTS), tuple(VARIANTS)], ids=str)
def test_a_change_is_exact_and_the_same_for_every_network(tables, changes):
    variant_numbers(shown(tables, changes)[0], PICTURE, changes)


def test_cues_turn_with_their_patch():
    changes = "flip", "quarter-turn"
    pixels, cues = shown(PATCHES, changes)
    assert torch.equal(
        variant_numbers(pixels, PICTURE, changes), variant_numbers(cues, CUES, changes)
    )


@pytest.mark.parametrize("tables", [WHOLE, PATCHES], ids=["whole", "patches"])
def test_contrast_changes_levels_and_moves_nothing(tables):
    pixels = shown(tables, ("contrast",))[0].flatten(1)
    assert pixels.std(1).max() > 1.4 * pixels.std(1).min()
    assert np.corrcoef(PICTURE.ravel(), pixels).min() > 0.9999


def test_a_signal_is_never_turned_or_recoloured():
    signals = torch.arange(600.0).view(20, 3, 10)
    assert torch.equal(augment(signals, [*VARIANTS, "rotate", "spin"]), signals)
