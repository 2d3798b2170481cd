"""Time the searches beside `GridSearchCV`, compare their scores, and write the tables."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.publishing import collect, describe_run, new_parser, parse, replace_generated
from benchmarks.report import Row
from benchmarks.search.contest import CASES, MEMORY_ROWS, Contest, memory
from benchmarks.search.report import SECTIONS, tables


def main() -> None:
    parser = new_parser("benchmarks.search", __doc__)
    names, add = [case.name for case in CASES], parser.add_argument
    add("--cases", nargs="+", default=names, choices=names)
    add("--measure", nargs="*", default=list(SECTIONS), choices=list(SECTIONS))
    add("--patience", type=float, default=60, help="a peer that takes more seconds runs only once")
    add("--out", type=Path, default=Path("build/search.json"), help="the file for the results")
    options = parse(parser, None)
    options.out.parent.mkdir(parents=True, exist_ok=True)
    results = collect(_measured(options), tables, options.out, options.keep)
    page = f"{describe_run(options.repeats)}\n\n{tables(results)}"
    print(page)
    if any(SECTIONS[m].wrong(n, row) for m, rows in results.items() for n, row in rows.items()):
        sys.exit("Some answers are wrong.")
    if options.publish:
        replace_generated(options.publish / "search.md", page)


def _measured(options: argparse.Namespace) -> Iterator[tuple[str, str, Row]]:
    for case in (case for case in CASES if case.name in options.cases):
        kinds = ["fit", "own_grid"] if case.search == "SVCCV" else ["fit"]
        if wanted := [measure for measure in kinds if measure in options.measure]:
            contest = Contest(case, options.data, options.repeats, options.patience)
            yield from ((measure, case.name, getattr(contest, measure)()) for measure in wanted)
    for columns in (8, 40) if "memory" in options.measure else ():
        yield "memory", f"{MEMORY_ROWS:,} × {columns}", memory(columns)


if __name__ == "__main__":
    main()
