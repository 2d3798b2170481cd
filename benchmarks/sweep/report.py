"""Judging each cell, and the sweep's tables: one line for each input, one column for each size."""

import math
from collections.abc import Iterator

from benchmarks.report import Row, duration, table_line
from benchmarks.sweep.cell import FAMILIES, SIZES

# A cell may lose by this much, unless it has a start-up time to lose by.
ALLOWANCE_SECONDS = 0.001
# Where a peer takes longer than this, we must be that many times as fast.
SLOW_PEER_SECONDS, SLOW_PEER_TARGET = 1.0, 2.0
WORST_SHOWN = 5


def speed_up(row: Row) -> float:
    return row["theirs"] / row["ours"] if "theirs" in row else math.inf


def miss(row: Row) -> str | None:
    """Which target a cell does not reach."""
    if "error" in row:
        return f"failed: {row['error']}"
    if "theirs" not in row:
        return None
    if (loss := row["ours"] - row["theirs"]) > row.get("start_up", ALLOWANCE_SECONDS):
        return f"missed: {duration(loss)} slower"
    if row["theirs"] > SLOW_PEER_SECONDS and speed_up(row) < SLOW_PEER_TARGET:
        return f"missed: under {SLOW_PEER_TARGET:g}×"
    return None


def summary(name: str, row: Row) -> str:
    """One line, for following a run."""
    peer = f", {row['peer']} {duration(row['theirs'])}" if {"peer", "theirs"} <= {*row} else ""
    return f"{name}: {_figures(row).replace('**', '')}{peer}"


def tables(rows: list[Row]) -> str:
    raced = [row for row in rows if "theirs" in row]
    missed = [row for row in rows if miss(row)]
    lines = [
        f"Of {len(rows)} cells, {len(raced)} have a peer, and {len(missed)} miss a target.",
        "",
    ]
    lines += ["### The worst cells", "", *_worst(raced), ""]
    for family, title in FAMILIES.items():
        if own := [row for row in rows if row["family"] == family]:
            lines += [f"### {title}", "", *_by_size(own), ""]
    return "\n".join(lines)


def _worst(rows: list[Row]) -> Iterator[str]:
    """Every miss, and then the least speed-ups among the cells that take us over a millisecond."""
    ranked = sorted(rows, key=lambda r: (not miss(r), r["ours"] < ALLOWANCE_SECONDS, speed_up(r)))
    yield from _heading(["Feature", "Input", "Rows", "widemargin", "Best peer", "Its time"])
    for row in ranked[: max(WORST_SHOWN, sum(bool(miss(row)) for row in rows))]:
        names = [row["feature"], row["shape"], f"{row['rows']:,}"]
        yield table_line([*names, _figures(row), row.get("peer", ""), duration(row["theirs"])])


def _by_size(rows: list[Row]) -> Iterator[str]:
    """A set with a size of its own stands under the nearest one."""
    lines: dict[tuple[str, str], dict[int, str]] = {}
    for row in rows:
        size = nearest_size(row["rows"])
        own_size = "" if size == row["rows"] else f" ({row['rows']:,} rows)"
        lines.setdefault((row["feature"], row["shape"]), {})[size] = _figures(row) + own_size
    yield from _heading(["Feature", "Input", *(f"{size:,} rows" for size in SIZES)])
    for names, cells in lines.items():
        yield table_line([*names, *(cells.get(size, "") for size in SIZES)])


def nearest_size(rows: int) -> int:
    return min(SIZES, key=lambda size: abs(math.log(size / rows)))


def _heading(titles: list[str]) -> Iterator[str]:
    yield table_line(titles)
    yield table_line(["---"] * len(titles))


def _figures(row: Row) -> str:
    parts = [duration(row["ours"])] if "ours" in row else []
    if "theirs" in row:
        parts.append(f"{'>' if 'stopped' in row else ''}{speed_up(row):.1f}×")
    elif "orientation" in row:
        parts.append(f"no peer [{'>' * ('stopped' in row)}{duration(row['orientation'])}]")
    elif "ours" in row:
        parts.append("no peer")
    if "start_up" in row and speed_up(row) < 1:
        parts.append(f"start-up {duration(row['start_up'])}")
    if missed := miss(row):
        parts.append(f"**{missed}**")
    return ", ".join(parts)
