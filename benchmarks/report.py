"""Results as Markdown tables, each row judged against its target."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Any

from benchmarks.cases import CASES

Row = dict[str, Any]
# The rows of each measurement, by case.
Results = dict[str, dict[str, Row]]

# Each of two solvers may stop up to `tol` from the optimum.
BOUNDARY_TOLS = 2
# The least speed-up on each case of a group, and on the group's geometric mean.
FIT_TARGETS = {"classification": (3, 8), "held-out": (3, None), "formulations": (2, 4)}
GROUPS = {case.name: case.group for case in CASES}


def duration(seconds: float) -> str:
    if seconds < 0.1:
        return f"{seconds * 1000:#.3g} ms"
    return f"{seconds:#.3g} s" if seconds < 100 else f"{seconds:.0f} s"


def _nothing(name: str, row: Row) -> None:
    return None


@dataclass(frozen=True)
class Section:
    """`fault` says how a row's answer is wrong, and `miss` which target it does not reach."""

    title: str
    cells: Callable[[Row], dict[str, str]]
    miss: Callable[[str, Row], str | None] = _nothing
    fault: Callable[[str, Row], str | None] = _nothing

    def wrong(self, name: str, row: Row) -> str | None:
        return row.get("error") or self.fault(name, row)

    def verdict(self, name: str, row: Row) -> str:
        if wrong := self.wrong(name, row):
            return f"**failed**: {wrong}"
        return f"**missed**: {miss}" if (miss := self.miss(name, row)) else "ok"


def _race_cells(row: Row) -> dict[str, str]:
    return {
        "widemargin": duration(row["ours"]),
        "Best peer": row["peer"] + (" (kept time)" if row.get("reused") else ""),
        "Its time": duration(row["theirs"]),
        "Speed-up": f"{row['ratio']:.2f}×",
    }


def _fit_cells(row: Row) -> dict[str, str]:
    size = {"Rows × columns": "{:,} × {:,}".format(*row["shape"])}
    quality = {"Support": f"{row['support']:,}", "KKT violation": f"{row['kkt_violation']:.2e}"}
    return size | _race_cells(row) | quality


def _limit_cells(row: Row) -> dict[str, str]:
    multiply_add, exponential = row["rates"]
    return {
        "Values needed": f"{row['values'] / 1e6:,.1f} M",
        "Entries in a row": f"{row['entries']:.0f}",
        "GEMM, GFLOP/s": f"{2e-9 / multiply_add:.0f}",
        "exp, ns": f"{1e9 * exponential:.2f}",
        "Limit": duration(row["limit"]),
        "widemargin": duration(row["ours"]),
        "Distance": f"{row['ours'] / row['limit']:.1f}×",
    }


def _agreement_cells(row: Row) -> dict[str, str]:
    return {
        "Rows predicted": f"{row['rows']:,} {row['test_rows']} rows",
        "Rows that differ": str(row["differing"]),
        "Their largest \\|f\\|": f"{row['distance']:.1e}" if row["differing"] else "",
    }


def _two_settings(first: str, second: str, ratio: str) -> Callable[[Row], dict[str, str]]:
    return lambda row: {
        first: duration(row["first"]),
        second: duration(row["second"]),
        ratio: f"{row['ratio']:.2f}×",
        "Same bits each time": "yes" if row["repeatable"] else "no",
    }


def _unscaled_cells(row: Row) -> dict[str, str]:
    return {
        "Time": duration(row["ours"]),
        "Converged": "yes" if row["converged"] else "no",
        "KKT violation": f"{row['kkt_violation']:.1e}",
        "Duality gap": f"{row['duality_gap']:.1e}",
    }


def _memory_cells(row: Row) -> dict[str, str]:
    sizes = {"Data": "data_mb", "Added at the peak": "added_mb", "Allowed": "allowed_mb"}
    counts = {"Rows": f"{row['rows']:,}", "Support": f"{row['support']:,}"}
    megabytes = {title: f"{row[key]:.0f} MB" for title, key in sizes.items()}
    return counts | {"Time": duration(row["seconds"])} | megabytes


def _start_up_cells(row: Row) -> dict[str, str]:
    limit = f"{row['limit']:g} s" if row["limit"] else ""
    return {"Time": duration(row["seconds"]), "Limit": limit}


def _unless(holds: bool, otherwise: str) -> str | None:
    return None if holds else otherwise


def _at_least(target: float) -> Callable[[str, Row], str | None]:
    return lambda name, row: _unless(row["ratio"] >= target, f"under {target:g}×")


def speed_up(row: Row) -> float:
    return row["theirs"] / row["ours"]


def under(row: Row, target: float) -> str | None:
    return _unless(speed_up(row) >= target, f"under {target}×")


def unconverged(name: str, row: Row) -> str | None:
    return _unless(row["converged"], "not converged")


def _fit_miss(name: str, row: Row) -> str | None:
    return _at_least(FIT_TARGETS[GROUPS[name]][0])(name, row)


