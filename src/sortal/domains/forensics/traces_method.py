"""Telling edited pictures by their traces: trained on patches, and run on the whole picture."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sortal.core.data.dataset import Dataset
from sortal.core.errors import SortalError
from sortal.core.features.cache import Cache
from sortal.core.methods.base import Workspace
from sortal.core.methods.network_inputs import NetworkInputs, picture_inputs
from sortal.core.methods.neural import NetworkFit, NetworkLearner, NetworkMethod
from sortal.core.model.graph import Graph
from sortal.core.model.runtime import open_session, run_feeds
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting
from sortal.core.workers import parallel_map, progress

if TYPE_CHECKING:
    from sortal.domains.forensics.training_windows import TrainingWindows

_PATCH_WITH_MASKS, _PATCH_WITHOUT = 128, 256
_RESAMPLING = ("crop", "rotate", "spin")


@dataclass(frozen=True, kw_only=True)
class Traces(NetworkMethod):
    patch: int | None = setting(
        None, f"pixels a side; {_PATCH_WITH_MASKS} with masks, else {_PATCH_WITHOUT}", least=32
    )
    filters: int = setting(8, "of the constrained convolution", least=1)
    width: int = setting(64, "channels for each 8 × 8 cell", least=4)

    def inputs(self, dataset: Dataset, workspace: Workspace) -> NetworkInputs:
        from sortal.domains.forensics.trace_spec import TraceSpec

        if resampling := [change for change in self.augment if change in _RESAMPLING]:
            raise SortalError(
                f"traces cannot augment by {' or '.join(resampling)}: resampling destroys the JPEG "
                "grid and the noise that it reads. Use flip, quarter-turn, contrast or recolour."
            )
        return replace(
            picture_inputs(dataset, workspace, None, reader=TraceSpec), add_to=_add_inputs
        )

    def learner(self, inputs: NetworkInputs, workspace: Workspace) -> NetworkLearner:
        return TraceLearner(self, inputs, workspace)

    def network(self, learner: NetworkLearner, subset: Subset) -> Any:
        from sortal.domains.forensics.cues.trace_maps import CUES
        from sortal.networks.traces import TraceNetwork

        return TraceNetwork(subset.targets.shape[1], len(CUES), self.filters, self.width)


def _add_inputs(graph: Graph) -> dict[str, str]:
    given = {
        "inputs": graph.input("picture", np.uint8, ["height", "width", 3]),
        "side": graph.input("cues", np.uint8, ["rows", "columns", "cues"]),
    }
    return {
        name: graph.cast(
            graph("Unsqueeze", graph("Transpose", one, perm=[2, 0, 1]), [0]), np.float32
        )
        for name, one in given.items()
    }


class TraceLearner(NetworkLearner):
    def __init__(self, method: Traces, inputs: NetworkInputs, workspace: Workspace) -> None:
        from sortal.domains.forensics.training_windows import TrainingWindows

        super().__init__(method, inputs, workspace)
        spec: Any = inputs.spec
        self._patch, self._windows = method.patch, TrainingWindows(inputs.feature_set, spec)

    def fit(self, subset: Subset) -> NetworkFit:
        from sortal.networks.training.patches import PatchTables

        windows, background = self._windows, None
        is_marked = np.array([windows.masks[row].any() for row in subset.rows])
        if is_marked.any() and subset.target_type.exclusive:
            shares = (is_marked @ subset.targets.astype(float) + 0.5) / (
                subset.targets.sum(axis=0) + 1
            )
            background = int(shares.argmin())
        patch = self._patch or (_PATCH_WITHOUT if background is None else _PATCH_WITH_MASKS)
        self.tables = PatchTables(windows.pixels, windows.cues, windows.masks, patch, background)
        trained, held_out = self.train(subset)
        return TraceFit(windows, trained, self.tables, self.inputs, subset, held_out)


class TraceFit(NetworkFit):
    """Its scores are those of the shipped graph on whole pictures."""

    def __init__(self, windows: "TrainingWindows", *arguments: Any) -> None:
        self._windows = windows
        self._known: dict[int, dict[str, np.ndarray]] = {}
        super().__init__(*arguments)

    @cached_property
    def _serialized(self) -> bytes:
        graph = self.exported(("scores", "embedding", "evidence"), any_size=True)
        return graph.finish({"scores": [1, "classes"], "embedding": [1, "width"]})

    def outputs(self, rows: np.ndarray) -> list[np.ndarray]:
        names = ("scores", "embedding")
        if new := [row for row in rows.tolist() if row not in self._known]:
            session = open_session(self._serialized)
            with Cache("features") as cache:
                found = parallel_map(
                    lambda row: run_feeds(session, [self._windows.whole(row, cache)], names)[0], new
                )
                self._known.update(zip(new, progress(found, "Scoring", len(new)), strict=True))
        return [np.array([self._known[row][name] for row in rows.tolist()]) for name in names]

    def graph(self) -> tuple[Graph, bool]:
        return Graph(self._serialized), True


TRACES = Traces(
    epochs=30,
    batch=16,
    optimiser="adamw",
    rate=3e-3,
    weight_decay=0.05,
    schedule="cosine",
    # Other colours keep a few photos' scenes from being learnt by heart.
    augment=("flip", "quarter-turn", "recolour"),
    flip_symbols=True,  # A mirrored edit is still an edit, even if its class is called 1.
    keep="last",
    validation=0.15,
)
