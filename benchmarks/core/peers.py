"""Time and score `sortal train` beside a peer, on data sets that have train/ and test/ folders.

The peer's command gets the data set's path as its last argument, and prints a JSON line with
`error_percent`.
"""

import json
import shlex

import numpy as np

from benchmarks.measuring import (
    PHOTO_SETS,
    build_graphs,
    forget_features,
    parser_for,
    print_table,
    scratch,
    timed,
    train,
)


def measure(data, out, peer, flags):
    forget_features()
    cold, metrics = train(data, out, *flags)
    again = np.nan if flags else train(data, out)[0].seconds
    peer_error = peer_seconds = np.nan
    if peer:
        timing = timed(*shlex.split(peer), data)
        peer_error = json.loads(timing.output.splitlines()[-1])["error_percent"]
        peer_seconds = timing.seconds
    given = metrics.get("as_given", metrics)  # The peer is scored on every test picture.
    error = 100 * (1 - given["accuracy"]["value"])
    return error, cold.seconds, again, cold.megabytes, peer_error, peer_seconds


def as_row(name, figures):
    error, cold, again, megabytes, peer_error, peer_seconds = figures
    cells = (
        f"{error:.2f}%",
        f"{peer_error:.2f}%",
        f"{cold:.1f} s",
        f"{again:.1f} s",
        f"{peer_seconds:.1f} s",
        f"{peer_seconds / cold:.1f}x",
        f"{peer_seconds / again:.1f}x",
        f"{megabytes:.0f} MB",
    )
    return name, *("–" if "nan" in cell else cell for cell in cells)


def rows(given, folder):
    measured = []
    for name in given.sets:
        measured.append(measure(given.data / name, folder / "run", given.peer, given.flags.split()))
        yield as_row(name, measured[-1])
    summaries = (np.mean, np.sum, np.sum, np.max, np.mean, np.sum)
    yield as_row(
        "all", [f(column) for f, column in zip(summaries, np.transpose(measured), strict=True)]
    )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("sets", nargs="*", default=PHOTO_SETS, help="names under --data, or paths")
    parser.add_argument("--peer", help="the peer's command")
    parser.add_argument("--flags", default="", help="more flags for `sortal train`")
    given = parser.parse_args()
    header = "data, error, peer's error, cold, again, peer, cold speed-up, again speed-up, memory"
    with scratch() as folder:
        build_graphs()
        print_table(header.split(", "), rows(given, folder))
