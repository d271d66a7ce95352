"""How many planted copies the audit finds, and how many different things it takes for copies."""

import json
import re
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.cluster.hierarchy import DisjointSet
from sklearn.preprocessing import scale

import sortal
from benchmarks.alterations import ALTERATIONS
from benchmarks.measuring import parser_for, print_table, timed
from benchmarks.rigs import RIGS
from sortal.core.workers import quiet

PER_KIND, PER_KIND_ON_RIG = 25, 10
CLEANVISION = """
import json, pathlib, sys
from cleanvision import Imagelab
lab = Imagelab(data_path=sys.argv[1])
kinds = ("near_duplicates", "exact_duplicates")
lab.find_issues({kind: {} for kind in kinds}, n_jobs=1)
print(json.dumps([[pathlib.Path(p).name for p in s] for k in kinds for s in lab.info[k]["sets"]]))
"""


def lay_out(images, folder, per_kind, random):
    """Fill the folder with pictures and copies, named NUMBER.png and NUMBER-KIND.png."""
    kinds = list(ALTERATIONS) * per_kind
    folder.mkdir()
    for number, image in enumerate(one.convert("RGB") for one in images):
        image.save(folder / f"{number}.png", compress_level=1)
        if number < len(kinds):
            copy = ALTERATIONS[kinds[number]](image, random)
            copy.save(folder / f"{number}-{kinds[number]}.png", compress_level=1)


def plant(source, folder):
    random = np.random.default_rng(1)
    photos = list({path.read_bytes(): path for path in sorted(source.glob("test/*/*"))}.values())
    lay_out(
        (Image.open(photos[i]) for i in random.permutation(len(photos))), folder, PER_KIND, random
    )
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


def sets_of(findings, checks=("near_copy", "exact_copy")):
    joined = DisjointSet()
    for finding in (one for one in findings if one.check in checks):
        joined.add(finding.path), joined.add(finding.related[0])
        joined.merge(finding.path, finding.related[0])
    return joined.subsets()


def audit(data, folder):
    return sortal.audit(data, out=folder / "run").findings


def share(count, total):
    return f"{count} of {total} ({count / total:.1%})"


def photos(given, folder):
    names, ours, theirs, originals = ("scenes", "seedlings", "weeds"), Counter(), Counter(), 0
    for name in names:
        originals += plant(given.data / name, folder / name)
        ours += tally(sets_of(audit(folder / name, folder)), folder / name)
        if given.cleanvision_python:
            output = timed(given.cleanvision_python, "-c", CLEANVISION, folder / name).output
            theirs += tally(json.loads(output.splitlines()[-1]), folder / name)
    totals = dict.fromkeys(ALTERATIONS, PER_KIND * len(names)) | {"unrelated": originals}
    for kind, total in totals.items():
        peer = f"; CleanVision {theirs[kind]}" if given.cleanvision_python else ""
        yield f"photos, {kind}", f"{ours[kind]} of {total}{peer}"


def planted_among(name, images, folder, part_of=str):
    """Copies found, and pictures in a set with another part. `part_of` takes a picture's number."""
    lay_out(images, folder / name, PER_KIND_ON_RIG, np.random.default_rng(1))
    found = mistaken = 0
    for names in sets_of(audit(folder / name, folder)):
        parts = [one.removesuffix(".png").partition("-") for one in names]
        originals = {number for number, _, kind in parts if not kind}
        found += sum(number in originals for number, _, kind in parts if kind)
        if len({part_of(int(number)) for number, _, _ in parts}) > 1:
            mistaken += len(originals)
    yield f"{name}: different things called copies", share(mistaken, len(images))
    yield f"{name}: planted copies found", share(found, PER_KIND_ON_RIG * len(ALTERATIONS))


def rigs(given, folder):
    for name, make in RIGS.items():
        yield from planted_among(name, list(make(np.random.default_rng(given.seed), 120)), folder)


def ears(given, folder):
    paths = sorted(given.data.glob("ears/*"))
    people = [path.name[:3] for path in paths]
    findings = sortal.audit(paths, people, out=folder / "run").findings
    yield "ears called copies", share(sum(map(len, sets_of(findings))), len(paths))
    sittings = sum(one.check == "look_alikes" for one in findings)
    yield "ears: people whose sitting is named and split", share(sittings, len(set(people)))


def tile_parts(paths):
    """A part's exposures are numbered upwards in a row, so a lower one starts the next part."""
    shots = [re.match(r"(\w+)_exp(\d)_num_(\d+)", path.name).groups() for path in paths]
    parts, last = {}, {}
    for path, (kind, exposure, _) in sorted(
        zip(paths, shots, strict=True), key=lambda s: int(s[1][2])
    ):
        part, before = last.get(kind, (None, "9"))
        parts[path.name] = part if exposure > before else path.name
        last[kind] = parts[path.name], exposure
    return parts


def tiles(given, folder):
    """Another exposure of one part is a true relative: it should be grouped, yet is no copy."""
    paths = sorted(given.more.glob("magnetic_tiles/images/*"))
    parts, findings = tile_parts(paths), audit(paths[0].parent, folder)
    pairs = [(one.path, one.related[0]) for one in findings if one.check == "near_copy"]
    across = sum(parts[one] != parts[other] for one, other in pairs)
    yield "tiles called a copy of another part", share(across, len(paths))
    yield "tiles called a copy of another exposure", share(len(pairs) - across, len(paths))
    groups = sets_of(findings, ("near_copy", "exact_copy", "same_moment"))
    tied = sum(n for names in groups for n in Counter(map(parts.get, names)).values() if n > 1)
    yield "tiles grouped with another exposure", share(tied, len(paths))
    yield "tiles in the largest group", max(map(len, groups))
    chosen = [paths[i] for i in np.random.default_rng(0).permutation(len(paths))[:400]]
    images = [Image.open(path).convert("L") for path in chosen]
    yield from planted_among("tiles", images, folder, lambda number: parts[chosen[number].name])


def scans(given, folder):
    """The plain check compares every test scan with every training scan, in place."""
    root = given.more / "brain_mri"
    findings = audit(root, folder)
    leaked = {one.path for one in findings if one.check == "copy_across_splits"}
    paths = {part: sorted(root.glob(f"{part}/*/*")) for part in ("test", "train")}
    test, train = (
        scale([np.ravel(Image.open(p).convert("L").resize((48, 48))) for p in found], axis=1) / 48
        for found in paths.values()
    )
    twinned = np.flatnonzero((test @ train.T).max(axis=1) > 0.99)
    plain = {paths["test"][row].relative_to(root).as_posix() for row in twinned}
    yield "brain_mri: test scans with a copy in training", share(len(leaked), len(test))
    yield (
        "brain_mri: found, of those whose pixels correlate by 0.99",
        share(len(plain & leaked), len(plain)),
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (photos, rigs, ears, tiles, scans)}
    parser = parser_for(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument(
        "--more", type=Path, help="the folder of the larger sets, for tiles and scans"
    )
    parser.add_argument("--seed", type=int, default=1, help="of the made-up rigs")
    parser.add_argument("--cleanvision-python", help="a Python that has cleanvision")
    given = parser.parse_args()
    names = given.parts or list(parts)
    if not given.more and {"tiles", "scans"} & set(names):
        parser.error("tiles and scans need --more")
    # No time is measured, so the usual cache may serve.
    with tempfile.TemporaryDirectory() as folder, quiet():
        print_table(["what", "result"], (r for n in names for r in parts[n](given, Path(folder))))
