"""The .ts files of the UCR archive, sktime and aeon."""

import numpy as np

from sortal.core.data.signal_rows import SignalRows, tidy_label
from sortal.core.data.signals import as_signal, row_numbers
from sortal.core.data.sources import Signal, Unavailable
from sortal.core.data.tables import Row, Table
from sortal.core.data.texts import Text
from sortal.core.errors import SortalError, UnreadableError, some


def read_ts(text: Text) -> SignalRows:
    lines = [line.strip(" \t\ufeff") for line in text.content.split("\n")]
    tags = {w[0].lower(): w[1:] for w in (line.split() for line in lines if line.startswith("@"))}
    said = {tag for tag, words in tags.items() if words and words[0].lower() == "true"}
    if "@data" not in tags:
        raise SortalError(f"{text.name} has no @data line, so it is not a UCR .ts file.")
    if said & {"@timestamps", "@targetlabel"}:
        raise SortalError(f"{text.name} has time stamps or a numeric target; Sortal takes neither.")
    classes = tags["@classlabel"][1:] if "@classlabel" in said else None
    start = next(n for n, line in enumerate(lines, 1) if line.lower().split()[:1] == ["@data"])
    rows: list[Row] = []
    signals: list[Signal | Unavailable] = []
    for number, line in enumerate(lines[start:], start + 1):
        if line and line[0] not in "#@%":
            channels = line.split(":")
            label = channels.pop().strip() if classes is not None and len(channels) > 1 else ""
            # A line that lacks its label ends in a channel.
            if label.count(",") > 2:
                lacks = f"ends in numbers, not in one of its labels ({some(classes or ())})"
                label, signal = "", Unavailable(lacks)
                signals.append(signal)
            else:
                signals.append(_signal(channels))
            rows.append((number, [tidy_label(label)]))
    if not rows:
        raise SortalError(f"{text.name} has no signals after its @data line.")
    return SignalRows(Table(text.name, ["label"], rows, text.encoding), signals)


def _signal(channels: list[str]) -> Signal | Unavailable:
    if len(channels) > 1 and not channels[-1].strip():
        channels.pop()  # aeon ends an unlabelled line with a colon.
    try:
        values = [row_numbers(channel, ",") for channel in channels]
        if len({len(one) for one in values}) > 1:
            raise UnreadableError("its channels differ in length")
        return as_signal(np.array(values))
    except UnreadableError as error:
        return Unavailable(str(error))
