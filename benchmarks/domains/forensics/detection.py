"""The untrained heat map, and the `traces` method, on hosts that no setting was chosen on.

PHOTOS, if set, names the folder that stands for /usr/share; see hosts.py.
"""

import csv
import io
import os
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import roc_auc_score

import sortal
from benchmarks.domains.forensics.hosts import crop, forgeries, photo_paths, saved, shoot_again
from benchmarks.measuring import SORTAL, interval, run_parts, seconds_of, timed, train
from sortal.core.scoring.pixels import pixel_scores

SHARE = Path(os.environ.get("PHOTOS", "/usr/share"))


def rows_of(table):
    return list(csv.DictReader(table.open(encoding="utf-8")))


def heat_maps(data, folder):
    hosts = [*photo_paths(SHARE, "test"), *(data / "camera").glob("*.jpg")]
    random = np.random.default_rng(1)
    for title, edit, take in (
        ("Splices between photos", "splice", crop),
        ("Splices between simulated raw cameras", "splice", shoot_again),
        ("Copy-move", "copy-move", crop),
    ):
        made = list(forgeries(hosts, edit, take, each=3))
        for kind in ("lossless", "JPEG 75–95"):
            files = [saved(p, kind != "lossless" and int(random.integers(75, 96))) for p, _ in made]
            found = sortal.forensics(files)
            areas = [
                pixel_scores(np.asarray(one.heat_map()), mask)[2]
                for one, (_, mask) in zip(found, made, strict=True)
            ]
            share = np.mean([bool(one.findings) for one in found])
            result = f"pixel AUC {np.mean(areas):.3f}; {share:.0%} of {len(made)} get a finding"
            yield f"{title}, {kind}", result


def untouched(data, folder):
    random = np.random.default_rng(0)
    drone = np.asarray(Image.open(next((data / "camera").glob("*.jpg"))))
    rows = rows_of(data / "tampering" / "labels.csv")
    sets = {
        "ears": [path.read_bytes() for path in sorted((data / "ears").glob("*.jpg"))[::5]],
        "parts of the drone photo": [saved(crop(drone, random), None) for _ in range(30)],
        "tampering's untampered": [
            (data / "tampering" / row["path"]).read_bytes()
            for row in rows
            if row["label"] != "tampered"
        ],
    }
    for title, files in sets.items():
        pixels = (np.asarray(Image.open(io.BytesIO(file)).convert("RGB")) for file in files)
        again = [saved(one, int(random.integers(60, 96))) for one in pixels]
        counts = [sum(bool(one.findings) for one in sortal.forensics(f)) for f in (files, again)]
        yield f"Findings on {title}", f"{counts[0]} of {len(files)}; recompressed, {counts[1]}"


def public_sets(data, folder):
    for name, positive in (("tampering", "tampered"), ("mediaeval", "fake")):
        table = data / name / "labels.csv"
        rows = rows_of(table)
        found = sortal.forensics([data / name / row["path"] for row in rows])
        truth = np.array([row["label"] == positive for row in rows])
        flagged = np.array([bool(one.findings) for one in found])
        area = roc_auc_score(truth, [one.suspicion for one in found])
        shares = (
            f"{flagged[truth].mean():.0%} of {positive}, {flagged[~truth].mean():.0%} of others"
        )
        yield f"{name}, untrained", f"AUC {area:.2f}; findings on {shares}"
        metrics = train(table, folder / "run", "--method", "traces", "--group", "event")[1]
        yield (
            f"{name}, `traces`, by event",
            f"balanced accuracy {interval(metrics['balanced_accuracy'])}, "
            f"AUC {metrics['roc_auc']['value']:.2f} on {metrics['scored']} pictures",
        )


def forged(data, folder):
    rows = []
    for part, hosts, pairs in (("train", "tuning", 900), ("test", "test", 360)):
        made = sortal.forge(photo_paths(SHARE, hosts), out=folder / part, pairs=pairs)
        for row in rows_of(made / "labels.csv"):
            files = {name: row[name] and f"{part}/{row[name]}" for name in ("path", "mask")}
            rows.append(row | files | {"split": part})
    with (table := folder / "forged.csv").open("w", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    for method in ("bayar-resnet", "traces"):
        timing, metrics = train(table, folder / "run", "--method", method)
        scores = f"accuracy {interval(metrics['accuracy'])}, AUC {metrics['roc_auc']['value']:.3f}"
        yield f"`{method}`", f"{scores}, {timing.seconds:.0f} s"
    yield "Shortcuts that the audit finds", metrics["findings"].get("shortcut", 0)
    located = sortal.evaluate(folder / "run", table, out=folder / "evaluation").metrics
    yield (
        "Pixel F1, IoU, AUC",
        ", ".join(f"{located[f'pixel_{n}']['value']:.2f}" for n in ("f1", "iou", "auc")),
    )

    chances = {
        row["path"]: float(row["p_edited"]) for row in rows_of(folder / "run" / "predictions.csv")
    }
    tested = [row for row in rows if row["split"] == "test"]
    for column in ("edit", "quality", "scale"):
        kinds = [_kind(column, row[column]) for row in tested[1::2]]
        pairs = np.array([chances[row["path"]] for row in tested]).reshape(-1, 2)
        areas = {
            kind: roc_auc_score(np.resize([0, 1], own.size), own.ravel())
            for kind in sorted(set(kinds))
            for own in [pairs[np.equal(kinds, kind)]]
        }
        yield f"AUC by {column}", ", ".join(f"{kind} {area:.2f}" for kind, area in areas.items())


def _kind(column, value):
    if column == "scale":
        return "resized" if float(value) < 1 else "not resized"
    return "chained" if "+" in value else value


def speed(data, folder):
    photo = next((data / "camera").glob("*.jpg"))
    decode = min(seconds_of(lambda: np.asarray(Image.open(photo))) for _ in range(5))
    timing = timed(*SORTAL, "forensics", photo, "--out", folder / "examined")
    result = f"{timing.seconds:.1f} s, {timing.seconds / decode:.0f}x its decoding"
    yield "12 megapixels, whole command", f"{result}; {timing.megabytes:.0f} MB"


if __name__ == "__main__":
    run_parts(__doc__, heat_maps, untouched, speed, forged, public_sets)
