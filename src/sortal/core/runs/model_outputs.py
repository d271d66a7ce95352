"""A Dataset's features, with a finished model as the extractor."""

import numpy as np
from scipy.special import softmax

from sortal.core.data.bands import require_own_bands
from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.masks import read_mask
from sortal.core.data.pictures import picture_content
from sortal.core.data.sources import digest
from sortal.core.errors import UnreadableError
from sortal.core.features.feature_set import ExampleInfo, FeatureSet, require_readable
from sortal.core.features.previews import describe
from sortal.core.features.signal_features import signal_info
from sortal.core.model.model import Model
from sortal.core.model.runtime import Feeds, Outputs
from sortal.core.model.signal_specs import SignalSpec
from sortal.core.model.specs import InputSpec, PictureSpec
from sortal.core.scoring.pixels import PIXEL_METRICS, pixel_scores
from sortal.core.workers import parallel_map, progress

_OUTPUTS = ("embedding", "probabilities", "familiarity")
_MASK_SIDE = 1024


def extract_with_model(model: Model, dataset: Dataset) -> tuple[FeatureSet, Outputs]:
    """The features, and each readable example's probabilities, familiarity and pixel scores."""
    require_own_bands(dataset.bands, getattr(model.card.input, "bands", ()))

    def visit(example: Example) -> tuple[ExampleInfo, Outputs] | str:
        try:
            info, feeds = _inspect(model.card.input, example)
        except UnreadableError as error:
            return str(error)
        locates = example.mask is not None and "evidence" in model.outputs
        outputs = model.run(feeds, [*_OUTPUTS, "evidence"] if locates else _OUTPUTS)
        pixels = np.full(len(PIXEL_METRICS), np.nan)
        if locates and example.labels[0] in model.classes:
            chances = softmax(outputs.pop("evidence"), axis=0)[
                model.classes.index(example.labels[0])
            ]
            size = np.array([info.facts["height"], info.facts["width"]])
            height, width = np.ceil(size * min(1, _MASK_SIDE / size.max())).astype(int)
            if (mask := read_mask(example, (height, width))).any() and not mask.all():
                pixels[:] = pixel_scores(chances, mask)
        return info, outputs | {"pixels": pixels}

    visits = list(progress(parallel_map(visit, dataset.examples), "Predicting", len(dataset)))
    seen = {row: found for row, found in enumerate(visits) if not isinstance(found, str)}
    unreadable = [
        (dataset.examples[r], why) for r, why in enumerate(visits) if isinstance(why, str)
    ]
    tables = {
        name: np.array([outputs[name] for _, outputs in seen.values()])
        for name in (*_OUTPUTS, "pixels")
    }
    infos = [info for info, _ in seen.values()]
    feature_set = FeatureSet(
        dataset.take(seen), infos, tables.pop("embedding"), slice(None), unreadable
    )
    return require_readable(feature_set), tables


def _inspect(spec: InputSpec, example: Example) -> tuple[ExampleInfo, Feeds]:
    if isinstance(spec, SignalSpec):
        return signal_info(spec, example), spec.read(example)
    assert isinstance(spec, PictureSpec)
    content = picture_content(example)
    picture = spec.decode(content)
    return ExampleInfo(digest(content), *describe(picture)), spec.feeds(picture)
