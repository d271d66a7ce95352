"""The commands that use a finished model."""

from typing import Any

from sortal.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "predict", _predict, "classify files or folders")
    flags.add_model(parser)
    add = parser.add_argument
    add("inputs", metavar="INPUT", nargs="+", help="files, folders or .zip archives")
    add("--out", metavar="FILE", help="write here instead of to standard output")
    add("--json", dest="as_json", action="store_true", help="a JSON list instead of CSV")
    add(
        "--top", type=flags.positive_int, default=0, metavar="K", help="add the K likeliest classes"
    )
    add("--probabilities", action="store_true", help="add every class's probability")
    add("--sort-into", metavar="DIR", help="copy each file into DIR/LABEL/; never overwrites")
    add("--annotate", metavar="DIR", help="write each record's beats as DIR/RECORD.sortal (WFDB)")


def _predict(**given: Any) -> int:
    from sortal.api.bulk import predict_to_table

    return int(predict_to_table(**given).failed > 0)
