"""What every method that trains a network shares: its learner and its fit."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.errors import needing_extra
from sortal.core.features.feature_set import unit_rows
from sortal.core.methods.base import Fit, Learner, Method, Workspace
from sortal.core.methods.network_inputs import NetworkInputs
from sortal.core.methods.spaces import Range, Space
from sortal.core.model.graph import Graph
from sortal.core.scoring.splits import Subset, sample_rows
from sortal.networks.recipe import Recipe

if TYPE_CHECKING:
    from sortal.networks.training.batches import Tables
    from sortal.networks.training.loop import Trained


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(Recipe, Method):
    def space(self) -> Space:
        return {"rate": Range(self.rate / 10, self.rate * 10 or 1), "weight_decay": [0, 1e-4, 1e-2]}

    @abstractmethod
    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs: ...

    @abstractmethod
    def network(self, learner: "NetworkLearner", subset: Subset) -> Any:
        """A torch module as `networks.parts` describes, for these training rows."""

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "NetworkLearner":
        with needing_extra("torch", "This method"):
            from sortal.networks.training.devices import choose_device

        choose_device(self.device)
        return self.suited_to(dataset).learner(self.inputs(dataset, workspace), workspace)

    def suited_to(self, dataset: Dataset) -> Self:
        """A mirrored 'b' or 'left turn' is another class."""
        if self.flip_symbols or not any(map(_is_handed, dataset.classes)):
            return self
        turning = ("flip", "spin", "quarter-turn")
        return replace(self, augment=tuple(c for c in self.augment if c not in turning))

    def learner(self, inputs: NetworkInputs, workspace: Workspace) -> "NetworkLearner":
        return NetworkLearner(self, inputs, workspace)


def _is_handed(name: str) -> bool:
    words = {word.lower() for word in _WORD.findall(name)}
    return len(name) == 1 or name.isdecimal() or not words.isdisjoint({"left", "right"})


class NetworkLearner(Learner):
    costly = True

    def __init__(self, method: NetworkMethod, inputs: NetworkInputs, workspace: Workspace) -> None:
        from sortal.networks.training.batches import Tables

        self.method, self.inputs, self.workspace = method, inputs, workspace
        self.feature_set, self.spec = inputs.feature_set, inputs.spec
        self.backbone, self.licence = inputs.backbone, inputs.licence
        self.tables = Tables(inputs.table, inputs.side)

    def sample(self, subset: Subset) -> Any:
        """A batch of training rows, from which a network takes its shapes and scales."""
        most = 256 if self.inputs.table is not None else 2048
        return self.tables.batch(subset.rows[sample_rows(len(subset.rows), most)])

    def fit(self, subset: Subset) -> "NetworkFit":
        trained, held_out = self.train(subset)
        return NetworkFit(trained, self.tables, self.inputs, subset, held_out)

    def train(self, subset: Subset) -> tuple["Trained", np.ndarray]:
        """The network, and the positions of the rows that it did not learn from."""
        from sortal.networks.training.checkpoints import Checkpoint
        from sortal.networks.training.loop import Training

        held_out = _validation_rows(subset, self.method.validation)
        rest = np.setdiff1d(np.arange(len(subset.rows)), held_out)
        train = subset.take(rest if len(rest) else held_out)
        checkpoint = None
        if self.workspace.scratch is not None:
            data = self.feature_set.fingerprint(range(len(self.feature_set.infos)))
            path = self.workspace.scratch / "checkpoint.safetensors"
            checkpoint = Checkpoint(path, data, self._settings_fingerprint(train))
        training = Training(
            self.method, self.tables, train, subset.take(held_out), self.workspace.check_time
        )
        return training.run(lambda: self.method.network(self, train), checkpoint), held_out

    def _settings_fingerprint(self, train: Subset) -> str:
        # At a constant rate, a longer run begins as a shorter one does, and can go on from it.
        method = (
            replace(self.method, epochs=1) if self.method.schedule == "constant" else self.method
        )
        order = b"".join(self.feature_set.infos[row].digest for row in train.rows)
        facts = repr(
            (method.identity(), self.spec, train.seed, self.feature_set.resume_key)
        ).encode()
        return hashlib.sha256(facts + order).hexdigest()


def _validation_rows(subset: Subset, share: float) -> np.ndarray:
    """Positions of whole groups. A class in a single group stays in training."""
    if subset.learnable().mean() < 0.5:
        subset = replace(subset, groups=np.arange(len(subset.rows)))
    folds, learnable = subset.folds(round(1 / share)), subset.learnable()
    if not learnable.any():
        return np.arange(len(subset.rows))
    sizes = np.bincount(folds[learnable]).astype(float)
    sizes[sizes == 0] = np.inf
    return np.flatnonzero((folds == abs(sizes - share * len(folds)).argmin()) & learnable)


class NetworkFit(Fit):
    def __init__(
        self,
        trained: "Trained",
        tables: "Tables",
        inputs: NetworkInputs,
        subset: Subset,
        held_out: np.ndarray,
    ) -> None:
        self.network, self._tables, self._inputs = trained.network, tables, inputs
        self._latest: tuple[np.ndarray, Sequence[np.ndarray]] = np.empty(0), ()
        self._check_rows = subset.rows[sample_rows(len(subset.rows), 7)]
        self.held_out, self.held_out_scores = held_out, self.scores(subset.rows[held_out])
        self.choices = {"epoch": trained.kept_epoch}
        self.history = trained.history
        self.notes = (trained.warning,) if trained.warning else ()

    def outputs(self, rows: np.ndarray) -> Sequence[np.ndarray]:
        from sortal.networks.training.loop import infer

        if not np.array_equal(self._latest[0], rows):  # Scores and embeddings are asked in turn.
            self._latest = rows, infer(self.network, self._tables, rows)
        return self._latest[1]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.outputs(rows)[0]

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return unit_rows(self.outputs(rows)[1])

    def graph(self) -> tuple[Graph, bool]:
        return self.exported(("scores", "embedding")), False

    def exported(self, names: Sequence[str], *, any_size: bool = False) -> Graph:
        """The network behind the model's inputs, with these names for its outputs."""
        from sortal.networks.training.export import export

        inputs, side = self._tables.batch(self._check_rows)
        examples, own_names = {"inputs": inputs, "side": side}, [f"own_{name}" for name in names]
        network = export(self.network, examples, own_names, any_size=any_size)
        graph = Graph()
        outputs = graph.include(network, self._inputs.add_to(graph))
        for value, name in zip(outputs, names, strict=True):
            graph("Identity", value, name=name)
        return graph
