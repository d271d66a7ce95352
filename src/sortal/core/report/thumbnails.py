"""Showing an example on a page."""

import numpy as np
from markupsafe import Markup

from sortal.core.data.recordings.clips import is_sound
from sortal.core.features.feature_set import FeatureSet
from sortal.core.model.explanations import Explanation, encode
from sortal.core.model.sound_pictures import coloured_sound
from sortal.core.report.charts import waveform
from sortal.core.report.page import data_address


class Thumbnails:
    """Gives an example's picture by row or name; with `shown` off, it gives nothing."""

    def __init__(self, feature_set: FeatureSet, *, shown: bool) -> None:
        self.shown = shown
        self._infos = feature_set.infos
        self._is_sound = is_sound(feature_set.dataset.cutting)
        self._rows = {name: row for row, name in enumerate(feature_set.dataset.names)}

    def __call__(self, which: int | str) -> Markup:
        row = self._rows.get(which) if isinstance(which, str) else which
        if row is None or not self.shown:
            return Markup("")
        info = self._infos[row]
        if self._is_sound:
            return _framed(encode(coloured_sound(info.preview)), 3, 2)
        if isinstance(info.preview, np.ndarray):
            return Markup('<span class="thumb">{}</span>').format(waveform(info.preview[:3]))
        # The preview is squeezed to a square; the page gives it back its shape.
        return _framed(info.preview, info.facts["width"], info.facts["height"])

    def explained(self, explanation: Explanation) -> Markup:
        overlay = explanation.overlay(160)
        return _framed(encode(overlay), *overlay.size)


def _framed(jpeg: bytes, width: int, height: int) -> Markup:
    shares = (f"{100 * side / max(width, height):.0f}" for side in (width, height))
    frame = Markup('<span class="thumb"><img alt="" style="width:{}%;height:{}%" src="{}"></span>')
    return frame.format(*shares, data_address(jpeg))
