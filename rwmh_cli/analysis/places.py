"""Where each chain was, and what that says about the other chains and the other cells on the same target."""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats

_HALF_WIDTH = 2.5  # of the stretch that a chain covers, in its own sds
_MOST_CHAINS_PLACED = 1024  # the work grows with its square
_CROSSINGS = 60  # a free walk's squared jumps add up to 6 times its variance
_OUTSIDE = 5  # sds; under 1% of even a skewed distribution lies beyond
_FAR_OUTSIDE = 15
_NEAR_MARGIN = 3  # of log mass: a skewed tail is lower than this at 5 sds, and a mode with 5% of the mass is not
_FAR_MARGIN = 7  # a mode with 0.1% of the mass doubles the variance from 30 sds away
_WIDER = 1.5  # times the mean squared distance
_SURE = 4  # standard errors
_MOST_WITNESSES = 64  # cells, and chains of each; neighbouring scales share their noise, and see much the same


@dataclass(frozen=True)
class Whereabouts:
    """One cell's chains, as (chain, coordinate) arrays. The means and sds are of their later halves."""

    first: Floats
    last: Floats
    means: Floats
    sds: Floats
    logp: Floats  # one a chain, at its last state
    jumps: Floats  # one a chain: the sum of the squared jumps over that half

    def places(self) -> list[list[int]]:
        """The chains, in groups whose ranges overlap in every coordinate."""
        reach = _HALF_WIDTH * self.sds
        members: dict[int, list[int]] = {}
        # The narrowest chains found the groups, so that one that went between two does not join them.
        for chain in np.argsort(self.sds.sum(axis=1), kind="stable")[:_MOST_CHAINS_PLACED].tolist():
            founders = list(members)
            apart = (abs(self.means[founders] - self.means[chain]) > reach[founders] + reach[chain]).any(axis=1)
            members.setdefault(chain if apart.all() else founders[apart.argmin()], []).append(chain)
        return sorted(sorted(own) for own in members.values())

    @property
    def are_apart(self) -> bool:
        """Whether the chains have settled in separate places. One that still wanders has not met the walls of any."""
        settled = self.jumps >= _CROSSINGS * np.square(self.sds).sum(axis=1)
        return 2 * int(settled.sum()) > len(settled) and len(self.places()) > 1

    def telling_coordinates(self, most: int) -> list[int]:
        """Those in which the chains differ most, compared with how far each ranges."""
        contrast = np.nan_to_num(self.means.std(axis=0) / self.sds.mean(axis=0))
        return sorted(np.argsort(-contrast, kind="stable")[:most].tolist())


@dataclass(frozen=True)
class Spread:
    """What one cell says of the target: a value for each coordinate, and where its chains were."""

    mean: Floats
    sd: Floats  # NaN for a coordinate that is not to be compared
    variance_error: Floats  # relative; NaN unless the chains mixed and had left their start behind
    chains: Whereabouts


@dataclass(frozen=True)
class Sighting:
    """Mass that a witness found, and a cell did not."""

    witness: int  # its position among the cells
    coordinate: int
    mean: float
    sd: float


class Witnesses:
    """All the cells on one target, each of which may have been where another has not."""

    def __init__(self, cells: list[Spread]) -> None:
        self._positions = np.linspace(0, len(cells) - 1, min(len(cells), _MOST_WITNESSES)).round().astype(int)
        chosen = [cells[position] for position in self._positions]
        self._mean, self._sd, self._variance_error = (
            np.array([getattr(cell, name) for cell in chosen]) for name in ("mean", "sd", "variance_error")
        )
        self._chains = Whereabouts(
            *(
                np.array([getattr(cell.chains, name)[:_MOST_WITNESSES] for cell in chosen])
                for name in ("first", "last", "means", "sds", "logp", "jumps")
            )
        )

    def against(self, cell: Spread) -> Sighting | None:
        return self._living_elsewhere(cell) or self._ranging_wider(cell)

    def _living_elsewhere(self, cell: Spread) -> Sighting | None:
        """A chain that stays outside the cell's range, at a place whose density times volume is not negligible."""
        chains = self._chains
        distances = np.minimum(abs(chains.means - cell.mean), abs(chains.last - cell.mean)) / cell.sd
        farthest = np.fmax.reduce(distances, axis=2)
        if not (farthest > _OUTSIDE).any():
            return None
        # A narrower place is given the cell's own volume, since a slow chain has not shown all of its.
        log_volumes = np.log(np.fmax(chains.sds / cell.sd, 1)).sum(axis=2)
        log_masses = chains.logp + log_volumes - np.median(cell.chains.logp)
        # One state's log-density varies by about the root of the dimension.
        margins = np.where(farthest > _FAR_OUTSIDE, _FAR_MARGIN + 2 * math.sqrt(len(cell.mean)), _NEAR_MARGIN)
        telling = (farthest > _OUTSIDE) & (log_masses > -margins)
        if not telling.any():
            return None
        witness, chain = np.unravel_index(np.where(telling, chains.logp, -np.inf).argmax(), telling.shape)
        k = int(np.nanargmax(distances[witness, chain]))
        return Sighting(self._positions[witness], k, chains.means[witness, chain, k], chains.sds[witness, chain, k])

    def _ranging_wider(self, cell: Spread) -> Sighting | None:
        """A cell whose chains spend much of their time outside. A chain's time in a region measures its mass."""
        squares = (np.square(self._mean - cell.mean) + np.square(self._sd)) / np.square(cell.sd)
        covers = abs(self._mean - cell.mean) < _OUTSIDE * self._sd
        surely_wider = covers & (squares > _WIDER) & (squares - 1 > _SURE * self._variance_error * squares)
        # Even one trip tells, if the chains set out from within the cell's own range.
        began_outside = abs(self._chains.first - cell.mean) > _OUTSIDE * cell.sd
        set_out_inside = np.reshape(~began_outside.any(axis=(1, 2)), (-1, 1))
        telling = surely_wider | (set_out_inside & (squares > _OUTSIDE**2))
        if not telling.any():
            return None
        witness, k = np.unravel_index(np.where(telling, squares, 0).argmax(), telling.shape)
        return Sighting(self._positions[witness], int(k), self._mean[witness, k], self._sd[witness, k])
