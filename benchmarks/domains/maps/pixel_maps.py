"""Pixel maps beside a U-Net: mean IoU, the error in cover, and the time of a cold run.

Each set has train/ and test/, with images/ and masks/. Both sides learn from train/ alone.
"""

import json
import resource
import sys
from pathlib import Path

import numpy as np

from benchmarks.measuring import forget_features, parser_for, print_table, scratch, timed, train
from sortal.domains.maps.backbone import PatchBackbone


def with_cpu_seconds(work, *arguments):
    def used():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = used()
    return work(*arguments), used() - before


def linked(data, folder, *, shuffled=False):
    """The training and test parts; if shuffled, each picture has another one's mask."""
    for part in ("train", "test"):
        pictures, masks = (sorted((data / part / kind).iterdir()) for kind in ("images", "masks"))
        order = np.random.default_rng(0).permutation(len(masks))
        given = {at: order[place - 1] if shuffled else at for place, at in enumerate(order)}
        for kind in ("images", "masks"):
            (folder / part / kind).mkdir(parents=True)
        for at, picture in enumerate(pictures):
            (folder / part / "images" / picture.name).symlink_to(picture)
            (folder / part / "masks" / masks[at].name).symlink_to(masks[given[at]])
    return folder


def own_row(name, data, out):
    forget_features()
    (timing, metrics), cpu = with_cpu_seconds(train, data, out)
    each = metrics["per_class"].values()
    return [
        name,
        f"{metrics['mean_iou']['value']:.3f}",
        ", ".join(f"{one['iou']['value']:.3f}" for one in each),
        ", ".join(f"{100 * one['cover_error']['value']:.2f}" for one in each),
        f"{timing.seconds:.1f}",
        f"{cpu:.1f}",
        f"{timing.megabytes:.0f}",
    ], metrics


def rows(data, folder, given):
    plain = linked(data, folder / data.name)
    row, metrics = own_row("Sortal", plain, folder / "run")
    yield [f"{data.name} ({metrics['scored']} scored)", *row]
    if given.shuffled:
        mixed = linked(data, folder / f"{data.name}-shuffled", shuffled=True)
        row, metrics = own_row("Sortal, masks shuffled", mixed, folder / "run")
        yield [data.name, *row]
        yield [data.name, "the commonest class", f"{metrics['majority_baseline']:.3f}", *[""] * 5]
    if given.peer_packages:
        script = given.data.parent / "peers" / "run_map_peer.py"
        command = "env", f"PYTHONPATH={given.peer_packages}", sys.executable, script, "unet", plain
        timing, cpu = with_cpu_seconds(timed, *command)
        peer = json.loads(timing.output.splitlines()[-1])
        figures = f"{timing.seconds:.1f}", f"{cpu:.1f}", f"{timing.megabytes:.0f}"
        each = ", ".join(f"{iou:.3f}" for iou in peer["iou"])
        yield [data.name, "unet", f"{peer['mean_iou']:.3f}", each, "", *figures]


def main():
    parser = parser_for(__doc__)
    parser.add_argument("sets", nargs="*", type=Path, help="folders; by default crops")
    parser.add_argument("--shuffled", action="store_true", help="also with the masks shuffled")
    parser.add_argument(
        "--peer-packages",
        metavar="DIR",
        help="also run the U-Net, after `pip install --no-deps --target DIR "
        "segmentation-models-pytorch`; it needs the torch extra, and takes minutes",
    )
    given = parser.parse_args()
    header = ["set", "model", "mean IoU", "IoU", "points of cover", "s", "CPU s", "MB"]
    with scratch() as folder:
        PatchBackbone()  # Its graph is built once on a machine, as weights are fetched once.
        sets = [one.resolve() for one in given.sets or [given.data / "crops"]]
        print_table(header, (row for data in sets for row in rows(data, folder, given)))


if __name__ == "__main__":
    main()
