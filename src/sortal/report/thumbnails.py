"""Showing an example on a page."""

import numpy as np
from markupsafe import Markup

from sortal.features.survey import Survey
from sortal.model.explanations import Explanation, encode
from sortal.report.charts import waveform
from sortal.report.page import data_address


class Thumbnails:
    """Gives an example's picture by row or name; with `shown` off, it gives nothing."""

    def __init__(self, survey: Survey, *, shown: bool) -> None:
        self.shown = shown
        self._looks = survey.looks
        cutting = survey.dataset.cutting  # A beat's further channels are derived from its leads.
        self._channels = min(3, len(cutting.leads)) if hasattr(cutting, "leads") else 3
        self._rows = {name: row for row, name in enumerate(survey.dataset.names)}

    def __call__(self, which: int | str) -> Markup:
        row = self._rows.get(which) if isinstance(which, str) else which
        if row is None or not self.shown:
            return Markup("")
        look = self._looks[row]
        if isinstance(look.preview, np.ndarray):
            return Markup('<span class="thumb">{}</span>').format(
                waveform(look.preview[: self._channels])
            )
        # The preview is squeezed to a square; the page gives it back its shape.
        return _framed(look.preview, look.facts["width"], look.facts["height"])

    def explained(self, explanation: Explanation) -> Markup:
        overlay = explanation.overlay(160)
        return _framed(encode(overlay), *overlay.size)


def _framed(jpeg: bytes, width: int, height: int) -> Markup:
    shares = (f"{100 * side / max(width, height):.0f}" for side in (width, height))
    frame = Markup('<span class="thumb"><img alt="" style="width:{}%;height:{}%" src="{}"></span>')
    return frame.format(*shares, data_address(jpeg))
