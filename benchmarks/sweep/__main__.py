"""Time every feature beside its best peer, at 100, 3,000 and 100,000 rows."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path

from benchmarks.publishing import describe_run, new_parser, parse, replace_generated
from benchmarks.sweep import report
from benchmarks.sweep.cell import FAMILIES, SIZES, Cell
from benchmarks.sweep.race import Race
from widemargin.files.output import write_whole


def main(arguments: list[str] | None = None) -> None:
    options = _parse(arguments)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    rows = json.loads(options.out.read_text()) if options.keep and options.out.exists() else {}
    with closing(Race(options.data, options.repeats, options.stop_at)) as race:
        for family, cell in _chosen(options):
            names = {"feature": cell.feature, "shape": cell.shape, "rows": cell.rows}
            rows[cell.name] = row = {"family": family} | names | race.run(cell)
            print(report.summary(cell.name, row), file=sys.stderr, flush=True)
            write_whole(options.out, json.dumps(rows, indent=1))
    page = f"{describe_run(options.repeats)}\n\n{report.tables(list(rows.values()))}"
    write_whole(options.out.with_suffix(".md"), page)
    if failed := [name for name, row in rows.items() if "error" in row]:
        sys.exit("\n".join(["These failed:", *failed]))
    if options.publish:
        replace_generated(options.publish / "sweep.md", page)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = new_parser("benchmarks.sweep", __doc__)
    add = parser.add_argument
    add("--families", nargs="*", choices=FAMILIES, default=list(FAMILIES))
    add("--only", default="", metavar="REGEX", help="cells whose 'feature, input, rows' matches")
    add("--rows", nargs="+", type=int, choices=SIZES, default=SIZES)
    add("--stop-at", type=float, default=2.25, help="stop a peer at this many times our time")
    add("--out", type=Path, default=Path("build/sweep.json"), help="the tables go beside it")
    return parse(parser, arguments)


def _chosen(options: argparse.Namespace) -> Iterator[tuple[str, Cell]]:
    for family in options.families:
        for cell in import_module(f"benchmarks.sweep.{family}").cells():
            if report.nearest_size(cell.rows) in options.rows and re.search(
                options.only, cell.name
            ):
                yield family, cell


if __name__ == "__main__":
    main()
