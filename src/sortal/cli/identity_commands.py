"""The commands that recognise individuals."""

import argparse
from typing import Any

import sortal
from sortal.cli import flags
from sortal.cli.terminal import show, show_rows


def add_commands(commands: flags.Commands) -> None:
    def on_gallery(name: str, run: Any, about: str) -> argparse.ArgumentParser:
        parser = flags.add_command(commands, name, run, about)
        parser.add_argument("gallery", metavar="GALLERY", help="the gallery's file")
        return parser

    parser = on_gallery("enroll", _enroll, "add people to a gallery, or make one")
    parser.add_argument("data", metavar="DATA", help="a folder per person, or names like 001_1.bmp")
    parser.add_argument(
        "--person", metavar="NAME", help="DATA is a picture or folder of this person"
    )
    flags.add_layout_and_pattern(parser)
    flags.add_weights(parser)

    identify = on_gallery("identify", _identify, "say who is in each picture, if anyone enrolled")
    identify.add_argument(
        "--top", type=flags.positive_int, default=1, metavar="K", help="candidates"
    )
    verify = on_gallery("verify", _verify, "check the claim that a picture is of a person")
    verify.add_argument("person", metavar="PERSON")
    for parser in (identify, verify):
        parser.add_argument("inputs", metavar="INPUT", nargs="+", help="files or folders")
        parser.add_argument("--json", dest="as_json", action="store_true", help="instead of CSV")
        flags.add_false_accept_rate(parser)
        flags.add_weights(parser)

    on_gallery("forget", _forget, "remove a person from a gallery").add_argument(
        "person", metavar="PERSON"
    )

    parser = flags.add_command(commands, "biometrics", _biometrics, "run a recognition experiment")
    flags.add_data_and_run(parser)
    add = parser.add_argument
    add(
        "--protocol",
        choices=("closed", "open", "disjoint"),
        default="closed",
        help="(default closed)",
    )
    add(
        "--enrolled",
        type=flags.positive_int,
        metavar="N",
        help="pictures each (default two thirds)",
    )
    add(
        "--repeats",
        type=flags.positive_int,
        default=5,
        metavar="N",
        help="random draws (default 5)",
    )
    add("--backbone", default="dinov2", metavar="NAME", help="or a timm name, with the torch extra")
    add("--embeddings", action="store_true", help="DATA is a table or .npz of your own vectors")
    add("--label-column", metavar="NAME", help="the table's column of people")
    add("--seed", type=int, default=0, metavar="N")
    for add_flag in (flags.add_layout_and_pattern, flags.add_false_accept_rate, flags.add_weights):
        add_flag(parser)


def _enroll(**given: Any) -> None:
    show(sortal.enroll(**given))


def _identify(as_json: bool, **given: Any) -> int:
    return _show_matches(sortal.identify(**given), as_json)


def _verify(as_json: bool, **given: Any) -> int:
    return _show_matches(sortal.verify(**given), as_json)


def _show_matches(matches: list[Any], as_json: bool) -> int:
    most = max(len(match.candidates) for match in matches)
    rows = []
    for match in matches:
        row = {
            name: getattr(match, name) for name in ("path", "label", "score", "accepted", "error")
        }
        for rank, (name, score) in enumerate(
            match.candidates[1:] or [(None, None)] * (most - 1), 2
        ):
            row |= {f"label_{rank}": name, f"score_{rank}": score}
        rows.append(row)
    return show_rows(rows, as_json)


def _forget(**given: Any) -> None:
    show(sortal.forget(**given))


def _biometrics(**given: Any) -> None:
    show(sortal.biometrics(**given))
