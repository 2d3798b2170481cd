"""The searches' results as Markdown tables, each row judged against its target."""

from statistics import geometric_mean

import numpy as np

from benchmarks import report
from benchmarks.report import Results, Row, Section, _unless, duration, speed_up, unconverged, under
from benchmarks.search.contest import MEMORY_CACHE_MB

MEAN_TARGET, KERNEL_TARGET, LINEAR_TARGET = 20, 10, 5
ACCURACY_LOSS, TIME_SHARE = 0.003, 1 / 3
# A larger difference between the two best scores cannot come from rows on the boundary.
BEST_DIFFERENCE = 0.002


def _fit_cells(row: Row) -> dict[str, str]:
    differences = np.abs(np.subtract(*row["scores"]))
    return {
        "Rows × columns": "{:,} × {:,}".format(*row["shape"]),
        "Search": f"`{row['search']}`, {len(differences)} cells",
        "widemargin": duration(row["ours"]),
        "`GridSearchCV`": duration(row["theirs"]) + " (one run)" * (row["runs"] == 1),
        "Speed-up": f"{speed_up(row):.1f}×",
        "Best peer": row["peer"],
        "Best scores": "{:.4f}, {:.4f}".format(*row["best"]),
        "Cells within 0.001": f"{(differences <= 1e-3).sum()}",
    }


def _fit_miss(name: str, row: Row) -> str | None:
    return under(row, LINEAR_TARGET if row["search"] == "LinearSVCCV" else KERNEL_TARGET)


def _fit_fault(name: str, row: Row) -> str | None:
    agrees = abs(row["best"][0] - row["best"][1]) <= BEST_DIFFERENCE
    return unconverged(name, row) or _unless(agrees, "the best scores differ")


def _own_cells(row: Row) -> dict[str, str]:
    full, own = row["full"], row["own"]
    return {
        "Cells": f"{own['cells']} of {full['cells']}",
        "Time": f"{duration(own['seconds'])} of {duration(full['seconds'])}",
        "Share": f"{own['seconds'] / full['seconds']:.0%}",
        "Test accuracy": f"{own['accuracy']:.2%}",
        "The full grid's": f"{full['accuracy']:.2%}",
    }


def _own_miss(name: str, row: Row) -> str | None:
    full, own = row["full"], row["own"]
    quick = own["seconds"] <= TIME_SHARE * full["seconds"]
    accurate = own["accuracy"] >= full["accuracy"] - ACCURACY_LOSS
    return _unless(accurate, "over 0.3 points worse") or _unless(quick, "over a third of the time")


def _memory_cells(row: Row) -> dict[str, str]:
    return {
        "Time": duration(row["seconds"]),
        "Kernel matrix": f"{row['matrix_mb']:,.0f} MB",
        "`cache_size`": f"{MEMORY_CACHE_MB} MB",
        "Added at the peak": f"{row['added_mb']:,.0f} MB",
    }


def _memory_miss(name: str, row: Row) -> str | None:
    return _unless(row["added_mb"] <= MEMORY_CACHE_MB, "over the budget")


SECTIONS = {
    "fit": Section("A given grid", _fit_cells, _fit_miss, _fit_fault),
    "own_grid": Section("With no grid", _own_cells, _own_miss),
    "memory": Section("Memory", _memory_cells, _memory_miss),
}


def _means(rows: dict[str, Row]) -> list[str]:
    ratios = [speed_up(row) for row in rows.values() if row["search"] != "LinearSVCCV"]
    if not ratios:
        return []
    mean = f"**{geometric_mean(ratios):.1f}×** (target {MEAN_TARGET}×)"
    return [f"Geometric mean over the {len(ratios)} kernel cases: {mean}.", ""]


def tables(results: Results) -> str:
    return report.section_tables(results, SECTIONS, _means)
