"""The summary and report of a biometric evaluation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sortal.core.errors import count
from sortal.core.report.charts import Axis, Chart, Series, colour
from sortal.core.report.page import data_address, render
from sortal.core.scoring.intervals import Estimate
from sortal.domains.identity.verification import Verification

FIGURES = {
    "rank_1": ("Rank-1", "The best candidate is the right person."),
    "rank_5": ("Rank-5", "The right person is among the best five."),
    "rank_10": ("Rank-10", "The right person is among the best ten."),
    "equal_error_rate": ("Equal error rate", "Where false accepts and false rejects meet."),
    "identification_rate": ("Identification rate", "identify accepts the right person."),
    "strangers_accepted": ("Strangers accepted", "identify accepts someone who is not enrolled."),
    "false_accept_rate": ("False accepts", "verify accepts a false claim."),
    "false_reject_rate": ("False rejects", "verify rejects a true claim."),
}
CAUTION = "Pictures from one sitting flatter every score: expect worse from another day or camera."
_HARDEST = 8


@dataclass(frozen=True)
class IdentityRecord:
    title: str
    protocol: str
    verification: Verification
    names: list[str]
    people: list[str]
    owners: np.ndarray
    previews: list[bytes]
    """By row; empty where there are none to show."""
    notes: list[str]

    @cached_property
    def figures(self) -> dict[str, Estimate]:
        found = self.verification.figures()
        return {name: found[name] for name in FIGURES if name in found}

    def lines(self) -> list[str]:
        figures = [
            f"{FIGURES[n][0]} {one}"
            for n, one in self.figures.items()
            if n not in ("rank_5", "rank_10")
        ]
        size = f"{count(len(self.names), 'picture')} of {len(set(self.owners)):,} people"
        return [*figures, f"Measured on {size}; {self.protocol}.", *self.notes, CAUTION]


def identity_report(record: IdentityRecord) -> str:
    hardest = {genuine: _hardest(record, genuine) for genuine in (True, False)}
    return render(
        "identity.html",
        __package__,
        record=record,
        meanings=FIGURES,
        charts=_charts(record.verification),
        hardest=hardest,
    )


def _charts(found: Verification) -> list[Chart]:
    cmc, (accepts, rejects) = found.cmc()[:20], found.error_curve()
    centres, threshold = found.edges[20::40], np.mean([one.identify_from for one in found.rounds])
    counts = {"genuine": found.genuine_counts, "impostor": found.impostor_counts}
    shares = {
        name: one.reshape(-1, 40).sum(axis=1) / max(one.sum(), 1) for name, one in counts.items()
    }
    histograms = [
        Series(centres, one, name, colour(i)) for i, (name, one) in enumerate(shares.items())
    ]
    top = max(one.max() for one in shares.values())
    histograms.append(Series([threshold] * 2, [0, top], "identify's threshold", "#555", "guide"))
    rate = (1e-4, 1)
    return [
        Chart(
            "CMC curve",
            Axis("Rank"),
            Axis("Right person found", percent=True),
            [Series(np.arange(1, len(cmc) + 1), cmc, style="marked")],
            "How often the right person is among the best candidates.",
        ),
        Chart(
            "DET curve",
            Axis("False accepts", rate, percent=True, log=True),
            Axis("False rejects", rate, percent=True, log=True),
            [
                Series(rate, rate, colour="#999", style="guide"),
                Series(accepts.clip(1e-4), rejects.clip(1e-4)),
            ],
            "Bottom left is best. The curve meets the diagonal at the equal error rate.",
        ),
        Chart(
            "Scores",
            Axis("Score", (-0.6, 1)),
            Axis("Share of comparisons", percent=True),
            histograms,
            "Genuine scores are against a person's own templates; impostor ones, another's.",
        ),
    ]


def _hardest(record: IdentityRecord, genuine: bool) -> list[dict[str, Any]]:
    """In the first round: the lowest genuine scores, or the highest impostor ones."""
    first = record.verification.rounds[0]
    rows, columns = np.nonzero(first.genuine == genuine)
    scores = first.scores[rows, columns]
    pairs = []
    for index in np.argsort(scores if genuine else -scores)[:_HARDEST]:
        probe, person = first.probes[rows[index]], first.enrolled[columns[index]]
        others = [row for row in np.flatnonzero(record.owners == person) if row != probe]
        others.sort(key=lambda row: row in first.probes)
        pictures = [
            data_address(record.previews[r]) for r in [probe, *others[:1]] if record.previews
        ]
        pairs.append(
            {
                "probe": record.names[probe],
                "person": record.people[person],
                "score": scores[index],
                "pictures": pictures,
            }
        )
    return pairs
