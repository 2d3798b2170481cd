"""The linear results as Markdown tables, each row judged against its target."""

from statistics import geometric_mean

from benchmarks import report
from benchmarks.linear.cases import HELD_OUT
from benchmarks.linear.peers import QUALITY
from benchmarks.report import Results, Row, Section, _unless, duration, speed_up, unconverged, under

MEAN_TARGET, KERNEL_TARGET, GROWTH_LIMIT = 4, 20, 13
LAYOUT_TARGETS = {"dense": 3, "sparse": 1}


def _our_cells(row: Row) -> dict[str, str]:
    return {
        "Rows × columns": "{:,} × {:,}".format(*row["shape"]),
        "widemargin": duration(row["ours"]),
        "Duality gap": f"{row['gap']:.1e}",
    }


def _race_cells(row: Row) -> dict[str, str]:
    over, ratio = "over " * row["stopped"], speed_up(row)
    times = {"Peer's time": over + duration(row["theirs"]), "Speed-up": f"{over}{ratio:.1f}×"}
    return _our_cells(row) | times


def _fit_cells(row: Row) -> dict[str, str]:
    peer = row.get("peer", "none finished")
    return _race_cells(row) | {"Best peer": peer, "Objective": f"{row['objective']:.6f}"}


def _small_cells(row: Row) -> dict[str, str]:
    titles = {"small_fit": "Fit 100 rows", "one_row": "Predict one row", "batch": "Predict a batch"}
    return {
        title: f"{duration(row[key][0])} ({row[key][1] / row[key][0]:.1f}×)"
        for key, title in titles.items()
    }


def _small_miss(name: str, row: Row) -> str | None:
    return _unless(all(ours <= theirs for ours, theirs in row.values()), "slower")


def _allowed_mb(row: Row) -> float:
    return 2 * row["data_mb"] + 500


def _scale_cells(row: Row) -> dict[str, str]:
    return _our_cells(row) | {
        "A tenth of the rows": duration(row["tenth"]),
        "Growth": f"{row['ours'] / row['tenth']:.1f}×",
        "Data": f"{row['data_mb']:,.0f} MB",
        "Peak": f"{row['peak_mb']:,.0f} MB",
        "Allowed": f"{_allowed_mb(row):,.0f} MB",
    }


def _scale_miss(name: str, row: Row) -> str | None:
    grows = _unless(row["ours"] <= GROWTH_LIMIT * row["tenth"], f"grows over {GROWTH_LIMIT}×")
    return _unless(row["peak_mb"] <= _allowed_mb(row), "too much memory") or grows


def _fit_fault(name: str, row: Row) -> str | None:
    return unconverged(name, row) or _unless(row["objective"] <= 1 + QUALITY, "not optimal")


SECTIONS = {
    "fit": Section(
        "`LinearSVC`", _fit_cells, lambda _, r: under(r, LAYOUT_TARGETS[r["layout"]]), _fit_fault
    ),
    "regression": Section("`LinearSVR`", _our_cells, fault=unconverged),
    "kernel": Section(
        '`SVC(kernel="linear")`', _race_cells, lambda _, r: under(r, KERNEL_TARGET), unconverged
    ),
    "scale": Section("Millions of rows", _scale_cells, _scale_miss, unconverged),
    "small": Section("Small fits and prediction", _small_cells, _small_miss),
}


def tables(results: Results) -> str:
    return report.section_tables(results, SECTIONS, _mean)


def _mean(rows: dict[str, Row]) -> list[str]:
    """A case that no peer finished is left out, although its speed-up is the greatest."""
    tuned = {name: row for name, row in rows.items() if not name.startswith(HELD_OUT)}
    ratios = [
        speed_up(row)
        for name, row in tuned.items()
        if not SECTIONS["fit"].wrong(name, row) and not row["stopped"]
    ]
    if not ratios:
        return []
    mean = geometric_mean(ratios)
    return [
        f"Geometric mean over the {len(ratios)} of {len(tuned)} cases that a peer finished, "
        f"without the held-out sets: **{mean:.1f}×** (target {MEAN_TARGET}×"
        f"{'' if mean >= MEAN_TARGET else ', **missed**'}).\n"
    ]
