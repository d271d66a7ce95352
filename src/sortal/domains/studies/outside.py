"""Another tool's predictions on the exported folds, standing as a method."""

from pathlib import Path

import numpy as np

from sortal.core.data.columns import header_position
from sortal.core.data.labels import plain_word, split_labels, whole_number
from sortal.core.data.options import DataOptions
from sortal.core.data.tables import make_table, rows_of
from sortal.core.errors import SortalError, some
from sortal.core.runs.classifier import Answers
from sortal.core.runs.plan import Plan
from sortal.core.runs.protocol import join_answers
from sortal.domains.studies.study import MethodResult


def read_outside(path: Path, names: list[str], plan: Plan) -> MethodResult:
    """Columns `path` and `label`. Any `fold` column is checked, and `p_CLASS` columns are used."""
    lines = list(rows_of(path, path.name))
    top = header_position(lines, DataOptions()) or 0
    table = make_table(path.name, lines[top][1], lines[top + 1 :])
    columns = [table.require(name, "--methods") for name in ("path", "label")]
    fold_column = table.find(("fold",))
    chances = [
        name if name in table.header else table.find((plain_word(name),))
        for name in (f"p_{one}" for one in plan.classes)
    ]
    rows = {
        name.replace("\\", "/"): dict(zip(table.header, cells, strict=True))
        for name, (_, cells) in zip(table.column(columns[0]), table.rows, strict=True)
    }
    if len(rows) < len(table.rows):
        raise SortalError(f"{path.name} has several rows for one path. Give one answer for each.")

    answers = []
    for fold in plan.folds:
        wanted = [names[row] for row in fold.scored]
        if missing := [name for name in wanted if name not in rows]:
            raise SortalError(
                f"{path.name} has no answer for {some(missing, 3)}. Answer every scored row of "
                "export/folds.csv."
            )
        if moved := [
            name
            for name in wanted
            if fold_column and rows[name][fold_column].removesuffix(".0") != fold.name
        ]:
            raise SortalError(
                f"{path.name} puts {moved[0]} in another fold. Use the folds of "
                "export/folds.csv, and the same flags."
            )
        labels = [tuple(map(whole_number, split_labels(rows[name][columns[1]]))) for name in wanted]
        if strange := {one for found in labels for one in found} - set(plan.classes):
            raise SortalError(f"{path.name} answers {some(sorted(strange))}, which the data lacks.")
        chosen = np.array([[name in found for name in plan.classes] for found in labels])
        probabilities = np.full(chosen.shape, np.nan)
        if all(chances):
            try:
                probabilities = np.asarray_chkfinite(
                    [[rows[n][c].replace(",", ".") for c in chances if c] for n in wanted],
                    dtype=float,
                )
            except ValueError as error:
                raise SortalError(
                    f"{path.name} has a probability that is not a number ({error})."
                ) from error
        unknown = np.zeros(len(wanted), dtype=bool)
        answers.append(Answers(probabilities, chosen, probabilities.max(axis=1), ~unknown, unknown))
    return MethodResult(path.stem, [join_answers(plan, answers)], [])
