"""Axes, and SVG paths in the square that every panel stretches over its own box."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.ticks import set_ticks

SIDE = 1000
_OVERSHOOT = 0.05  # what lies off an axis is drawn just outside the box, which clips it
_CROSS = "m-13 -26l26 52m0 -52l-26 52"  # about square in a panel twice as wide as it is high
# Ticks are chosen to fit a phone.
_PANEL_INCHES, _TICK_POINTS = (1.8, 1.45), 10


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    log: bool = False

    def share(self, values: ArrayLike) -> Floats:
        """How far along the axis each value lies, from 0 to 1."""
        warp = np.log if self.log else np.asarray
        with np.errstate(all="ignore"):
            return (warp(np.asarray(values, float)) - warp(self.low)) / (warp(self.high) - warp(self.low))

    def spaced(self, count: int) -> Floats:
        return (np.geomspace if self.log else np.linspace)(self.low, self.high, count)


@dataclass(frozen=True)
class Frame:
    x: Axis
    y: Axis

    def ticks(self) -> list[list[tuple[float, str]]]:
        """For x and for y, each tick's place in percent and its text, as the figures would choose them."""
        axes = Figure(_PANEL_INCHES).add_axes((0, 0, 1, 1))
        axes.set(
            xscale="log" if self.x.log else "linear", xlim=(self.x.low, self.x.high), ylim=(self.y.low, self.y.high)
        )
        ticks = []
        for own, drawn in ((self.x, axes.xaxis), (self.y, axes.yaxis)):
            set_ticks(drawn, _TICK_POINTS)
            values = list(drawn.get_majorticklocs())
            places = (100 * own.share(values)).round(2).tolist()
            ticks.append(list(zip(places, drawn.get_major_formatter().format_ticks(values), strict=True)))
        return ticks

    def line(self, x: ArrayLike, y: ArrayLike) -> str:
        """Broken wherever a value is undefined."""
        stretches = "".join(f"{point} " if point else "|" for point in self._points(x, y)).split("|")
        return "".join(f"M{stretch.strip()}" for stretch in stretches if stretch)

    def dots(self, x: ArrayLike, y: ArrayLike) -> str:
        """Strokes of no length, whose round caps stay round however the panel is stretched."""
        return "".join(f"M{point}h0" for point in self._points(x, y) if point)

    def crosses(self, x: ArrayLike, y: ArrayLike) -> str:
        return "".join(f"M{point}{_CROSS}" for point in self._points(x, y) if point)

    def bars(self, edges: Floats, heights: Floats) -> str:
        return self.line(np.repeat(edges, 2), np.r_[0, np.repeat(np.nan_to_num(heights), 2), 0])

    def level(self, y: float) -> str:
        return self.line([self.x.low, self.x.high], [y, y])

    def upright(self, x: float) -> str:
        return self.line([x, x], [self.y.low, self.y.high])

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        shares = np.column_stack([self.x.share(x), 1 - self.y.share(y)])
        places = np.rint(SIDE * np.clip(shares, -_OVERSHOOT, 1 + _OVERSHOOT)).tolist()
        return ["" if math.isnan(across + down) else f"{across:.0f} {down:.0f}" for across, down in places]
