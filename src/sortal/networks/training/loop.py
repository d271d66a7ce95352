"""The training loop that every network shares."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sortal.core.errors import SortalError
from sortal.core.scoring.calibration import calibrate
from sortal.core.scoring.splits import Subset
from sortal.core.workers import progress
from sortal.networks.recipe import Recipe
from sortal.networks.training.batches import Tables, in_fast_layout
from sortal.networks.training.checkpoints import Checkpoint, State
from sortal.networks.training.devices import bfloat16_is_faster, choose_device, reuse_freed_memory

_INFERENCE_VALUES = 2_000_000
_STEPS_TO_TIME = 5


@dataclass(frozen=True)
class Trained:
    network: nn.Module
    history: list[dict[str, float]]
    kept_epoch: int
    warning: str | None


@dataclass(frozen=True)
class Training:
    recipe: Recipe

    tables: Tables
    train: Subset
    validation: Subset
    check_time: Callable[[float], None]
    """Is told the seconds that are still needed, and may raise."""

    def run(self, build: Callable[[], nn.Module], checkpoint: Checkpoint | None) -> Trained:
        device = choose_device(self.recipe.device)
        reuse_freed_memory()
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng([device] if device.type == "cuda" else []))
            torch.manual_seed(self.train.seed)
            network = build().to(device)
            for module in network.modules():
                if isinstance(module, nn.Conv2d):
                    module.weight.data = module.weight.data.contiguous(
                        memory_format=torch.channels_last
                    )
            state = State(network, _optimiser(network, self.recipe))
            events = None
            if checkpoint is not None:
                from tensorboardX import SummaryWriter

                checkpoint.restore(state, self.recipe.epochs)
                folder = checkpoint.path.with_name("tensorboard")
                events = SummaryWriter(str(folder), purge_step=len(state.history) + 1)
                stack.callback(events.close)

            warning = None
            try:
                for epoch in self._epochs(state, device):
                    if checkpoint is not None and events is not None:
                        checkpoint.save(state, finished=self._is_over(state))
                        for name, value in state.history[-1].items():
                            events.add_scalar(name, value, epoch)
            except FloatingPointError as error:
                cause = f"Training stopped in epoch {len(state.history) + 1}: {error}."
                remedy = f"Lower the rate, for instance with --set rate={self.recipe.rate / 10:g}."
                if not state.best:
                    raise SortalError(f"{cause} {remedy}") from error
                warning = f"{cause} The model is that of epoch {state.best_epoch}. {remedy}"
        network.load_state_dict(state.best, strict=False)
        return Trained(network.eval(), state.history, state.best_epoch, warning)

    def _is_over(self, state: State) -> bool:
        done, patience = len(state.history), self.recipe.patience
        return bool(
            done >= self.recipe.epochs or (patience and done - state.best_epoch >= patience)
        )

    def _epochs(self, state: State, device: torch.device) -> Iterator[int]:
        """Train, pausing after each epoch with its number."""
        recipe, train = self.recipe, self.train
        per_epoch = math.ceil(len(train.rows) / recipe.batch)
        total, first = recipe.epochs * per_epoch, len(state.history) * per_epoch
        half = bfloat16_is_faster(device) if recipe.bfloat16 is None else recipe.bfloat16
        half = half and self.tables.inputs is not None  # A dense head alone is too small to gain.
        loss_of = _loss_function(train, recipe, device)
        started = time.monotonic()
        for step in progress(range(first, total), "Training", total - first):
            if step - first >= _STEPS_TO_TIME:
                self.check_time((time.monotonic() - started) * (total - step) / (step - first))
            epoch, place = divmod(step, per_epoch)
            if place == 0:
                if self._is_over(state):
                    return
                # Each epoch has a seed of its own, so a resumed run needs no stored generator.
                random = np.random.default_rng([train.seed, epoch])
                torch.manual_seed(int(random.integers(2**62)))
                # Even batches leave no last one too small to learn from.
                batches = np.array_split(random.permutation(len(train.rows)), per_epoch)
                sums = torch.zeros(2, device=device)
                state.network.train()

            batch = train.take(np.sort(batches[place]))
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                scores, other_loss = self.tables.step(state.network, batch, recipe, device)
            targets = torch.from_numpy(batch.targets).to(device)
            loss = loss_of(scores.float(), targets)
            if not torch.isfinite(loss):
                raise FloatingPointError("the loss is no longer a finite number")
            for group in state.optimiser.param_groups:
                group["lr"] = recipe.rate * group["speed"] * _schedule(recipe.schedule, step, total)
            state.optimiser.zero_grad()
            (loss + other_loss).backward()
            state.optimiser.step()
            sums += len(scores) * torch.stack([loss.detach(), self._accuracy(scores, targets)])

            if place == per_epoch - 1:
                self._close_epoch(state, sums / len(train.rows), loss_of, half)
                yield epoch + 1

    def _close_epoch(self, state: State, means: Tensor, loss_of: Any, half: bool) -> None:
        found = infer(state.network, self.tables, self.validation.rows, half=half)[0]
        scores, targets = (
            torch.from_numpy(x).to(means.device) for x in (found, self.validation.targets)
        )
        loss = float(loss_of(scores, targets))
        if not math.isfinite(loss):
            raise FloatingPointError("the validation loss is no longer a finite number")
        # Calibration undoes overconfidence later, so that must not count against an epoch.
        calibrated = calibrate(found, self.validation.targets, self.train.target_type)
        is_best = all(calibrated.loss < earlier["calibrated_loss"] for earlier in state.history)
        state.history.append(
            {
                "train_loss": float(means[0]),
                "train_accuracy": float(means[1]),
                "validation_loss": loss,
                "calibrated_loss": calibrated.loss,
                "validation_accuracy": float(self._accuracy(scores, targets)),
            }
        )
        if is_best or (self.recipe.keep == "last" and not self.recipe.patience):
            state.best = {
                name: one.detach().clone() for name, one in state.changing_weights().items()
            }
            state.best_epoch = len(state.history)

    def _accuracy(self, scores: Tensor, targets: Tensor) -> Tensor:
        is_right: Tensor = self.train.target_type.is_right(scores, targets)
        return is_right.float().mean()


@torch.no_grad()
def infer(
    network: nn.Module, tables: Tables, rows: np.ndarray, *, half: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and embeddings."""
    device = next(network.eval().parameters()).device
    values = 4096 if tables.inputs is None else math.prod(tables.inputs.shape[1:])
    step = int(np.clip(_INFERENCE_VALUES // values, 1, 256))
    results = []
    for start in range(0, len(rows), step):
        inputs, side = tables.batch(rows[start : start + step], device)
        with torch.autocast(device.type, torch.bfloat16, enabled=half):
            results.append(
                [one.float().cpu().numpy() for one in network(in_fast_layout(inputs), side)[:2]]
            )
    scores, embeddings = map(np.concatenate, zip(*results, strict=True))
    return scores, embeddings


def _optimiser(network: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    # Biases and norms are not decayed; a head on a pretrained backbone may learn faster than it.
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            speed = getattr(recipe, "head_speed", 1) if name.startswith("head.") else 1
            groups.setdefault((speed, recipe.weight_decay * (parameter.dim() > 1)), []).append(
                parameter
            )
    listed = [{"params": all_, "speed": s, "weight_decay": d} for (s, d), all_ in groups.items()]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(listed, recipe.rate, recipe.momentum)
    if recipe.optimiser == "rmsprop":
        return torch.optim.RMSprop(listed, recipe.rate, alpha=0.9)
    adam = torch.optim.AdamW if recipe.optimiser == "adamw" else torch.optim.Adam
    return adam(listed, recipe.rate, (recipe.momentum, 0.999), fused=True)


def _schedule(name: str, step: int, total: int) -> float:
    done = (step + 0.5) / total
    if name == "cosine":  # After a warm-up over the first tenth.
        return min(10 * done, 1) * (1 + math.cos(math.pi * done)) / 2
    return 0.1 ** int(3 * done) if name == "step" else 1


def _loss_function(
    subset: Subset, recipe: Recipe, device: torch.device
) -> Callable[[Tensor, Tensor], Tensor]:
    shares = torch.from_numpy(subset.targets.mean(axis=0, dtype=np.float32)).to(device)
    rarity = (
        1 / shares.clamp(min=1 / len(subset.rows)) if recipe.class_weights == "balanced" else None
    )

    def loss_of(scores: Tensor, targets: Tensor) -> Tensor:
        wanted = subset.target_type.smoothed(targets.float(), recipe.label_smoothing)
        loss: Tensor = subset.target_type.loss(scores, wanted, rarity)
        return loss

    return loss_of
