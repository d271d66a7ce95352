"""The default's fit, blended with the best of its rivals as far as held-out scores bear out."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sortal.evaluation.calibration import Calibration, calibrate
from sortal.evaluation.splits import Task
from sortal.learners.base import Fit
from sortal.model.graph import Graph

_SHARES = (0.5, 0.75, 1.0)


class Blend(Fit):
    """A weighted sum of scores. Familiarity stays the default's, whose false alarms are known."""

    def __init__(self, parts: Sequence[tuple[Fit, float]], choices: dict[str, Any]) -> None:
        self._parts, self.choices, self.held_out = parts, choices, parts[0][0].held_out
        self.held_out_scores = np.sum([w * fit.held_out_scores for fit, w in parts], axis=0)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(np.sum([w * fit.scores(rows) for fit, w in self._parts], axis=0))

    def directions(self, rows: np.ndarray) -> np.ndarray:
        return self._parts[0][0].directions(rows)

    def graph(self) -> tuple[Graph, bool]:
        graph, outputs = Graph(), []
        for fit, _ in self._parts:
            own, has_evidence = fit.graph()
            names = ["scores", "embedding", *["evidence"] * has_evidence]
            outputs.append(graph.include(own.finish(dict.fromkeys(names))))
        weighted = zip(outputs, self._parts, strict=True)
        graph("Sum", *(graph("Mul", own[0], w) for own, (_, w) in weighted), name="scores")
        graph("Identity", outputs[0][1], name="embedding")
        if has_evidence:
            graph("Identity", outputs[-1][2], name="evidence")
        return graph, has_evidence


def blend(fast: Fit, rivals: Mapping[str, Fit], task: Task, notes: tuple[str, ...]) -> Blend:
    """Every fit has held-out scores for all the task's rows. The default alone wins a tie."""

    def calibrated(fit: Fit) -> Calibration:
        return calibrate(fit.held_out_scores, task.targets, multi_label=task.multi_label)

    own = calibrated(fast)
    options = [Blend([(fast, 1.0)], {"blended_with": "nothing"})]
    for name, rival in rivals.items():
        scale = calibrated(rival).scale / own.scale
        options += [
            Blend(
                [(fast, 1 - share), (rival, share * scale)], {"blended_with": name, "share": share}
            )
            for share in _SHARES
        ]
    losses = [calibrated(option).loss for option in options]
    best = options[int(np.argmin(losses))]
    best.choices |= {
        "held_out_loss": round(min(losses), 5),
        "fast_held_out_loss": round(losses[0], 5),
    }
    best.notes = notes
    return best
