"""The commands that use a finished model."""

from typing import Any

import sortal
from sortal.cli import flags
from sortal.cli.terminal import show, show_rows


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "predict", _predict, "classify files or folders")
    flags.add_model(parser)
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="files, folders or .zip archives")
    add("--out", metavar="FILE", help="write here; a killed run then resumes")
    add("--json", dest="as_json", action="store_true", help="a JSON list instead of CSV")
    add(
        "--top", type=flags.positive_int, default=0, metavar="K", help="add the K likeliest classes"
    )
    add("--probabilities", action="store_true", help="add every class's probability")
    add("--sort-into", metavar="DIR", help="copy each file into DIR/LABEL/; never overwrites")
    add("--annotate", metavar="DIR", help="write each record's beats as DIR/RECORD.sortal (WFDB)")
    flags.add_tiles(parser, overlap=None)
    flags.add_cluster(parser)
    add("--map", dest="map_into", metavar="DIR", help="write tiles' overlays, cover and GeoJSON")
    add(
        "--leads",
        type=flags.comma_list(str),
        metavar="A,B",
        help="a record's leads or channels that stand for the model's, in order",
    )
    add("--segments", action="store_true", help="join a recording's equal windows into events")
    add(
        "--rate",
        type=float,
        metavar="HZ",
        help="of a recording without times (default: the model's)",
    )
    add("--fps", type=float, help="frames a second of a video, or of camera:0 (default 1)")
    add = flags.add_spray(parser, "a sprayer's map of each GeoTIFF, with --map").add_argument
    add("--spray-rate", type=float, metavar="RATE", help="in the terminal's unit (default 100)")

    parser = flags.add_command(commands, "explain", _explain, "show where a model finds its answer")
    flags.add_model(parser)
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="files or folders")
    add("--out", metavar="DIR", required=True, help="the folder for the heat maps")
    add("--label", metavar="CLASS", help="show what speaks for this class, not for the answer")

    parser = flags.add_command(commands, "bench", _bench, "time a model on this machine")
    flags.add_model(parser)
    parser.add_argument("inputs", metavar="INPUT", nargs="*", help="by default a made-up one")
    parser.add_argument("--seconds", type=float, default=3, help="how long to run (default 3)")

    parser = flags.add_command(commands, "serve", _serve, "answer over HTTP, with a web page")
    parser.add_argument("model", metavar="MODEL", nargs="?", help="without one, forensics alone")
    flags.add_address(parser)
    add = parser.add_argument
    add("--max-megabytes", type=flags.positive_int, default=100, help="a request (default 100)")
    add("--max-queue", type=flags.positive_int, default=64, help="requests at once (default 64)")


def _explain(**given: Any) -> int:
    return show_rows(sortal.explain(**given))


def _bench(**given: Any) -> None:
    show(sortal.bench(**given))


def _serve(**given: Any) -> None:
    sortal.serve(**given)


def _predict(**given: Any) -> int:
    from sortal.core.api.bulk import predict_to_table

    return int(predict_to_table(**given).failed > 0)
