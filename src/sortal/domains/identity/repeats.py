"""Pictures that are there twice, in another form, and so would match themselves."""

import numpy as np
from scipy.spatial.distance import cdist

from sortal.core.audit.copies import find_copies
from sortal.core.data.dataset import Dataset
from sortal.core.features.feature_set import FeatureSet
from sortal.domains.identity.templates import Template

_SHARE_OF_USUAL = 0.6
_USUAL_DISTANCE = 0.1
"""Between two pictures of one sitting, as a share of their features' length."""


def copy_groups(templates: list[Template], embedding: slice) -> np.ndarray:
    """The audit's groups, which an experiment keeps on one side."""
    dataset = Dataset([one.example for one in templates], "", "")
    infos = [one.info for one in templates if one.info]
    features = np.array([one.features for one in templates])
    return find_copies(FeatureSet(dataset, infos, features, embedding)).groups


def saved_again(probes: np.ndarray, enrolled: np.ndarray) -> np.ndarray:
    """Marks one person's probes that are much nearer to a template than those are to each other.

    A gallery holds no pictures, so only the features can tell.
    """

    def distances(rows: np.ndarray) -> np.ndarray:
        return np.asarray(cdist(rows, enrolled) / np.linalg.norm(enrolled.astype(float), axis=1))

    usual = _USUAL_DISTANCE
    if len(enrolled) > 1:
        usual = min(np.median(np.sort(distances(enrolled), axis=1)[:, 1]), 2 * usual)
    return np.asarray(distances(probes).min(axis=1) < _SHARE_OF_USUAL * usual)
