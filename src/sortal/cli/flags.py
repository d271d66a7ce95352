"""Flags that several commands share. Each has the name of the Python keyword that it fills."""

import argparse
from collections.abc import Callable
from typing import Any

from sortal.core.data.layouts import LAYOUTS
from sortal.core.data.options import CHOICES
from sortal.core.errors import SortalError

Commands = Any
"""What `add_subparsers` returns; argparse keeps its type private."""


def add_command(
    commands: Commands, name: str, run: Callable[..., int | None], about: str
) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=about, description=f"{about[0].upper()}{about[1:]}.", allow_abbrev=False
    )
    parser.set_defaults(run=run)
    return parser


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.onnx, or the run that holds one")


def add_weights(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--weights", metavar="DIR", help="pretrained weights, instead of the hub's")


def add_layout_and_pattern(parser: Any) -> None:
    parser.add_argument("--layout", metavar="NAME", help=f"where several fit: {', '.join(LAYOUTS)}")
    parser.add_argument(
        "--pattern", metavar="REGEX", help="named groups `label` and `group`, in file names"
    )


def add_bands(parser: Any) -> None:
    parser.add_argument(
        "--bands", type=comma_list(int), metavar="R,G,B", help="of a multispectral TIFF, from 1"
    )


def add_false_accept_rate(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--false-accept-rate", type=float, metavar="SHARE", help="for a gallery, such as 0.02"
    )


def add_data_alone(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a folder, archive, table or .npz file")


def add_data_and_run(parser: argparse.ArgumentParser) -> None:
    add_data_alone(parser)
    parser.add_argument("--out", metavar="RUN", required=True, help="the folder for the results")
    parser.add_argument(
        "--no-pictures",
        dest="pictures",
        action="store_false",
        help="show no examples in the report",
    )


def add_reading(parser: argparse.ArgumentParser) -> None:
    add_tiles(parser)
    reading = parser.add_argument_group("reading DATA")
    add_layout_and_pattern(reading)
    add = reading.add_argument
    add("--task", choices=CHOICES["task"], help="one label, several, or a class for each pixel")
    add("--legend", metavar="NAME=MARK,...", help="masks' classes: soil=0,weed=1 or weed=#ff0000")
    for name in ("path", "label", "split"):
        add(f"--{name}-column", metavar="NAME", help=f"the table's {name} column")
    add("--kind", choices=("picture", "signal"), help="for arrays whose shape does not say")
    add_bands(reading)
    add("--outside", metavar="CLASS", help="the class of all that is not outlined or painted")
    add = parser.add_argument_group("reading recordings and WFDB records").add_argument
    add(
        "--window",
        type=float,
        metavar="SECONDS",
        help="steps if no rate is known (default: cross-validated; WFDB 10)",
    )
    add(
        "--rate",
        type=float,
        metavar="HZ",
        help="of a log without times; others are resampled to it (WFDB: 100)",
    )
    add("--leads", type=comma_list(str), metavar="A,B", help="channels by name (WFDB: MLII or II)")
    add = parser.add_argument_group("reading WFDB records alone").add_argument
    add("--unit", choices=("beat", "window", "record"), help="what gets a label (default beat)")
    add("--band", type=comma_list(float), metavar="LOW,HIGH", help="filter (default 0.5,40 Hz)")
    add("--annotations", default="atr", metavar="SUFFIX", help="(default atr)")


def add_data(parser: argparse.ArgumentParser) -> None:
    """DATA, how to read and split it, and where the run goes."""
    add_data_and_run(parser)
    add_reading(parser)
    add = parser.add_argument_group("splitting and scoring").add_argument
    add(
        "--group",
        action="append",
        metavar="NAME",
        help="also keep together: a column, or folder, burst, date, gps or camera; may be repeated",
    )
    add("--by", metavar="NAME", help="also score each value of this apart; as for --group")
    add(
        "--split",
        choices=("auto", "groups", "random"),
        default="auto",
        help="auto keeps a given test split; groups ignores it; random also ignores groups (leaky)",
    )
    add("--folds", type=int, default=5, metavar="K", help="for cross-validation (default 5)")
    add("--seed", type=int, default=0, metavar="N", help="for splits and training (default 0)")


def add_tiles(parser: argparse.ArgumentParser, overlap: float | None = 0.0) -> None:
    parser.add_argument(
        "--tile", type=int, metavar="PX", help="cut pictures into tiles of this side"
    )
    parser.add_argument(
        "--overlap", type=float, default=overlap, metavar="SHARE", help="of tiles, such as 0.25"
    )


def add_spray(parser: argparse.ArgumentParser, title: str) -> Any:
    group = parser.add_argument_group(title)
    add = group.add_argument
    add("--spray", metavar="CLASS", help="the class to spray")
    add("--cell", type=float, metavar="METRES", help="the side of a cell that is sprayed or not")
    add("--least-cover", type=float, metavar="SHARE", help="of a cell, to spray it (default: any)")
    add("--margin", type=float, metavar="METRES", help="also spray this far around (default 0)")
    return group


def add_address(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=8000, help="0 takes a free one (default 8000)")
    parser.add_argument("--host", default="127.0.0.1", help="any other address needs a token")
    parser.add_argument("--token", help="what clients must send; or set SORTAL_TOKEN")


def add_cluster(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cluster", metavar="ADDRESS", help="do the work on this Dask scheduler")


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        dest="settings",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="a method's settings; `sortal methods` lists them",
    )


def parse_settings(pairs: list[str]) -> dict[str, str]:
    if strange := [pair for pair in pairs if "=" not in pair]:
        raise SortalError(f"--set takes NAME=VALUE, not {strange[0]!r}. Put DATA before --set.")
    return dict(pair.split("=", 1) for pair in pairs)


def comma_list(convert: Callable[[str], Any]) -> Callable[[str], list[Any]]:
    def comma_separated(text: str) -> list[Any]:
        return [convert(item.strip()) for item in text.split(",")]

    return comma_separated


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)
