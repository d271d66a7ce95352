"""Heartbeats of new patients, in MIT-BIH and its supraventricular database (svdb).

`development` reads only DS1 and svdb's first 20 records: choose settings with that part alone.
`test` reads DS2 and svdb's other 19, and `cost` trains on MIT-BIH for its time.
"""

import csv
import shutil
from collections import Counter

import numpy as np
import wfdb

import sortal
from benchmarks.measuring import SORTAL, interval, run_parts, timed, train
from sortal.domains.ecg.wfdb_records import WfdbRecord

DEVELOPMENT_RECORDS = 20
MATCH_SECONDS = 0.15


def records_of(data):
    """The headers of DS1, DS2, svdb's development records and its test records."""
    rows = list(csv.DictReader((data / "mitdb/records.csv").read_text().splitlines()))
    ds1, ds2 = (
        [data / f"mitdb/{row['path']}.hea" for row in rows if row["split"] == part]
        for part in ("train", "test")
    )
    svdb = sorted((data / "svdb").glob("*.hea"))
    return ds1, ds2, svdb[:DEVELOPMENT_RECORDS], svdb[DEVELOPMENT_RECORDS:]


def copied(headers, folder, suffixes=(".hea", ".dat", ".atr")):
    folder.mkdir(exist_ok=True)
    for header in headers:
        for suffix in suffixes:
            shutil.copyfile(header.with_suffix(suffix), folder / (header.stem + suffix))
    return folder


def table_of(training, test, folder):
    """A model learns one lead by its name, so svdb's first lead gets MIT-BIH's name."""
    copied([*training, *test], folder)
    for header in folder.glob("*.hea"):
        header.write_text(header.read_text().replace("ECG1", "MLII"))
    rows = [f"{one.stem},{'test' if one in test else 'train'}" for one in (*training, *test)]
    (folder / "records.csv").write_text("\n".join(["path,split", *rows]))
    return folder / "records.csv"


def in_words(metrics):
    classes = [
        f"{name} F1 {metrics['per_class'][name]['f1']['value']:.3f} (Se "
        f"{gross['sensitivity']:.1%}, +P {gross['positive_predictivity'] or 0:.1%})"
        for name, gross in metrics["aami"]["gross"].items()
        if name in "SVF" and gross["beats"]
    ]
    return "; ".join([f"accuracy {interval(metrics['accuracy'])}", *classes])


def on_lead(model, headers, lead, folder):
    records = copied(headers, folder / f"{headers[0].stem}-{lead}")
    return in_words(sortal.evaluate(model, records, leads=lead, out=folder / "scored").metrics)


def with_finder(model, headers, lead, folder):
    """A found beat matches a marked one within 150 ms. Missed and false beats are errors."""
    records = copied(headers, folder / f"{headers[0].stem}-unmarked", (".hea", ".dat"))
    marked, found, right, matched = Counter(), Counter(), Counter(), 0
    for header in headers:
        record = WfdbRecord(header)
        marks = record.annotations("atr")
        answers = sortal.predict(model, records / header.name, leads=lead)
        beats = [one for one in answers if one.label]
        samples = np.array([one.details["sample"] for one in beats])
        nearest = abs(samples - marks.beats[:, None]).argmin(axis=1)
        near = abs(samples[nearest] - marks.beats) <= MATCH_SECONDS * record.rate
        matches = {int(nearest[i]): marks.classes[i] for i in np.flatnonzero(near)}
        marked.update(marks.classes)
        found.update(one.label for one in beats)
        right.update(truth for place, truth in matches.items() if beats[place].label == truth)
        matched += len(matches)
    return "; ".join(
        [
            f"beats Se {matched / marked.total():.2%}, +P {matched / found.total():.2%}",
            f"accuracy {right.total() / (marked.total() + found.total() - matched):.1%}",
            *(f"{name} F1 {2 * right[name] / (marked[name] + found[name]):.3f}" for name in "SV"),
        ]
    )


def development(data, folder):
    ds1, _, svdb, _ = records_of(data)
    table = table_of(ds1, svdb, folder / "development")
    run = sortal.train(table, out=folder / "run")
    yield "svdb's first 20", in_words(run.metrics)
    yield "their second lead", on_lead(run.model, svdb, "ECG2", folder)
    yield "their first, with the beat finder", with_finder(run.model, svdb, "ECG1", folder)
    for name, settings in (("beat-trees", {"made_up": 0}), ("kernels", {})):
        other = sortal.train(table, method=name, settings=settings, out=folder / "other")
        yield f"svdb's first 20, {name} {settings or ''}", in_words(other.metrics)


def test(data, folder):
    ds1, ds2, first, others = records_of(data)
    run = sortal.train(data / "mitdb/records.csv", out=folder / "run")
    yield "DS2, trained on DS1", in_words(run.metrics)
    for name, own in run.metrics["aami"]["records"].items():
        if (beats := own["S"]["beats"]) >= 100:
            yield f"record {name}'s {beats} S beats", f"Se {own['S']['sensitivity']:.1%}"
    yield "svdb's other 19, trained on DS1", on_lead(run.model, others, "ECG1", folder)
    yield "DS2 with the beat finder", with_finder(run.model, ds2, "MLII", folder)
    table = table_of([*ds1, *first], ds2, folder / "both")
    both = sortal.train(table, out=folder / "both-run")
    yield "DS2, trained on DS1 and svdb's first 20", in_words(both.metrics)


def cost(data, folder):
    for method in ("kernels", "beat-trees"):
        timing, _ = train(data / "mitdb/records.csv", folder / "timed", "--method", method)
        yield f"training {method}", f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB"
    half_hour = wfdb.rdrecord(str(data / "mitdb/101"), physical=False).d_signal.astype("<i2")
    for hours in (2.5, 24):
        samples = np.tile(half_hour, (int(2 * hours), 1))
        samples.tofile(folder / "long.dat")
        header = f"long 1 360 {len(samples)}\nlong.dat 16 200(1024)/mV 12 0 0 0 0 MLII\n"
        (folder / "long.hea").write_text(header)
        out = folder / f"{hours}.csv"
        timing = timed(*SORTAL, "predict", folder / "timed", folder / "long", "--out", out)
        yield f"a record of {hours} hours", f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB"


if __name__ == "__main__":
    run_parts(__doc__, development, test, cost)
