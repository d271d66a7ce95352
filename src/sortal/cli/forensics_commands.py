"""The commands for edited pictures: forensics and forge."""

import argparse
import shlex
from typing import Any

import sortal
from sortal.cli import flags
from sortal.cli.terminal import show, show_rows
from sortal.core.files import display_name
from sortal.core.workers import log


def add_commands(commands: flags.Commands) -> None:
    parser = flags.add_command(commands, "forensics", _forensics, "look for traces of editing")
    add = parser.add_argument
    add("images", metavar="IMAGE", nargs="+", help="files, folders or .zip archives")
    add("--out", metavar="DIR", required=True, help="the folder for the pages and heat maps")
    add("--against", metavar="FOLDER", help="find near copies here, and show what differs")
    add("--json", dest="as_json", action="store_true", help="print all findings as JSON, not CSV")

    parser = flags.add_command(commands, "forge", _forge, "make labelled forgeries to train on")
    parser.argument_default = argparse.SUPPRESS
    add = parser.add_argument
    add("photos", metavar="PHOTOS", nargs="+", help="untouched photos: files or folders")
    add("--out", metavar="DATA", required=True, help="a new folder")
    add("--pairs", type=int, metavar="N", help="of an untouched and an edited crop (default 600)")
    add("--size", type=int, metavar="PX", help="of a crop (default 384)")
    add("--edits", type=flags.comma_list(str), metavar="A,B", help="by default all six kinds")
    add("--qualities", type=flags.comma_list(int), metavar="Q,Q", help="(default 70,80,90,95)")
    add("--seed", type=int, metavar="N", help="(default 0)")
    parser.argument_default = None


def _forensics(as_json: bool, **given: Any) -> int:
    found = sortal.forensics(**given)
    log.info("Open index.html in %s.", display_name(given["out"]))
    if as_json:
        return show_rows([one.to_dict() for one in found], as_json=True)
    return show_rows(
        [
            {
                "path": one.path,
                "suspicion": None if one.error else one.suspicion,
                "findings": ";".join(dict.fromkeys(clue.cue for clue in one.findings)),
                "error": one.error,
            }
            for one in found
        ]
    )


def _forge(**given: Any) -> None:
    folder = shlex.quote(display_name(sortal.forge(**given)))
    show(f"Next: sortal train {folder} --method traces --out RUN")
