"""Plant near copies in real photos, and count how many the audit, and CleanVision, find."""

import json
from collections import Counter

import numpy as np
from PIL import Image

import sortal
from benchmarks.alterations import ALTERATIONS
from benchmarks.measuring import parser_for, print_table, scratch, timed

PER_KIND = 25
CLEANVISION = """
import json, pathlib, sys
from cleanvision import Imagelab
lab = Imagelab(data_path=sys.argv[1])
kinds = ("near_duplicates", "exact_duplicates")
lab.find_issues({kind: {} for kind in kinds}, n_jobs=1)
print(json.dumps([[pathlib.Path(p).name for p in s] for k in kinds for s in lab.info[k]["sets"]]))
"""


def plant(source, folder):
    """Fill the folder with test photos and copies, named NUMBER.png and NUMBER-KIND.png."""
    random = np.random.default_rng(1)
    photos = list({path.read_bytes(): path for path in sorted(source.glob("test/*/*"))}.values())
    kinds = list(ALTERATIONS) * PER_KIND
    folder.mkdir()
    for number, place in enumerate(random.permutation(len(photos))):
        image = Image.open(photos[place]).convert("RGB")
        image.save(folder / f"{number}.png")
        if number < len(kinds):
            ALTERATIONS[kinds[number]](image, random).save(folder / f"{number}-{kinds[number]}.png")
    return len(photos)


def is_same_photo(*paths):
    """The sets hold copies of their own, and finding those is no false alarm."""
    pixels = [np.ravel(Image.open(path).convert("L").resize((48, 48))) for path in paths]
    return np.corrcoef(pixels)[0, 1] > 0.9


def tally(sets, folder):
    """Copies found by kind, and originals tied to another original."""
    found = Counter()
    for names in sets:
        parts = [name.removesuffix(".png").partition("-") for name in names]
        originals = {number for number, _, kind in parts if not kind}
        found.update(kind for number, _, kind in parts if kind and number in originals)
        paths = {folder / f"{number}.png" for number in originals}
        found["unrelated"] += sum(
            not any(is_same_photo(path, other) for other in paths - {path})
            for path in paths
            if len(paths) > 1
        )
    return found


def audit_sets(folder, out):
    sets = {}
    for finding in sortal.audit(folder, out=out).findings:
        if finding.check in ("near_copy", "exact_copy"):
            sets.setdefault(finding.related[0], [finding.related[0]]).append(finding.path)
    return sets.values()


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("--cleanvision-python", help="a Python that has cleanvision")
    given = parser.parse_args()
    names, ours, theirs, originals = ("scenes", "seedlings", "weeds"), Counter(), Counter(), 0
    with scratch() as folder:
        for name in names:
            originals += plant(given.data / name, folder / name)
            ours += tally(audit_sets(folder / name, folder / "run"), folder / name)
            if given.cleanvision_python:
                output = timed(given.cleanvision_python, "-c", CLEANVISION, folder / name).output
                theirs += tally(json.loads(output.splitlines()[-1]), folder / name)
    totals = dict.fromkeys(ALTERATIONS, PER_KIND * len(names)) | {"unrelated": originals}
    print_table(
        ["kind", "planted", "Sortal", "CleanVision"],
        (
            [k, n, ours[k], theirs[k] if given.cleanvision_python else "–"]
            for k, n in totals.items()
        ),
    )
