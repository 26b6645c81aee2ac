"""Axes, and SVG paths in the square that every panel stretches over its own box."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rwmh_cli.arrays import Floats
from rwmh_cli.figures.reduction import bar_outline
from rwmh_cli.figures.ticks import round_ticks, tick_labels

_SIDE = 1000  # the templates' viewBox
_OVERSHOOT = 0.05  # what lies off an axis is drawn just outside the box, which clips it
_CROSS = "m-13 -26l26 52m0 -52l-26 52"  # about square in a panel twice as wide as it is high
_PANEL_WIDTH, _PANEL_HEIGHT, _TICK_SIZE = 1.8, 1.45, 10  # on a phone, in inches and points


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

    def ticks(self, level: bool) -> list[tuple[float, str]]:
        """Each tick's place in percent and its text, as the figures would choose them."""
        inches = _PANEL_WIDTH if level else _PANEL_HEIGHT
        values = round_ticks(self.low, self.high, inches, _TICK_SIZE, level, self.log, whole=False)
        places = (100 * self.share(values)).round(2).tolist()
        return list(zip(places, tick_labels(values, self.log, whole=False), strict=True))


@dataclass(frozen=True)
class Frame:
    x: Axis
    y: Axis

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
        return self.line(*bar_outline(edges, np.nan_to_num(heights)))

    def level(self, y: float) -> str:
        return self.line([self.x.low, self.x.high], [y, y])

    def upright(self, x: float) -> str:
        return self.line([x, x], [self.y.low, self.y.high])

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        shares = np.column_stack([self.x.share(x), 1 - self.y.share(y)])
        places = np.rint(_SIDE * np.clip(shares, -_OVERSHOOT, 1 + _OVERSHOOT)).tolist()
        return ["" if math.isnan(across + down) else f"{across:.0f} {down:.0f}" for across, down in places]
