"""Blank, dark and blurred pictures."""

from collections.abc import Iterator

import numpy as np

from sortal.core.audit.findings import Finding
from sortal.core.features.feature_set import FeatureSet


def find_poor_pictures(feature_set: FeatureSet) -> Iterator[Finding]:
    """Dark and blurred are judged against the rest: night scenes and cells are no faults."""
    usual_brightness, usual_sharpness = (
        float(np.median(feature_set.fact(name))) for name in ("brightness", "sharpness")
    )
    for name, info in zip(feature_set.dataset.names, feature_set.infos, strict=True):
        brightness, sharpness = info.facts["brightness"], info.facts["sharpness"]
        if info.facts["contrast"] < 1:
            yield Finding("blank", name, (), f"one flat tone, {brightness:.0f} of 255")
        elif brightness < min(25, usual_brightness / 4):
            detail = f"brightness {brightness:.0f} of 255, where {usual_brightness:.0f} is usual"
            yield Finding("dark", name, (), detail)
        elif sharpness < usual_sharpness / 2:
            yield Finding(
                "blurred", name, (), f"{sharpness / usual_sharpness:.0%} of the usual sharpness"
            )
