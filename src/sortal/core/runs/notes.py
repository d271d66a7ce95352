"""What a score leaves unsaid about classes: those never scored, and those never learnt."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from sortal.core.data.dataset import LABEL_SEPARATOR, Dataset, natural_order
from sortal.core.errors import count, listed, some
from sortal.core.runs.classifier import Answers
from sortal.core.runs.records import Scored, Unseen


def unseen_answers(
    dataset: Dataset, classes: list[str], answer: Callable[[np.ndarray], Answers]
) -> Unseen | None:
    if not (strange := set(dataset.classes) - set(classes)):
        return None
    rows = [row for row, one in enumerate(dataset.examples) if strange.intersection(one.labels)]
    answers, names = answer(np.array(rows)), np.array(classes)
    called = Counter(LABEL_SEPARATOR.join(names[marks]) for marks in answers.chosen)
    return Unseen(
        natural_order(strange), dict(called.most_common()), int((~answers.familiar).sum())
    )


def class_notes(dataset: Dataset, scored: Scored, unseen: Unseen | None) -> list[str]:
    """Without `unseen`, such classes are only named."""
    notes = []
    tested = scored.truth.any(axis=0)
    if tested.any() and not tested.all():
        notes.append(
            "Untested, so the score does not say how well they are found: "
            f"{some(np.array(scored.classes)[~tested])}. "
            "A class needs independent examples both to learn from and to score."
        )
    if strange := natural_order(set(dataset.classes) - set(scored.classes)):
        note = f"Unseen in training, so not in the score: {some(strange)}."
        notes.append(f"{note} {_called(unseen, dataset.noun)}" if unseen else note)
    return notes


def _called(unseen: Unseen, noun: str) -> str:
    called = [f"{name} ({times:,})" for name, times in list(unseen.called.items())[:4]]
    return (
        "The model cannot answer that. It calls "
        f"{count(sum(unseen.called.values()), f'such {noun}')} "
        f"{listed([*called, 'other classes'] if len(unseen.called) > 4 else called)}, "
        f"and flags {unseen.unfamiliar:,} of them as unfamiliar."
    )
