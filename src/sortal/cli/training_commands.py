"""The commands that read DATA for a model: demo, inspect, train, evaluate and audit."""

import json
from typing import Any

import sortal
from sortal.cli import flags
from sortal.cli.terminal import show

_MISSES = "the sprayer's map whose misses the report gives, for GeoTIFFs"


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "demo", _demo, "train on digits that come with Sortal")
    parser.add_argument("--out", metavar="RUN", default="sortal-demo", help="(default sortal-demo)")
    flags.add_weights(parser)

    parser = flags.add_command(commands, "inspect", _inspect, "show how data would be read")
    flags.add_data_alone(parser)
    parser.add_argument("--json", dest="as_json", action="store_true", help="name every file")
    flags.add_reading(parser)
    parser.add_argument(
        "--group", action="append", metavar="NAME", help="a column of groups, which is no label"
    )

    parser = flags.add_command(commands, "train", _train, "audit data, train a model and score it")
    flags.add_data(parser)
    parser.add_argument("--method", metavar="M", help="see `sortal methods`")
    parser.add_argument(
        "--effort",
        choices=("fast", "best"),
        default="fast",
        help="best takes minutes, and errs less",
    )
    parser.add_argument(
        "--budget", type=float, metavar="SECONDS", help="for --effort best (default 1800)"
    )
    flags.add_settings(parser)
    flags.add_cluster(parser)
    parser.add_argument("--positive", metavar="CLASS", help="of two classes, the one to find")
    parser.add_argument(
        "--recall", type=float, metavar="SHARE", help="how much of it to find (default 0.95)"
    )
    flags.add_weights(parser)
    flags.add_spray(parser, _MISSES)

    parser = flags.add_command(commands, "evaluate", _evaluate, "score a model or a gallery")
    flags.add_model(parser)
    parser.add_argument(
        "--new-subjects", action="store_true", help="subjects with learnt ones' names are others"
    )
    flags.add_false_accept_rate(parser)
    flags.add_data(parser)
    flags.add_spray(parser, _MISSES)

    parser = flags.add_command(commands, "audit", _audit, "find copies, leaks and wrong labels")
    flags.add_data(parser)
    flags.add_weights(parser)

    parser = flags.add_command(commands, "methods", _methods, "list the methods and their settings")
    parser.add_argument("names", metavar="M", nargs="*", help="show these alone")


def _methods(names: list[str]) -> None:
    show(sortal.methods(*names))


def _demo(**given: Any) -> None:
    show(sortal.demo(**given))


def _inspect(as_json: bool, **given: Any) -> None:
    overview = sortal.inspect(**given)
    if as_json:
        print(json.dumps(overview.to_dict(), ensure_ascii=False, indent=1))
    else:
        show(overview)


def _train(settings: list[str], **given: Any) -> None:
    show(sortal.train(settings=flags.parse_settings(settings), **given))


def _evaluate(**given: Any) -> None:
    show(sortal.evaluate(**given))


def _audit(**given: Any) -> None:
    show(sortal.audit(**given))
