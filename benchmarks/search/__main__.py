"""Time the searches beside `GridSearchCV`, compare their scores, and write the tables."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.publishing import DOCS, describe_run, replace_generated
from benchmarks.report import Row
from benchmarks.search.contest import CASES, MEMORY_ROWS, Contest, memory
from benchmarks.search.report import SECTIONS, tables
from widemargin.files.output import write_whole


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search", description=__doc__)
    names, add = [case.name for case in CASES], parser.add_argument
    add("data", type=Path, help="the folder that holds the data sets")
    add("--cases", nargs="+", default=names, choices=names)
    add("--measure", nargs="*", default=list(SECTIONS), choices=list(SECTIONS))
    add("--repeats", type=int, default=3, help="timed turns for each figure (default: 3)")
    add("--patience", type=float, default=60, help="a peer that takes more seconds runs only once")
    add("--out", type=Path, default=Path("build/search.json"), help="the file for the results")
    add("--keep", action="store_true", help="keep the rows in OUT that are not measured again")
    add("--publish", action="store_true", help="update docs/search.md")
    options = parser.parse_args()
    options.out.parent.mkdir(parents=True, exist_ok=True)
    results = json.loads(options.out.read_text()) if options.keep and options.out.exists() else {}
    for measure, name, row in _measured(options):
        print(tables({measure: {name: row}}).splitlines()[4], file=sys.stderr, flush=True)
        results.setdefault(measure, {})[name] = row
        write_whole(options.out, json.dumps(results))
    page = f"{describe_run(options.repeats)}\n\n{tables(results)}"
    print(page)
    if any(SECTIONS[m].wrong(n, row) for m, rows in results.items() for n, row in rows.items()):
        sys.exit("Some answers are wrong.")
    if options.publish:
        replace_generated(DOCS / "search.md", page)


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
