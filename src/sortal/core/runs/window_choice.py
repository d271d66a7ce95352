"""Choosing the length of a recording's windows, by cross-validation in the training rows."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from sortal.core.audit.copies import number_keys
from sortal.core.data.dataset import Dataset
from sortal.core.data.options import DataOptions
from sortal.core.data.recordings.cutting import cut_held
from sortal.core.data.recordings.holding import hold
from sortal.core.data.recordings.lengths import window_lengths
from sortal.core.data.sources import Signal
from sortal.core.features.signal_features import extract_signal_features
from sortal.core.methods.head import fit_head
from sortal.core.scoring.splits import Subset, join_groups, sample_rows
from sortal.core.workers import blas_threads

_FEATURES, _MOST_WINDOWS, _MOST_VALUES = 840, 1000, 20_000_000
_LEAST_GAIN = 0.01


_LEAST_PIECES, _CERTAINTY = 10, 0.95

_Piece = tuple[str, int]
"""A recording, or one of a few parts of it in time. All lengths of window share these."""
_Trial = dict[_Piece, float]
"""The accuracy of held-out answers."""


def cut_by_best_window(dataset: Dataset, options: DataOptions) -> Dataset:
    held = hold(dataset, options)
    usual, lengths = window_lengths(held)
    durations = {one.columns["file"]: recording.held[-1].stop for one, recording in held.recordings}
    trials = {}
    for length in lengths if len(lengths) > 1 else ():
        if trial := _try(cut_held(held, held.windowing(length)), options, durations):
            trials[length] = trial
    pieces = [one for one in trials.get(usual, ()) if all(one in own for own in trials.values())]
    if len(trials) < 2 or len(pieces) < _LEAST_PIECES / 2:
        best, how = usual, "as there is too little to compare lengths on"
    else:
        table = {length: np.array([own[one] for one in pieces]) for length, own in trials.items()}
        # The choice must hold whichever fifth is left out, so that it hinges on none of the rows.
        fifths = np.arange(len(pieces)) % 5
        picks = [_pick({k: v[fifths != at] for k, v in table.items()}, usual) for at in range(5)]
        best = min(max(usual, min(picks)), max(picks))
        scores = ", ".join(f"{length:g}: {own.mean():.0%}" for length, own in table.items())
        how = "the usual length, which no other clearly beat" if best == usual else "chosen"
        how += f" in a quick cross-validation of the training data ({scores})"
    cut = cut_held(held, windowing := held.windowing(best))
    note = f"The window is {windowing.in_words}, {how}. --window sets another."
    return replace(cut, notes=(*cut.notes, note))


def _pick(scores: dict[float, np.ndarray], usual: float) -> float:
    """From the usual length outwards, each must clearly beat the best so far."""
    best = usual
    for length in sorted(scores, key=lambda length: abs(np.log(length / usual))):
        gains = scores[length] - scores[best]
        doubt = stdtrit(len(gains) - 1, _CERTAINTY) * gains.std(ddof=1) / len(gains) ** 0.5
        best = length if gains.mean() > max(_LEAST_GAIN, doubt) else best
    return best


def _try(dataset: Dataset, options: DataOptions, durations: dict[str, float]) -> _Trial | None:
    scored = dataset.scored_part if options.split == "auto" else ""
    examples = [
        one
        for one in dataset.examples
        if one.labels and isinstance(one.source, Signal) and not (scored and one.part == scored)
    ]
    sizes = [one.source.samples.size for one in examples[:1] if isinstance(one.source, Signal)]
    most = min(_MOST_WINDOWS, max(200, _MOST_VALUES // max(sizes, default=1)))
    sample = replace(dataset, examples=examples).take(
        sample_rows(len(examples), most, options.seed)
    )
    if len(sample.classes) < 2 or len(sample) < 10 * options.folds:
        return None
    ties = [
        number_keys(one.columns.get(name) or None for one in sample.examples)
        for name in (*sample.group_columns, *options.groups)
    ]
    subset = Subset.of(sample, sample.classes, join_groups(*ties), options.seed)
    extracted = extract_signal_features(sample, _FEATURES, options.seed)
    with blas_threads():
        scores = fit_head(extracted.feature_set.features, subset, blocks=extracted.blocks).held_out
    right = subset.targets[np.arange(len(sample)), scores.argmax(axis=1)]
    parts = -(-_LEAST_PIECES // len({one.columns["file"] for one in sample.examples}))
    found = defaultdict(list)
    for one, is_right in zip(sample.examples, right, strict=True):
        file = one.columns["file"]
        found[file, int(parts * (one.place.time or 0) / durations[file])].append(is_right)
    return {piece: float(np.mean(own)) for piece, own in found.items()}
