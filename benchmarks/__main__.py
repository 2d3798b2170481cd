"""Time widemargin beside its peers, check its answers, and write the tables and the chart."""

import argparse
import json
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks import footprint, report
from benchmarks.cases import CASES, Case
from benchmarks.chart import chart
from benchmarks.contest import Contest, Row, Settings
from benchmarks.publishing import describe_run, new_parser, parse, replace_generated
from benchmarks.worker import WorkerError
from widemargin.files.output import write_whole

CHART = "images/benchmark.png"

_FOR_SVC = ["fit", "limit", "float32", "agreement", "predict", "one-row", "small-fit", "cores"]
MEASURES_OF_GROUP = {
    "classification": [*_FOR_SVC, "probability"],
    "held-out": _FOR_SVC,
    "formulations": ["fit", "limit"],
    "unscaled": ["unscaled"],
}
WITHOUT_CASES = {"memory": footprint.memory, "start-up": footprint.start_up}


def main(arguments: list[str] | None = None) -> None:
    options = _parse(arguments)
    saved = options.out / "results.json"
    record: dict[str, Any] = {"runs": [], "results": {}}
    if options.keep and saved.exists():
        record = json.loads(saved.read_text())
    if options.measure:
        record["runs"].append(describe_run(options.repeats))
    (options.out / CHART).parent.mkdir(parents=True, exist_ok=True)
    for measure, name, row in _measure(options):
        print(report.summary(measure, name, row), file=sys.stderr, flush=True)
        record["results"].setdefault(measure, {})[name] = row
        write_whole(saved, json.dumps(record, indent=1))

    page = _write_page(record, options.out)
    write_whole(options.out / "report.md", page)
    print(page)
    if faults := report.faults(record["results"]):
        sys.exit("\n".join(["These failed:", *faults]))
    if options.publish:
        _publish(record, options.publish)


def _parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = new_parser("benchmarks", __doc__)
    add = parser.add_argument
    names, measures = [*MEASURES_OF_GROUP, *(case.name for case in CASES)], list(report.SECTIONS)
    add("--cases", nargs="+", choices=names, metavar="NAME", help=f"any of: {', '.join(names)}")
    add("--measure", nargs="*", choices=measures, metavar="NAME", help=", ".join(measures))
    add("--out", type=Path, default=Path("build/benchmarks"), help="the folder for the results")
    add("--cache", type=Path, help="the folder for peers' fits and times (default: OUT/cache)")
    add("--reuse-peers", action="store_true", help="take peers' times from the cache, for tuning")
    options = parse(parser, arguments)
    if options.measure is None:
        options.measure = [m for m in measures if not (options.cases and m in WITHOUT_CASES)]
    if options.publish and options.reuse_peers:
        parser.error("published figures need fresh peer times")
    for case, _ in _plan(options):
        if not (options.data / case.file).is_file():
            parser.error(f"{case.name} needs {options.data / case.file}, which is not there")
    return options


def _plan(options: argparse.Namespace) -> Iterator[tuple[Case, list[str]]]:
    for case in CASES:
        measures = [m for m in MEASURES_OF_GROUP[case.group] if m in options.measure]
        if measures and (not options.cases or {case.name, case.group} & set(options.cases)):
            yield case, measures


def _measure(options: argparse.Namespace) -> Iterator[tuple[str, str, Row]]:
    cache = options.cache or options.out / "cache"
    settings = Settings(cache, options.repeats, options.reuse_peers)
    for case, measures in _plan(options):
        with closing(Contest(case, case.load(options.data), settings)) as contest:
            for measure in measures:
                try:
                    row = getattr(contest, measure.replace("-", "_"))()
                except WorkerError as error:
                    row = {"error": str(error)}
                yield measure, case.name, row | {"repeats": options.repeats}
    for measure, run in WITHOUT_CASES.items():
        if measure in options.measure:
            yield from ((measure, name, row) for name, row in run().items())


def _write_page(record: dict[str, Any], folder: Path) -> str:
    """Write the chart under `folder`, and return the Markdown that shows it."""
    parts = list(dict.fromkeys(record["runs"]))
    if len(record["runs"]) > 1:
        parts.append(f"The rows come from {len(record['runs'])} runs, and each row from one.")
    if picture := chart(record["results"]):
        (folder / CHART).parent.mkdir(exist_ok=True)
        write_whole(folder / CHART, picture)
        parts.append(f"![Speed-up over the best peer on each case]({CHART})")
    return "\n\n".join([*parts, report.tables(record["results"])])


def _publish(record: dict[str, Any], docs: Path) -> None:
    rows = [row for measure in record["results"].values() for row in measure.values()]
    if any(row.get("reused") or row.get("repeats", 3) < 3 for row in rows):
        sys.exit("Not published: some kept rows come from a tuning run. Measure them again.")
    replace_generated(docs / "benchmarks.md", _write_page(record, docs))


if __name__ == "__main__":
    main()
