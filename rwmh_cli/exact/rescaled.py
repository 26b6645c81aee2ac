"""The answers of one chain, for another that is the same in other units."""

from dataclasses import replace

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.answers import Best, Exact


class Rescaled(Exact):
    """At scale s it does as `original` does at `width` times s, but with squared jumps `jumps` times as large."""

    def __init__(self, original: Exact, width: float, jumps: float = 1.0) -> None:
        self._original, self._width, self._jumps = original, width, jumps

    def never_mixes(self, scale: float = 1.0) -> bool:
        return self._original.never_mixes(scale * self._width)

    def acf(self, scale: float, lags: int) -> Floats | None:
        return self._original.acf(scale * self._width, lags)

    def best(self) -> Best | None:
        best = self._original.best()
        return best and replace(best, scale=best.scale / self._width)

    def _acceptance(self, scales: Floats) -> Floats:
        return self._original.acceptance(scales * self._width)

    def _esjd(self, scales: Floats) -> Floats:
        return self._original.esjd(scales * self._width) * self._jumps

    def _efficiency(self, scales: Floats) -> Floats:
        return self._original.efficiency(scales * self._width)

    def _search_scales(self) -> Floats:
        return self._original._search_scales() / self._width
