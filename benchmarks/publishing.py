"""Putting a run's results on a page of the docs, with the machine that they came from."""

import platform
import re
from datetime import date
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from joblib import cpu_count

from widemargin.files.output import write_whole

DOCS = Path(__file__).parent.parent / "docs"
START, END = "<!-- generated: start -->", "<!-- generated: end -->"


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
