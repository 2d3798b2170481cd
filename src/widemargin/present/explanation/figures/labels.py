"""Placing labels so that none covers another label or a point."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, offset_copy
from mpl_toolkits.mplot3d import proj3d

from widemargin.core.arrays import Array
from widemargin.present.figures import canvas

# With more rows than this, only the support vectors are named, and then only if they are as few.
MAX_NAMED_ROWS = 16
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
_COMPASS = np.radians([45, 135, -45, -135, 90, -90, 0, 180, 20, 160, -20, -160, 70, 110, -70, -110])


class Labeller:
    """Works in pixels, so make one only after the axes' limits are set.

    A label takes the first of its possible places that is clear of other points and crosses the
    fewest lines. If every place would cover a label or a point, it is left out, and the method
    returns False.
    """

    def __init__(self, ax: Any, points: Array) -> None:
        self.ax, self.figure = ax, ax.figure.figure
        self.figure.draw_without_rendering()
        self.pixel = self.figure.dpi / 72
        self.points = self.pixels(points[canvas.sample(len(points))])
        self.clearance = (canvas.marker_area(len(points)) ** 0.5 + 1) * self.pixel
        self.lines: list[Path] = []
        self.taken: list[Path] = []
        if ax.name == "3d":
            for axis in (ax.xaxis, ax.yaxis, ax.zaxis):
                for text in (axis.label, *axis.get_ticklabels()):
                    box = text.get_window_extent()
                    self.taken.append(Path(box.p0 + (_SQUARE + 1) / 2 * box.size))

    def pixels(self, points: Array) -> Array:
        if points.shape[1] == 3:
            points = np.array(proj3d.proj_transform(*points.T, self.ax.get_proj())[:2]).T
        return self.ax.transData.transform(points)

    def keep_clear(self, points: Array) -> None:
        self.points = np.vstack([self.points, self.pixels(points)])

    def avoid(self, line: Array) -> None:
        if len(line) > 1:
            self.lines.append(Path(self.pixels(line)))

    def beside(self, point: Array, text: str, **style: Any) -> bool:
        half = self._half_size(text)
        places = [
            (point, (half + gap + self.clearance) * self._outward(angle), 0.0)
            for gap in (self.pixel, 5 * self.pixel)
            for angle in _COMPASS
        ]
        return self._place(text, half, places, style)

    def along(self, ends: Array, text: str, shares: Iterable[float], **style: Any) -> bool:
        """Parallel to a segment, at one of these shares of the way along it, and on no line."""
        # Text on 3-D axes cannot be turned.
        if ends.shape != (2, 2):
            return False
        half, (dx, dy) = self._half_size(text), np.diff(self.pixels(ends), axis=0)[0]
        angle = np.pi / 2 - (np.pi / 2 - np.arctan2(dy, dx) + 1e-9) % np.pi
        normal = np.array([-np.sin(angle), np.cos(angle)]) * (half[1] + 3 * self.pixel)
        places = [
            (ends[0] + share * (ends[1] - ends[0]), side * normal, angle)
            for share in shares
            for side in (1, -1)
        ]
        return self._place(text, half, places, style, may_cross=False)

    def measure(self, ends: Array, text: str, **style: Any) -> bool:
        """Name an arrow: along it if there is room, or else beside its middle."""
        length = np.linalg.norm(np.diff(self.pixels(ends), axis=0))
        fits = length > 2 * self._half_size(text)[0]
        shares = [0.5, 0.4, 0.6, 0.3, 0.7, 0.25, 0.75, 0.2, 0.8]
        return (fits and self.along(ends, text, shares, **style)) or self.beside(
            ends.mean(axis=0), text, **style
        )

    def past_an_end(self, ends: Array, text: str, **style: Any) -> bool:
        """In line with a level arrow, where it cannot be taken for a neighbour's label."""
        half, (left, right) = self._half_size(text), ends[np.argsort(ends[:, 0])]
        offset = np.array([half[0] + 4 * self.pixel, 0])
        return self._place(text, half, [(right, offset, 0.0), (left, -offset, 0.0)], style)

    def name_rows(self, points: Array, names: dict[int, str]) -> None:
        """Rows at one point share a label."""
        together: dict[tuple[float, ...], list[str]] = {}
        for row, name in names.items():
            together.setdefault(tuple(points[row]), []).append(name)
        for point, group in together.items():
            self.beside(np.array(point), canvas.short(", ".join(group), 36))

    @staticmethod
    def _outward(angle: float) -> Array:
        """The unit square's edge in a direction."""
        direction = np.array([np.cos(angle), np.sin(angle)])
        return direction / np.abs(direction).max() * (1 - 0.12 * abs(np.sin(2 * angle)))

    def _half_size(self, text: str) -> Array:
        probe = Text(text=text, fontsize=canvas.FONT_SIZE, figure=self.figure, **canvas.LITERAL)
        return np.array(probe.get_window_extent().size) / 2 + self.pixel

    def _place(
        self,
        text: str,
        half: Array,
        places: Sequence[tuple[Array, Array, float]],
        style: Any,
        may_cross: bool = True,
    ) -> bool:
        best = None
        for anchor, offset, angle in places:
            centre = self.pixels(anchor[None])[0] + offset
            placed = Affine2D().rotate(angle).translate(*centre)
            outline = Path(placed.transform(_SQUARE * half))
            outside = np.maximum(np.abs(placed.inverted().transform(self.points)) - half, 0)
            if (
                self.ax.bbox.count_contains(outline.vertices) < len(_SQUARE)
                or np.linalg.norm(outside, axis=1).min() < self.clearance
                or any(outline.intersects_path(other) for other in self.taken)
            ):
                continue
            crossings = sum(outline.intersects_path(line, filled=False) for line in self.lines)
            # A label that is about as near to another point would seem to name that one.
            own = np.linalg.norm(self.points - (centre - offset), axis=1) < self.pixel
            rivals = np.linalg.norm(outside[~own], axis=1) < 2.5 * self.clearance
            faults = int(own.any() and rivals.any()), crossings
            if (may_cross or not crossings) and (best is None or faults < best[0]):
                best = faults, anchor, offset / self.pixel, angle, outline
        if best is None:
            return False
        (_, crossings), anchor, offset, angle, outline = best
        self.taken.append(outline)
        if angle:
            style = {"rotation": np.degrees(angle), "rotation_mode": "anchor"} | style
        backing = {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 1}
        self.ax.text(
            *anchor,
            text,
            transform=offset_copy(
                self.ax.transData, self.figure, offset[0], offset[1], units="points"
            ),
            ha="center",
            va="center",
            fontsize=canvas.FONT_SIZE,
            bbox=backing if crossings or self.ax.name == "3d" else None,
            zorder=6,
            **({"color": canvas.INK} | style | canvas.LITERAL),
        )
        return True
