"""Time the linear models beside their peers, check their answers, and write the tables."""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import product
from pathlib import Path

from benchmarks.cases import Case
from benchmarks.linear import scale
from benchmarks.linear.cases import CASES, HELD_OUT
from benchmarks.linear.contest import LEAST_SECONDS, LinearContest, Row
from benchmarks.linear.report import SECTIONS, tables
from benchmarks.publishing import collect, describe_run, new_parser, parse, replace_generated
from benchmarks.worker import WorkerError
from widemargin.files.output import write_whole

PAGE = "linear-benchmarks.md"


def main(arguments: list[str] | None = None) -> None:
    options = _parse(arguments)
    (options.out / "searches").mkdir(parents=True, exist_ok=True)
    results = collect(_measured(options), tables, options.out / "results.json", options.keep)

    peer = (
        f" LIBLINEAR is version {version('liblinear-official')}." if find_spec("liblinear") else ""
    )
    page = f"{describe_run(options.repeats)}{peer}\n\n{tables(results)}"
    write_whole(options.out / "report.md", page)
    print(page)
    wrong = [n for m, rows in results.items() for n, r in rows.items() if SECTIONS[m].wrong(n, r)]
    if wrong:
        sys.exit(f"These failed: {', '.join(wrong)}")
    if options.publish:
        replace_generated(options.publish / PAGE, page)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = new_parser("benchmarks.linear", __doc__)
    add = parser.add_argument
    add("--cases", nargs="+", default=[""], metavar="NAME", help="cases, by how their names start")
    add("--measure", nargs="*", default=list(SECTIONS), choices=list(SECTIONS))
    add("--limit", type=float, default=LEAST_SECONDS, help="seconds that a peer's fit always gets")
    add("--out", type=Path, default=Path("build/linear"), help="the folder for the results")
    return parse(parser, arguments)


def _measured(options: argparse.Namespace) -> Iterator[tuple[str, str, Row]]:
    def on_case(measure: str, case: Case) -> Row:
        if not (options.data / case.file).is_file():
            sys.exit(f"{case.name} needs {options.data / case.file}, which is not there")
        data, searches = case.load(options.data), options.out / "searches"
        return getattr(
            LinearContest(case, data, options.repeats, searches, options.limit), measure
        )()

    jobs = [(case.group, case.name, partial(on_case, case.group, case)) for case in CASES]
    for case in CASES:
        if case.group == "fit" and not case.name.startswith(HELD_OUT):
            jobs.append(("small", case.name, partial(on_case, "small", case)))
    for layout, loss in product(scale.ROWS, ("squared_hinge", "hinge")):
        name = f"{layout}-{loss.split('_')[0]}"
        jobs.append(("scale", name, partial(scale.measure, layout, loss, options.repeats)))
    for measure, name, run in jobs:
        if measure in options.measure and name.startswith(tuple(options.cases)):
            try:
                row = run()
            except WorkerError as error:
                row = {"error": str(error)}
            yield measure, name, row


if __name__ == "__main__":
    main()
