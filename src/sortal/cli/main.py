"""Parsing the command line, and turning outcomes into exit statuses."""

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import NoReturn

from sortal.cli import forensics_commands as forensics
from sortal.cli import identity_commands as identity
from sortal.cli import labelling_commands as labelling
from sortal.cli import predicting_commands as predicting
from sortal.cli import studies_commands as studies
from sortal.cli import training_commands as training
from sortal.cli.terminal import PrintableFormatter, printable
from sortal.core.errors import SortalError
from sortal.core.workers import quiet
from sortal.version import __version__

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise SortalError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")


def build_parser() -> Parser:
    parser = Parser(
        prog="sortal",
        description="Labelled images or signals in; a classifier and an honest score out.",
        epilog="Start with `sortal demo`, or `sortal train DATA --out RUN` on a folder per class.",
    )
    parser.add_argument("--version", action="version", version=f"sortal {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in (training, predicting, labelling, studies, identity, forensics):
        module.add_commands(commands)
    for command in commands.choices.values():
        command.add_argument("--quiet", action="store_true", help="show no progress")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
    log, handler = logging.getLogger("sortal"), logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    log.addHandler(handler)
    try:
        parser = build_parser()
        given = vars(parser.parse_args(arguments))
        if "run" not in given:
            parser.print_help()
            return 0
        log.setLevel(logging.INFO)
        with quiet() if given.pop("quiet") else nullcontext():
            status = given.pop("run")(**given)
        sys.stdout.flush()
        return int(status or 0)
    except SortalError as error:
        print(printable(f"sortal: {error}"), file=sys.stderr)
        return REFUSED
    except MemoryError:
        print("sortal: Out of memory. Close other programs, or use less data.", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        print("\nsortal: Stopped. What was computed is kept for the next run.", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes standard output once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:  # Such as standard output on a full disk.
        print(printable(f"sortal: {error}"), file=sys.stderr)
        return REFUSED
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
