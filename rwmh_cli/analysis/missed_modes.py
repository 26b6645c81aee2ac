"""Where each chain was, and what that says about the other chains and the other cells on the same target."""

import math
from dataclasses import dataclass

import numpy as np

from rwmh_cli.arrays import Floats

ESS_OF_A_WITNESS = 50  # with less, a cell's range says little

_HALF_WIDTH = 2.5  # of the stretch that a chain covers, in its own sds
_MOST_CHAINS_PLACED = 1024  # the work grows with its square
_CROSSINGS = 60  # a free walk's squared jumps add up to 6 times its variance
_OUTSIDE = 5  # sds; under 1% of even a skewed distribution lies beyond
_FAR_OUTSIDE = 15
_OUTSIDE_WITHOUT_DRAWS = 10  # sds, for a single state
_BEYOND_THE_DRAWS = 1.5  # times the distance of the farthest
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

    @property
    def centre_and_sd(self) -> tuple[Floats, Floats]:
        """Of all the chains together, but with the typical chain's own sd, which one excursion does not widen."""
        within = np.quantile(self.sds, 0.5, axis=0, method="lower")
        return self.means.mean(axis=0), np.hypot(within, self.means.std(axis=0))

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


def left_behind(visits: Floats, chains: Whereabouts, later_draws: Floats | None) -> tuple[int, float] | None:
    """A coordinate and its value at an early visit that is far from the later draws, yet too high for a tail.

    `visits` is (visit, chain, log-density and then coordinates). Any tail with a variance falls faster than the
    square of the distance, while a mode that is as high as that would decide the variance.
    """
    logp, points = visits[..., 0], visits[..., 1:]
    centre, sd = chains.centre_and_sd
    below = above = _OUTSIDE_WITHOUT_DRAWS * sd
    if later_draws is not None:
        below, above = (_BEYOND_THE_DRAWS * abs(pick(later_draws, axis=(0, 1)) - centre) for pick in (np.min, np.max))
    outside = ((points < centre - below) | (points > centre + above)) & (abs(points - centre) > _OUTSIDE * sd)
    distances = np.where(outside, abs(points - centre) / sd, 0)
    farthest = distances.max(axis=2)
    # A chain that is outside on two visits running shows by their difference how wide the place is.
    stayed = (farthest[1:] > 0) & (farthest[:-1] > 0) & (abs(np.diff(logp, axis=0)) < _NEAR_MARGIN)
    widths = abs(np.diff(points, axis=0)) / math.sqrt(2)
    stayed &= (widths < abs(points[1:] - centre) / _OUTSIDE).any(axis=2, where=outside[1:])
    log_volumes = np.zeros(logp.shape)
    log_volumes[1:] = np.where(stayed, np.log(np.fmax(widths / sd, 1)).sum(axis=2), 0)
    log_shares = logp + log_volumes - np.median(chains.logp) + 2 * np.log(farthest)
    if not (log_shares > 0).any():
        return None
    visit = np.unravel_index(np.nanargmax(log_shares), log_shares.shape)
    k = int(distances[visit].argmax())
    return k, float(points[visit][k])


def began_low(first_logp: Floats, chains: Whereabouts) -> bool:
    """Whether a chain began sampling lower than the chains ended. If none did, a far start is a mode, not a walk in."""
    return bool(first_logp.min() < np.median(chains.logp) - _NEAR_MARGIN)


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
