"""What a search found. It is plain data, on the free scale."""

from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.search.importance import Jumps
from rwmh_cli.search.mixture import Mixture
from rwmh_cli.search.modes import Mode
from rwmh_cli.search.runaways import Runaway


@dataclass(frozen=True, eq=False)
class Fit:
    modes: tuple[Mode, ...]  # the heaviest first
    mixture: Mixture
    component_modes: Ints  # each component's place in `modes`
    jumps: Jumps | None  # None in too many dimensions for any mixture to fit
    starts: Floats  # (count, dim), all of finite density; any first few are spread over the modes

    @property
    def covariance(self) -> Floats:
        """For a random walk."""
        return self.modes[0].covariance

    def assign(self, points: Floats) -> Ints:
        """The place in `modes` of each of (..., dim) points."""
        if len(self.modes) == 1:
            return np.zeros(points.shape[:-1], np.int64)
        components = self.mixture.likeliest_components(points.reshape(-1, self.mixture.dim))
        return self.component_modes[components].reshape(points.shape[:-1])


@dataclass(frozen=True, eq=False)
class Search:
    fit: Fit | None = None  # None if no scout was sent, the density was nowhere finite, or every scout ran away
    runaway: Runaway | None = None
    incomplete: bool = False  # it was still finding optima that matter at its limit, or found more than it can hold
    noise_sd: float = 0.0  # of the log-density at the heaviest peak
    scouts: int = 0
    optima: int = 0  # of any weight
    evaluations: int = 0
    failures: int = 0  # answers of NaN or +inf
    decades: float = 0.0  # unbounded parameters were tried at sizes up to 10 to this power
