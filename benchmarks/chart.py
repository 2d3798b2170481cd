"""The speed-ups as a picture."""

import io

from matplotlib.figure import Figure

from benchmarks.report import SECTIONS, Results, duration

PANELS = ("fit", "float32", "predict")


def chart(results: Results) -> bytes | None:
    """A PNG with one panel for each measurement, or None if none of them was made."""
    panels = {
        measure: {n: row for n, row in results[measure].items() if not section.wrong(n, row)}
        for measure, section in SECTIONS.items()
        if measure in PANELS and measure in results
    }
    names = list(dict.fromkeys(name for rows in panels.values() for name in rows))
    if not names:
        return None
    figure = Figure(
        figsize=(1.5 + 3.6 * len(panels), 1.3 + 0.36 * len(names)), layout="constrained"
    )
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (measure, rows) in zip(all_axes, panels.items(), strict=True):
        ratios = [row["ratio"] for row in rows.values()]
        bars = axes.barh([names.index(name) for name in rows], ratios, 0.66, color="#2a6fb0")
        labels = [f"{row['ratio']:.1f}×  ({duration(row['ours'])})" for row in rows.values()]
        axes.bar_label(bars, labels, padding=4, fontsize=9)
        axes.axvline(1, color="#d1641a", linewidth=1.2)
        axes.set_xlim(0, 1.6 * max([1, *ratios]))
        axes.set_title(SECTIONS[measure].title, loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(axis="y", length=0)
    all_axes[0].set_yticks(range(len(names)), names)
    all_axes[0].invert_yaxis()
    figure.supxlabel("Speed-up over the best peer (the orange line), and our time", fontsize=10)
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=130)
    return stream.getvalue()
