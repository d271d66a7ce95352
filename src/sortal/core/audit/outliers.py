"""Examples that are unlike all the others."""

from collections.abc import Iterator

import numpy as np

from sortal.core.audit.findings import Finding
from sortal.core.features.familiarity import held_out_familiarity
from sortal.core.features.feature_set import FeatureSet

_LEAST_EXAMPLES = 20


def find_outliers(feature_set: FeatureSet, groups: np.ndarray) -> Iterator[Finding]:
    if len(groups) < _LEAST_EXAMPLES:
        return
    likeness = held_out_familiarity(feature_set.embeddings, groups)
    low, usual, high = np.quantile(likeness, [0.25, 0.5, 0.75])
    # Tukey's fence, and a clear gap as well: in a uniform set the fence is very close.
    fence = min(low - 2.5 * (high - low), usual - 0.2)
    for row in np.argsort(likeness, kind="stable")[: max(5, len(groups) // 50)]:
        if likeness[row] < fence:
            detail = f"likeness to the rest {likeness[row]:.2f}, where {usual:.2f} is usual"
            yield Finding("outlier", feature_set.dataset.names[row], (), detail)
