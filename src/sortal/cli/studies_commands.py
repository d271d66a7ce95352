"""The commands for studies: compare, tune, reproduce and repeat."""

from typing import Any

import sortal
from sortal.cli import flags
from sortal.cli.terminal import show

PAPERS = "manipulation-detection, feature-aggregation, dropout-elu, half-gaussian-pooling, earprint"


def add_commands(commands: flags.Commands) -> None:
    compare = flags.add_command(commands, "compare", _compare, "rank methods, with paired tests")
    compare.add_argument(
        "--methods",
        required=True,
        metavar="A,B,...",
        help="each a NAME, NAME:SETTING=VALUE:..., or a CSV file of another tool's predictions",
    )
    compare.add_argument(
        "--seeds",
        type=flags.positive_int,
        metavar="N",
        help="for networks (default 1, or 3 on a given split)",
    )

    tune = flags.add_command(commands, "tune", _tune, "search a method's settings")
    add = tune.add_argument
    add("--method", metavar="M", help="see `sortal methods`")
    add("--trials", type=flags.positive_int, default=20, metavar="N", help="(default 20)")
    add("--budget", type=float, metavar="SECONDS", help="begin no trial after this long")
    add("--search", choices=("optuna", "grid", "one-at-a-time"), default="optuna")
    add("--space", nargs="+", metavar="NAME=A,B|NAME=LOW..HIGH", help="or one TOML file of such")
    add("--metric", default="accuracy", help="or balanced_accuracy, macro_f1 or roc_auc")

    reproduce = flags.add_command(commands, "reproduce", _reproduce, "run a paper's experiment")
    reproduce.add_argument("paper", metavar="PAPER", help=PAPERS)
    reproduce.add_argument("--quick", action="store_true", help="a shortened run, labelled as one")
    reproduce.add_argument(
        "--seeds", type=flags.positive_int, default=1, metavar="N", help="(default 1)"
    )

    for parser in (compare, tune, reproduce):
        for add_flags in (flags.add_data, flags.add_settings, flags.add_weights, flags.add_cluster):
            add_flags(parser)

    parser = flags.add_command(commands, "repeat", _repeat, "make a run again from its record")
    parser.add_argument("earlier", metavar="RUN", help="the folder of a train or a study")
    parser.add_argument("--out", metavar="NEW", required=True, help="the folder for the results")
    parser.add_argument("--data", metavar="DATA", help="where the data is now, if it has moved")


def _compare(settings: list[str], pictures: bool, **given: Any) -> None:
    show(sortal.compare(settings=flags.parse_settings(settings), **given))


def _tune(settings: list[str], space: list[str] | None, **given: Any) -> None:
    is_file = space is not None and len(space) == 1 and "=" not in space[0]
    values = space[0] if space and is_file else flags.parse_settings(space or [])
    show(sortal.tune(settings=flags.parse_settings(settings), space=values, **given))


def _reproduce(settings: list[str], pictures: bool, **given: Any) -> None:
    show(sortal.reproduce(settings=flags.parse_settings(settings), **given))


def _repeat(earlier: str, out: str, data: str | None) -> None:
    show(sortal.repeat(earlier, out=out, **({"data": data} if data else {})))
