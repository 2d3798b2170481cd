"""The `widemargin` command. Each command has one file, which imports heavy modules when it runs."""

import sys

from cyclopts import App

from widemargin import __version__
from widemargin.cli.explain import explain
from widemargin.core.errors import InputError

app = App(
    name="widemargin",
    help="Support vector machines: exact on paper, fast on real data, certified every time.",
    version=__version__,
)
app.command(explain)


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments)
    except InputError as error:
        sys.exit(f"widemargin: {error}")
