"""The manual's `sh` and `python` examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest
from manual import examples_of, pages_of, run_examples

PAGES = pages_of(Path(__file__).resolve().parents[1])


@pytest.mark.slow
@pytest.mark.parametrize("path", list(filter(examples_of, PAGES)), ids=lambda path: path.name)
def test_examples_run(path, run, photos, cli, tmp_path):
    run_examples(path, tmp_path, run, photos, cli)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / (target or path.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
