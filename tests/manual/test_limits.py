"""docs/limits.md gives the figures that the source has."""

import csv
import re

import pytest
from manual.pages import PACKAGE, ROOT

UNITS = {None: 1, "MiB": 2**20, "GiB": 2**30, "GB": 10**9}
ROWS = re.findall(
    r"^\| (?!What |--- ).* \| (.*) \|$", (ROOT / "docs/limits.md").read_text("utf-8"), re.MULTILINE
)


@pytest.fixture(scope="module")
def constants():
    """Each module's own constants, as (subpackage, name, expression)."""
    return [
        (path.relative_to(PACKAGE).parts[0], name, expression)
        for path in PACKAGE.rglob("*.py")
        for name, expression in re.findall(r"^(\w+) = (.*)", path.read_text("utf-8"), re.MULTILINE)
    ]


@pytest.mark.parametrize("cell", ROWS)
def test_a_limit_is_its_constant(cell, constants):
    found = re.fullmatch(r"(\S+)(?: (\w+))? <!-- (?:(\w+):)?(\S+) -->", cell)
    figure, unit, package, name = found.groups()
    values = {
        eval(expression)
        for home, theirs, expression in constants
        if theirs == name and package in (None, home)
    }
    if name == "csv.field_size_limit":
        values = {csv.field_size_limit()}
    assert values == {float(figure.replace(",", "")) * UNITS[unit]}
