"""PhysioNet's challenge sets, whose labels are comments in the headers: '#Dx: 164889003'."""

import posixpath
import re
from contextlib import suppress

from sortal.core.data.dataset import Dataset, Example
from sortal.core.data.joining import part_of
from sortal.core.data.labels import plain_word
from sortal.core.data.layouts import Reading
from sortal.core.data.options import DataOptions
from sortal.core.data.roles import Role, TableUse
from sortal.core.data.tables import rows_of
from sortal.core.data.tree import Tree
from sortal.core.errors import SortalError
from sortal.domains.ecg.headers import HEADER_SUFFIX, outline_of

_LABEL_KEYS = ("dx", "labels", "label", "chagaslabel")
_SUBJECT_KEYS = ("patient", "patientid", "subject", "subjectid")
_NO_VALUE = {"", "unknown", "nan"}
_CODE_COLUMNS = {"snomedctcode", "snomedct"}
_NAME_COLUMNS = ("dx", "fullname")
_SAMPLED_HEADERS = 50
_STORE = re.compile(
    r"g\d+|\d\d+|wfdb.*|training.*|cpsc.*|ptb.*|georgia|ningbo|chapman.*|st_?petersburg.*",
    re.IGNORECASE,
)
"""The folders of the downloads: batches of records, and the hospitals that they came from."""


def read(tree: Tree, options: DataOptions) -> Reading | None:
    headers = tree.with_suffix(HEADER_SUFFIX)
    sampled = headers[:: len(headers) // _SAMPLED_HEADERS + 1]
    keys = {plain_word(key) for entry in sampled for key in outline_of(entry.source).comments}
    wanted = (plain_word(options.label_column),) if options.label_column else _LABEL_KEYS
    key = next((one for one in wanted if one in keys), None)
    if key is None or options.path_column or options.split_column:
        return None

    names, used = _names_of_codes(tree)
    examples, spelt = [], dict[str, str]()
    for entry in headers:
        comments = outline_of(entry.source).comments
        spelt |= {plain_word(name): name for name in comments}
        cells = {
            name.casefold(): "" if value.casefold() in _NO_VALUE else value
            for name, value in comments.items()
        }
        cell = next((value for name, value in cells.items() if plain_word(name) == key), "")
        codes = filter(None, map(str.strip, cell.split(",")))
        labels = tuple(dict.fromkeys(names.get(code, code) for code in codes))
        columns = {"folder": posixpath.dirname(entry.name), **cells}
        examples.append(Example(entry.name, entry.source, labels, part_of(entry), columns))

    subjects = [one for one in _SUBJECT_KEYS if one in spelt and one != key]
    roles: dict[str, Role] = {
        name: "label" if one == key else "group" if one in subjects else "kept"
        for one, name in spelt.items()
    }
    dataset = Dataset(
        examples,
        tree.title,
        f"labels in the headers' #{spelt[key]} lines",
        group_columns=tuple(spelt[one].casefold() for one in subjects),
        tables=(TableUse("the headers' comments", "", roles),),
    )
    folders = {entry.parts[-2] for entry in headers if len(entry.parts) > 1}
    merely_store = options.label_column or all(map(_STORE.fullmatch, folders))
    replaces = ("folders",) if merely_store else ()
    return Reading(dataset, used, replaces=replaces)


def _names_of_codes(tree: Tree) -> tuple[dict[str, str], dict[str, str]]:
    """From the makers' tables of SNOMED CT codes, if they are there; and which those were."""
    names, used = dict[str, str](), {}
    for entry in tree.indexes(".csv"):
        with suppress(SortalError):  # A table about something else may be in any state.
            rows = (cells for _, cells in rows_of(entry.source, entry.name))
            header = [plain_word(cell) for cell in next(rows, [])]
            code = next((at for at, one in enumerate(header) if one in _CODE_COLUMNS), None)
            name = next((at for at, one in enumerate(header) if one in _NAME_COLUMNS), None)
            if code is not None and name is not None:
                used[entry.name] = "class names"
                for cells in rows:
                    if len(cells) > max(code, name) and cells[name]:
                        names.setdefault(cells[code], cells[name])
    return names, used
