"""What is to be learnt from data: a label for each example, several, or a class for each pixel."""

from dataclasses import replace

from sortal.core.data.dataset import Dataset, Legend
from sortal.core.data.options import DataOptions
from sortal.core.errors import SortalError, some
from sortal.core.lazy import is_present, resolve

PIXEL_STEPS = {
    "read": "domains.maps.truths:as_pixels",
    "train": "domains.maps.training:train_pixels",
    "evaluate": "domains.maps.evaluating:evaluate_pixels",
    "predict": "domains.maps.answering:predict_pixels",
    "explain": "domains.maps.answering:explain_pixels",
    "send": "domains.maps.pixel_files:map_as_json",
}
"""The steps that differ where each pixel has a class."""


def for_task(dataset: Dataset, options: DataOptions, learnt: Legend = ()) -> Dataset:
    """The data as `options.task` asks, or as it shows. `learnt` is a pixel model's legend."""
    if options.task == "pixels" or (options.task is None and _shows_pixels(dataset, options)):
        if options.tile:
            raise SortalError("--tile is for whole labels. A pixel model makes its own windows.")
        mapped: Dataset = resolve(PIXEL_STEPS["read"])(dataset, options, learnt)
        return mapped
    if options.legend or options.outside or dataset.pixel_classes:
        flag = "--legend" if options.legend else "--outside"
        what = f"{dataset.title} ({dataset.layout})" if dataset.pixel_classes else flag
        raise SortalError(f"{what} is for a class per pixel, and the task is {options.task}.")
    if options.task == "label":
        for one in dataset.examples:
            if one.labels[1:]:
                raise SortalError(
                    f"--task label takes one label each, and {one.name} has {some(one.labels)}."
                )
    return replace(dataset, takes_several=True) if options.task == "labels" else dataset


def _shows_pixels(dataset: Dataset, options: DataOptions) -> bool:
    """Pictures that have classes of their own are learnt whole, even if they have masks."""
    if dataset.pixel_classes or options.legend or options.outside:
        return True
    has_masks = any(one.mask is not None for one in dataset.examples)
    has_outlines = any(r.kind == "outline" for one in dataset.drawings for r in one.regions)
    is_drawn = (has_masks or has_outlines) and not dataset.classes[1:]
    return is_drawn and is_present(PIXEL_STEPS["read"])
