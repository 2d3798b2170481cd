"""What the benchmark commands share: their options, their saved rows, and their pages."""

import argparse
import json
import platform
import re
import sys
from collections.abc import Callable, Iterable
from datetime import date
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from joblib import cpu_count

from benchmarks.report import Results, Row
from widemargin.files.output import write_whole

DOCS = Path(__file__).parent.parent / "docs"
START, END = "<!-- generated: start -->", "<!-- generated: end -->"


def new_parser(module: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {module}", description=description)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    return parser


def parse(
    parser: argparse.ArgumentParser, arguments: list[str] | None, has_page: bool = True
) -> argparse.Namespace:
    """Add `--repeats`, and `--keep` and `--publish` for a command with a page, and check them."""
    add = parser.add_argument
    add("--repeats", type=int, default=3, help="timed turns for each figure (default: 3)")
    if has_page:
        add("--keep", action="store_true", help="keep the rows in OUT that are not measured again")
        add("--publish", nargs="?", type=Path, const=DOCS, metavar="DOCS", help="update the docs")
    options = parser.parse_args(arguments)
    if options.repeats < (3 if has_page and options.publish else 1):
        parser.error("--repeats must be at least 1" + ", and at least 3 to publish" * has_page)
    return options


def collect(
    rows: Iterable[tuple[str, str, Row]], tables: Callable[[Results], str], saved: Path, keep: bool
) -> Results:
    """Show and save each row as soon as it is measured. It comes after its measure and its case."""
    results: Results = json.loads(saved.read_text()) if keep and saved.exists() else {}
    for measure, name, row in rows:
        print(tables({measure: {name: row}}).splitlines()[4], file=sys.stderr, flush=True)
        results.setdefault(measure, {})[name] = row
        write_whole(saved, json.dumps(results, indent=1))
    return results


def describe_run(repeats: int) -> str:
    cpuinfo = Path("/proc/cpuinfo")
    text = cpuinfo.read_text() if cpuinfo.exists() else ""
    found = re.search(r"model name\s*: (.*)", text)
    processor = found[1] if found else platform.processor() or platform.machine()
    vectors = "".join(f", {name}" for name in ("avx2", "avx512f") if name in text.split())
    packages = ["widemargin", "numpy", "numba", "scikit-learn"]
    has_intelex = find_spec("sklearnex") is not None
    versions = [f"{p} {version(p)}" for p in packages + ["scikit-learn-intelex"] * has_intelex]
    return (
        f"Measured on {date.today()} with {cpu_count()} cores ({processor}{vectors}), "
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(versions)}"
        f"{'' if has_intelex else ', and without scikit-learn-intelex'}. Median of {repeats}."
    )


def replace_generated(path: Path, page: str) -> None:
    text = path.read_text(encoding="utf-8")
    before, after = text[: text.index(START)], text[text.index(END) :]
    write_whole(path, f"{before}{START}\n\n{page}\n{after}")
