"""A weighted sum of fits, grown as far as held-out scores bear out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sortal.core.methods.base import Fit
from sortal.core.model.graph import Graph
from sortal.core.scoring.calibration import Calibration, calibrate
from sortal.core.scoring.splits import Subset


class Blend(Fit):
    """Familiarity is the first part's, and evidence that of the last part that has any."""

    def __init__(self, parts: Sequence[tuple[Fit, float]], choices: dict[str, Any]) -> None:
        """Every part must have held out the rows that the last one did."""
        self.parts, self.choices, self.held_out = parts, choices, parts[-1][0].held_out
        self.held_out_scores = np.sum([w * _scores_at(fit, self.held_out) for fit, w in parts], 0)

    def held_out_errors(self, subset: Subset) -> int:
        return int(self.held_out_wrong(subset).sum())

    def held_out_wrong(self, subset: Subset) -> np.ndarray:
        chances = _calibrated(self, self.held_out, subset).probabilities(self.held_out_scores)
        chosen = subset.target_type.decide(chances)[0]
        return np.asarray((chosen != subset.targets[self.held_out]).any(axis=1))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.sum([w * fit.scores(rows) for fit, w in self.parts if w], axis=0))

    def embeddings(self, rows: np.ndarray) -> np.ndarray:
        return self.parts[0][0].embeddings(rows)

    def graph(self) -> tuple[Graph, bool]:
        graph, terms, embeddings, maps = Graph(), [], [], []
        for fit, weight in self.parts:
            own, has_evidence = fit.graph()
            names = ["scores", "embedding", "evidence"] if has_evidence else ["scores", "embedding"]
            scores, embedding, *evidence = graph.include(
                own.finish(dict.fromkeys(names)), share=True
            )
            terms.append(graph("Mul", scores, weight))
            embeddings.append(embedding)
            maps += evidence
        graph("Sum", *terms, name="scores")
        graph("Identity", embeddings[0], name="embedding")
        if maps:
            graph("Identity", maps[-1], name="evidence")
        return graph, bool(maps)


def blend(
    base: Blend,
    rivals: Mapping[str, Fit],
    subset: Subset,
    shares: Sequence[float] = (0.5, 0.75, 1.0),
) -> Blend:
    """`base` with the rival and share that lower its held-out loss most, if any does."""
    best, most_gain = base, 0.0
    for name, rival in rivals.items():
        own = _calibrated(base, rival.held_out, subset)
        scale = _calibrated(rival, rival.held_out, subset).scale / own.scale
        for share in shares:
            parts = [*((fit, (1 - share) * w) for fit, w in base.parts), (rival, share * scale)]
            option = Blend(parts, {})
            loss = _calibrated(option, rival.held_out, subset).loss
            if own.loss - loss > most_gain:
                outcome = f"share {share:g}; held-out loss from {own.loss:.3f} to {loss:.3f}"
                option.choices = base.choices | {name: outcome}
                best, most_gain = option, own.loss - loss
    return best


def _scores_at(fit: Fit, places: np.ndarray) -> np.ndarray:
    return np.asarray(fit.held_out_scores[fit.held_out.searchsorted(places)])


def _calibrated(fit: Fit, places: np.ndarray, subset: Subset) -> Calibration:
    return calibrate(_scores_at(fit, places), subset.targets[places], subset.target_type)
