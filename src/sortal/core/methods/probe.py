"""The default for pictures: a frozen backbone and a linear head."""

import math
from dataclasses import dataclass

from sortal.core.data.dataset import Dataset
from sortal.core.features.dinov2 import PATCH, Precision
from sortal.core.features.extractor import Extractor
from sortal.core.features.picture_features import extract_picture_features, typical_side
from sortal.core.methods.backbones import frozen_extractor
from sortal.core.methods.base import Learner, Method, Workspace
from sortal.core.methods.head import fit_head
from sortal.core.methods.linear import LinearFit
from sortal.core.methods.spaces import Range, Space
from sortal.core.scoring.splits import Subset
from sortal.core.settings import setting

USUAL_SIZE = 168
_MOST_ENLARGEMENT = 4


@dataclass(frozen=True, kw_only=True)
class Probe(Method):
    """Frozen DINOv2-S features from four blocks, into ridge regression."""

    backbone: str = setting("dinov2", "or mobile, or any timm name; those need the torch extra")
    size: int | None = setting(
        None, f"pixels a side; by default {USUAL_SIZE}, or fewer for tiny pictures", least=28
    )
    precision: Precision | None = setting(None, "of dinov2; by default int8, but on a GPU")
    penalty: float | None = setting(None, "of the head; by default cross-validated", least=1e-4)
    depth_ratio: float | None = setting(
        None,
        "each block's weight over the one before; by default cross-validated",
        least=0.1,
        most=100,
    )

    def space(self) -> Space:
        return {**super().space(), "depth_ratio": Range(0.5, 16.0)}

    def prepare(self, dataset: Dataset, workspace: Workspace) -> "ProbeLearner":
        extractor = frozen_extractor(
            self.backbone, self.size, default_size(dataset), workspace, self.precision
        )
        return ProbeLearner(dataset, extractor, self)


def default_size(dataset: Dataset) -> int:
    """Enlarging a picture more than about fourfold costs time and gains next to nothing."""
    enlarged = min(_MOST_ENLARGEMENT * typical_side(dataset), USUAL_SIZE)
    return max(4, math.ceil(enlarged / PATCH)) * PATCH


class ProbeLearner(Learner):
    def __init__(self, dataset: Dataset, extractor: Extractor, method: Probe) -> None:
        self.feature_set, self.spec = extract_picture_features(dataset, extractor)
        self.backbone, self.licence = extractor.name, extractor.licence
        self._extractor, self._method = extractor, method

    def fit(self, subset: Subset) -> LinearFit:
        table, extractor = self.feature_set.features, self._extractor
        head = fit_head(
            table,
            subset,
            blocks=extractor.blocks,
            penalty=self._method.penalty,
            ratio=self._method.depth_ratio,
        )
        return LinearFit(
            head, table, extractor.embedding, lambda: extractor.graph, extractor.add_patch_features
        )


PROBE = Probe()
