"""The whole state of training in one safetensors file, so that a killed run resumes exactly."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from sortal.core.errors import SortalError
from sortal.core.files import Kind, replacing, require_replaceable, starts_like
from sortal.core.workers import log

_CHECKPOINT = Kind("a checkpoint", starts_like(rb'(?s).{8}\{"__metadata__":\{"sortal":'))


@dataclass
class State:
    network: nn.Module
    optimiser: torch.optim.Optimizer
    history: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The weights of the epoch that is kept."""
    best_epoch: int = 0

    def changing_weights(self) -> dict[str, Tensor]:
        frozen = {name for name, one in self.network.named_parameters() if not one.requires_grad}
        return {name: one for name, one in self.network.state_dict().items() if name not in frozen}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    data: str
    settings: str
    """Fingerprints: a run resumes only where both are its own."""

    def save(self, state: State, *, finished: bool) -> None:
        tensors = {f"last/{name}": one for name, one in state.changing_weights().items()}
        if state.best_epoch != len(state.history):
            tensors |= {f"best/{name}": one for name, one in state.best.items()}
        for index, moments in state.optimiser.state_dict()["state"].items():
            tensors |= {f"{index}/{name}": one for name, one in moments.items() if one is not None}
        facts = {"data": self.data, "settings": self.settings, "finished": finished}
        facts |= {"history": state.history, "best_epoch": state.best_epoch}
        with replacing(self.path, _CHECKPOINT) as draft:
            try:
                packed = {name: one.detach().cpu().contiguous() for name, one in tensors.items()}
                save_file(packed, draft, {"sortal": json.dumps(facts)})
            except SafetensorError as error:
                raise OSError(str(error)) from error

    def restore(self, state: State, epochs: int) -> None:
        """Continue this run if the file is of it; refuse if it is of an unfinished other."""
        require_replaceable(self.path, _CHECKPOINT)
        try:
            with safe_open(self.path, "pt") as stored:
                facts = json.loads(stored.metadata()["sortal"])
                if facts["data"] != self.data and not facts["finished"]:
                    raise SortalError(
                        f"The data has changed since the unfinished run in {self.path.parent}. "
                        f"Restore the data to resume it, or delete {self.path.name} to start anew."
                    )
                is_ours = (facts["data"], facts["settings"]) == (self.data, self.settings)
                if not is_ours or len(facts["history"]) > epochs:
                    return
                sections: dict[str, dict[str, Any]] = {}
                for key in stored.keys():  # noqa: SIM118 - it is not a dict.
                    section, name = key.split("/", 1)
                    sections.setdefault(section, {})[name] = stored.get_tensor(key).clone()
        except (OSError, SafetensorError, KeyError, TypeError, ValueError):
            return  # There is none, or it is damaged.
        last = sections.pop("last")
        state.network.load_state_dict(last, strict=False)
        state.best, state.best_epoch = sections.pop("best", last), facts["best_epoch"]
        state.history = facts["history"]
        moments = {int(index): values for index, values in sections.items()}
        state.optimiser.load_state_dict(state.optimiser.state_dict() | {"state": moments})
        for parameter, own in state.optimiser.state.items():
            # Fused optimisers take moments to lie in memory as their weights do.
            own |= {k: torch.empty_like(parameter).copy_(v) for k, v in own.items() if v.dim()}
        log.info("Resuming after epoch %d.", len(state.history))
