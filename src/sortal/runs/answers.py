"""Surveying a Dataset with a finished model as the extractor."""

import numpy as np
from scipy.special import softmax

from sortal.data.dataset import Dataset, Example
from sortal.data.masks import read_mask
from sortal.data.pictures import picture_content
from sortal.data.sources import digest
from sortal.errors import UnreadableError
from sortal.evaluation.pixels import PIXEL_METRICS, pixel_scores
from sortal.features.previews import describe
from sortal.features.signals import look_at_signal
from sortal.features.survey import Look, Survey, require_readable
from sortal.model.model import Model
from sortal.model.runtime import Feeds, Outputs
from sortal.model.signal_specs import SignalSpec
from sortal.model.specs import InputSpec, PictureSpec
from sortal.workers import parallel_map, progress

_OUTPUTS = ("embedding", "probabilities", "familiarity")
_MASK_SIDE = 1024


def survey_with_model(model: Model, dataset: Dataset) -> tuple[Survey, Outputs]:
    """The survey, and each readable example's probabilities, familiarity and pixel scores."""

    def visit(example: Example) -> tuple[Look, Outputs] | str:
        try:
            look, feeds = _inspect(model.card.input, example)
        except UnreadableError as error:
            return str(error)
        locates = example.mask is not None and "evidence" in model.outputs
        outputs = model.run(feeds, [*_OUTPUTS, *["evidence"] * locates])
        pixels = np.full(len(PIXEL_METRICS), np.nan)
        if locates and example.labels[0] in model.classes:
            chances = softmax(outputs.pop("evidence"), axis=0)[
                model.classes.index(example.labels[0])
            ]
            size = np.array([look.facts["height"], look.facts["width"]])
            height, width = np.ceil(size * min(1, _MASK_SIDE / size.max())).astype(int)
            if (mask := read_mask(example, (height, width))).any() and not mask.all():
                pixels[:] = pixel_scores(chances, mask)
        return look, outputs | {"pixels": pixels}

    visits = list(progress(parallel_map(visit, dataset.examples), "Predicting", len(dataset)))
    seen = {row: found for row, found in enumerate(visits) if not isinstance(found, str)}
    unreadable = [
        (dataset.examples[r], why) for r, why in enumerate(visits) if isinstance(why, str)
    ]
    tables = {
        name: np.array([outputs[name] for _, outputs in seen.values()])
        for name in (*_OUTPUTS, "pixels")
    }
    looks = [look for look, _ in seen.values()]
    survey = Survey(dataset.take(seen), looks, tables.pop("embedding"), slice(None), unreadable)
    return require_readable(survey), tables


def _inspect(spec: InputSpec, example: Example) -> tuple[Look, Feeds]:
    if isinstance(spec, SignalSpec):
        return look_at_signal(spec, example), spec.read(example)
    assert isinstance(spec, PictureSpec)
    content = picture_content(example)
    picture = spec.decode(content)
    return Look(digest(content), *describe(picture)), spec.feeds(picture)
