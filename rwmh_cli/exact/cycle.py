"""A cycle of moves on a target: its coordinate, its kernels, and the places where it lingers."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.exact.free_scale import FreeScale, on_free_scale
from rwmh_cli.exact.kernels import IndependentKernel, Kernel, kernel_of
from rwmh_cli.exact.mesh import Mesh, log_density, mesh_of
from rwmh_cli.exact.moves import Independent, Moves, Walk
from rwmh_cli.exact.step_law import StepLaw, step_law
from rwmh_cli.targets.marginal import Marginal


@dataclass(frozen=True)
class Cycle:
    marginal: Marginal  # in its own units
    moves: Moves
    laws: tuple[StepLaw, ...]
    free: FreeScale
    mesh: Mesh  # on the free scale

    @property
    def target(self) -> Marginal:
        """On the free scale."""
        return self.mesh.marginal

    @property
    def has_walk(self) -> bool:
        return any(isinstance(move, Walk) for move in self.moves)

    def kernels(self, scale: float) -> list[Kernel]:
        pairs = zip(self.moves, self.laws, strict=True)
        return [kernel_of(move, law, self.target, self.free, scale) for move, law in pairs]

    def log_waits(self, x: Floats, scale: float) -> Floats:
        """The log of the order of magnitude of the iterations that it takes to come back to the bulk from x.

        A walk returns from a distance d in about d^k steps, with k its steps' tail index or 2 if that is less, and
        leaves a spike in about p(x). An independent proposal is accepted about once in p(x) / q(x) tries.
        """
        mesh, logs = self.mesh, log_density(self.target, x)
        waits = []
        for kernel in self.kernels(scale):
            if isinstance(kernel, IndependentKernel):
                waits.append(logs - kernel.logpdf(x))
            else:
                returning = min(kernel.law.tail_index, 2) * np.log(abs(x - mesh.median) / mesh.width)
                waits.append(np.maximum(returning, logs + math.log(mesh.width)))
        return np.fmax(reduce(np.minimum, waits), 0)


def cycle_of(marginal: Marginal, moves: Moves) -> Cycle | None:
    """None for a target or a proposal that is too rough to integrate, and for moves that have no exact answers."""
    laws = [step_law(move.draw if isinstance(move, Independent) else move.step) for move in moves]
    scales = set()
    for move, law in zip(moves, laws, strict=True):
        if law is None:
            return None
        if isinstance(move, Walk):
            is_delayed = move.shrink is not None
            if (is_delayed and move.reflects) or ((is_delayed or move.reflects) and not law.is_symmetric):
                return None
            bounds = (bound if move.transforms and math.isfinite(bound) else None for bound in (move.lower, move.upper))
            scales.add(FreeScale(*bounds))
    if len(scales) > 1:
        return None
    free = scales.pop() if scales else FreeScale()
    mesh = mesh_of(on_free_scale(marginal, free))
    return Cycle(marginal, moves, tuple(filter(None, laws)), free, mesh) if mesh else None
