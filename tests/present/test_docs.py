"""The output that the tutorial and the reference show is what the code gives."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from widemargin.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAGES = ["tutorial.md", "explain.md"]
SESSIONS = re.findall(
    r"```console\n\$ widemargin (.*?)\n(.*?)```",
    "".join((DOCS / page).read_text(encoding="utf-8") for page in PAGES),
    re.DOTALL,
)


@pytest.mark.parametrize(("command", "shown"), SESSIONS, ids=range(len(SESSIONS)))
def test_commands(command, shown, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "88")
    with pytest.raises(SystemExit, check=lambda stop: not stop.code):
        main(shlex.split(command))
    printed = capsys.readouterr().out
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


@pytest.mark.parametrize("page", PAGES)
def test_python(page):
    result = doctest.testfile(str(DOCS / page), module_relative=False, encoding="utf-8")
    assert (result.failed, result.attempted > 0) == (0, True)
