"""Surveying a Dataset with a finished model as the extractor."""

import numpy as np

from sortal.data.dataset import Dataset, Example
from sortal.data.pictures import picture_content
from sortal.data.sources import digest
from sortal.errors import UnreadableError
from sortal.features.previews import describe
from sortal.features.signals import look_at_signal
from sortal.features.survey import Look, Survey, require_readable
from sortal.model.model import Model
from sortal.model.runtime import Feeds, Outputs
from sortal.model.signal_specs import SignalSpec
from sortal.model.specs import InputSpec, PictureSpec
from sortal.workers import parallel_map, progress

_OUTPUTS = ("embedding", "probabilities", "familiarity")


def survey_with_model(model: Model, dataset: Dataset) -> tuple[Survey, np.ndarray, np.ndarray]:
    """The survey, with each readable example's probabilities and familiarity."""

    def visit(example: Example) -> tuple[Look, Outputs] | str:
        try:
            look, feeds = _inspect(model.card.input, example)
            return look, model.run(feeds, _OUTPUTS)
        except UnreadableError as error:
            return str(error)

    visits = list(progress(parallel_map(visit, dataset.examples), "Predicting", len(dataset)))
    seen = {row: found for row, found in enumerate(visits) if not isinstance(found, str)}
    unreadable = [
        (dataset.examples[r], why) for r, why in enumerate(visits) if isinstance(why, str)
    ]
    embeddings, probabilities, familiarity = (
        np.array([outputs[name] for _, outputs in seen.values()]) for name in _OUTPUTS
    )
    looks = [look for look, _ in seen.values()]
    survey = Survey(dataset.take(seen), looks, embeddings, slice(None), unreadable)
    return require_readable(survey), probabilities, familiarity


def _inspect(spec: InputSpec, example: Example) -> tuple[Look, Feeds]:
    if isinstance(spec, SignalSpec):
        return look_at_signal(spec, example), spec.read(example)
    assert isinstance(spec, PictureSpec)
    content = picture_content(example)
    picture = spec.decode(content)
    return Look(digest(content), *describe(picture)), spec.feeds(picture)
