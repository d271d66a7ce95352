"""The command that labels pictures."""

from typing import Any

import sortal
from sortal.cli import flags


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "label", _label, "label pictures quickly on a local page")
    add = parser.add_argument
    add("data", metavar="DATA", help="a folder of pictures, or a table of them")
    add(
        "--task",
        choices=("label", "labels", "pixels"),
        help="pixels: paint strokes on the pictures, for a class per pixel",
    )
    add("--out", metavar="TABLE", help="the labels (default: sortal-labels.csv in DATA)")
    add("--ignore-folders", action="store_true", help="DATA's folders are not classes")
    flags.add_layout_and_pattern(parser)
    add("--group", metavar="NAME", help="kept together for the running score; as for train")
    flags.add_bands(parser)
    flags.add_tiles(parser)
    flags.add_address(parser)
    flags.add_weights(parser)


def _label(**given: Any) -> None:
    sortal.label(**given)
