"""Time and memory of `sortal train` on ten times the photos, and on 100,000 tiny pictures."""

import numpy as np
from PIL import Image

from benchmarks.alterations import ALTERATIONS
from benchmarks.measuring import (
    build_graphs,
    forget_features,
    parser_for,
    print_table,
    scratch,
    train,
)


def tenfold(source, target):
    """Each photo with nine altered copies, which is the audit's hardest case."""
    random = np.random.default_rng(0)
    for path in sorted(source.glob("*/*/*")):
        folder = target / path.parent.relative_to(source)
        folder.mkdir(parents=True, exist_ok=True)
        image = Image.open(path).convert("RGB")
        for number, alter in enumerate([*ALTERATIONS.values(), *list(ALTERATIONS.values())[5:7]]):
            alter(image, random).save(folder / f"{path.stem}-{number}.jpg", quality=90)
    return target


def hundred_thousand(source, target):
    """MNIST, and 30,000 of its training digits again, moved two pixels and inverted."""
    arrays = dict(np.load(source))
    more = 255 - np.roll(arrays["x_train"][:30_000], 2, axis=2)
    arrays["x_train"] = np.concatenate([arrays["x_train"], more])
    arrays["y_train"] = np.concatenate([arrays["y_train"], arrays["y_train"][:30_000]])
    np.savez(target, **arrays)
    return target


def rows(given, folder):
    cases = {
        "weeds": lambda: given.data / "weeds",
        "tenfold": lambda: tenfold(given.data / "weeds", folder / "tenfold"),
        "100000": lambda: hundred_thousand(given.data / "mnist.npz", folder / "digits.npz"),
    }
    for name in given.cases or cases:
        forget_features()
        timing, metrics = train(cases[name](), folder / "run")
        report = (folder / "run" / "report.html").stat().st_size / 2**20
        accuracy = metrics["accuracy"]["value"]
        yield (
            name,
            f"{timing.seconds:.0f} s",
            f"{timing.megabytes:.0f} MB",
            f"{report:.1f} MB",
            f"{accuracy:.2%}",
        )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", help="weeds, tenfold or 100000; all by default")
    with scratch() as folder:
        build_graphs()
        print_table(
            ["data", "time", "memory", "report", "accuracy"], rows(parser.parse_args(), folder)
        )