def _not_optimal(name: str, row: Row) -> str | None:
    return _unless(row["converged"] and row["kkt_violation"] <= row["tol"], "not converged")


def _disagrees(name: str, row: Row) -> str | None:
    return _unless(row["distance"] <= BOUNDARY_TOLS * row["tol"], "differs off the boundary")


def _unrepeatable(name: str, row: Row) -> str | None:
    return _unless(row["repeatable"], "not repeatable")


def _false_claim(name: str, row: Row) -> str | None:
    return _unless(row["converged"] or not row["claimed"], "wrongly certified")


def _unscaled_miss(name: str, row: Row) -> str | None:
    # In float64, the polynomial kernel's huge values may leave no room to reach `tol`.
    must_converge = name != "raw-svmguide1"
    return (
        _unless(row["ours"] < 10, "over 10 s")
        or _unless(row["duality_gap"] <= 1e-3, "gap over 0.001")
        or _unless(row["converged"] or not must_converge, "not converged")
    )


def _memory_miss(name: str, row: Row) -> str | None:
    fits = _unless(row["added_mb"] <= row["allowed_mb"], "too much memory")
    return fits or _unless(row["support"] >= 50_000, "under 50,000 support vectors")


SECTIONS = {
    "fit": Section("Fit, float64", _fit_cells, _fit_miss, _not_optimal),
    "limit": Section("Distance from the machine's limit", _limit_cells),
    "float32": Section("Fit, float32", _fit_cells, _at_least(2), _not_optimal),
    "agreement": Section("Agreement with scikit-learn", _agreement_cells, fault=_disagrees),
    "predict": Section("Predict a batch", _race_cells, _at_least(2)),
    "one-row": Section("Predict one row", _race_cells, _at_least(1)),
    "small-fit": Section("Fit 100 rows", _race_cells, _at_least(1)),
    "cores": Section(
        "One core and two",
        _two_settings("One core", "Two cores", "Speed-up"),
        lambda name, row: _at_least(1.7)(name, row) if row["first"] > 1 else None,
        _unrepeatable,
    ),
    "probability": Section(
        "Probabilities",
        _two_settings("`probability=True`", "Plain fit", "Cost"),
        lambda name, row: _unless(row["ratio"] <= 2.5, "over 2.5×"),
        _unrepeatable,
    ),
    "unscaled": Section("Unscaled data", _unscaled_cells, _unscaled_miss, _false_claim),
    "memory": Section("Memory", _memory_cells, _memory_miss, unconverged),
    "start-up": Section(
        "Start-up",
        _start_up_cells,
        lambda name, row: _unless(not row["limit"] or row["seconds"] < row["limit"], "too slow"),
    ),
}


def summary(measure: str, name: str, row: Row) -> str:
    """One line, for following a run."""
    section = SECTIONS[measure]
    cells = {} if "error" in row else section.cells(row)
    figures = [f"{title} {cell}" for title, cell in cells.items() if cell]
    verdict = section.verdict(name, row).replace("**", "")
    return f"{name}, {measure}: " + "; ".join([*figures, verdict])


def faults(results: Results) -> list[str]:
    return [
        summary(measure, name, row)
        for measure, rows in results.items()
        for name, row in rows.items()
        if SECTIONS[measure].wrong(name, row)
    ]


def tables(results: Results) -> str:
    return section_tables(results, SECTIONS, _means)


def section_tables(
    results: Results, sections: dict[str, Section], means: Callable[[dict[str, Row]], Iterable[str]]
) -> str:
    """A table for each section that has rows. `means` gives the lines under that of the fits."""
    lines = []
    for measure, section in sections.items():
        if rows := results.get(measure):
            lines += [f"### {section.title}", "", *_table(section, rows), ""]
            if measure == "fit":
                lines += means(rows)
    return "\n".join(lines)


def _table(section: Section, rows: dict[str, Row]) -> Iterator[str]:
    cells = {name: section.cells(row) for name, row in rows.items() if "error" not in row}
    titles = list(next(iter(cells.values()), {}))
    yield table_line(["Case", *titles, "Check"])
    yield table_line(["---"] * (len(titles) + 2))
    for name, row in rows.items():
        figures = [cells.get(name, {}).get(title, "") for title in titles]
        yield table_line([name, *figures, section.verdict(name, row)])


def table_line(cells: list[str]) -> str:
    return "| " + " | ".join(cell.replace("\n", " ") for cell in cells) + " |"


def _means(rows: dict[str, Row]) -> Iterator[str]:
    for group, (_, target) in FIT_TARGETS.items():
        names = [name for name in GROUPS if GROUPS[name] == group]
        # A time counts only at full quality.
        counted = [n for n in names if n in rows and not SECTIONS["fit"].wrong(n, rows[n])]
        if target and counted:
            mean = geometric_mean(rows[name]["ratio"] for name in counted)
            yield (
                f"Geometric mean over {len(counted)} of the {len(names)} {group} cases: "
                f"**{mean:.2f}×** (target {target}×{'' if mean >= target else ', **missed**'}).\n"
            )
