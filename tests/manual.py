"""Finding and running the `sh` and `python` examples of a manual."""

import re
import shlex
import shutil
from contextlib import chdir

import numpy as np
from helpers import waves


def pages_of(root):
    return [root / "README.md", *sorted((root / "docs").glob("*.md"))]


def examples_of(page):
    """(language, code) pairs."""
    return re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_examples(page, folder, run, photos, cli):
    """In a new folder that holds the `photos`, `run` and `signals.csv` which the manual names."""
    shutil.copytree(photos, folder / "photos")
    shutil.copytree(run.folder, folder / "run")
    np.savetxt(folder / "signals.csv", np.column_stack(waves(20, 30)), delimiter=",")
    with chdir(folder):
        for language, code in examples_of(page):
            if language == "python":
                exec(code, {})
                continue
            for line in code.splitlines():
                status, _, messages = cli(*shlex.split(line, comments=True)[1:])
                assert status == 0, (page.name, line, messages)
