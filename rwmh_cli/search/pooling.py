"""A hierarchical model with every effect at its prior's centre, so that a search need look only over its scalars."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rwmh_cli.arrays import Floats, Ints
from rwmh_cli.compiler.algebra import take, with_reads
from rwmh_cli.compiler.graph import Expr, Value, evaluate, positions_read, positions_under
from rwmh_cli.language.parameters import Parameter, from_free_scale, to_own_units
from rwmh_cli.targets.effects import Effects
from rwmh_cli.targets.factor import Factor
from rwmh_cli.targets.target import Target


@dataclass(frozen=True)
class Pooled:
    target: Target
    positions: Ints  # of its coordinates in the whole model
    centres: dict[Parameter, Value]  # of the effects on the free scale, from the whole model's scalars

    def spread_out(self, points: Floats, free: Floats, whole: Target) -> Floats:
        """The whole model's `free` points, with these scalars and with the effects moved to follow them."""
        free = free.copy()
        free[:, self.positions] = points
        values = to_own_units(whole.parameters, free)
        for parameter, centre in self.centres.items():
            free[:, parameter.positions] += evaluate(centre, values)
        return free


def pooled(target: Target, found: list[Effects]) -> Pooled | None:
    """None if the likelihood then reads no parameter. Those that it does not read, such as `tau`, are left out."""
    multipliers = positions_under(own.multiplier for own in found)
    centres: dict[Parameter, Value] = {
        own: 0.0 for own in target.parameters if own.offset in multipliers and not own.size
    }
    centres |= {own.parameter: 0.0 for own in found}
    for _ in found:  # each round reaches one level further up
        centres |= {own.parameter: _at_centres(centres, target)(own.location) for own in found}
    at_centres = _at_centres(centres, target)
    likelihoods = [_rewritten(factor, at_centres) for factor in target.factors if not factor.is_prior]
    read = set(positions_under(factor.expression for factor in likelihoods).tolist())
    kept = [own for own in target.parameters if read.intersection(own.positions)]
    if not kept:
        return None

    positions = np.concatenate([own.positions for own in kept])
    priors = [own for own in target.factors if own.is_prior and np.isin(own.positions, positions).all()]
    offsets = np.searchsorted(positions, [own.offset for own in kept]).tolist()

    def renumbered(node: Expr) -> Expr:
        places = np.searchsorted(positions, node.detail)
        return Expr(node.op, (), node.size, places if node.op == "gather" else int(places))

    factors = tuple(_rewritten(own, lambda value: with_reads(value, renumbered)) for own in (*priors, *likelihoods))
    declared = tuple(replace(own, offset=offset) for own, offset in zip(kept, offsets, strict=True))
    density = sum((factor.log_density for factor in factors), 0.0)
    return Pooled(Target(target.label, declared, density, factors=factors, is_model=True), positions, centres)


def _at_centres(centres: dict[Parameter, Value], target: Target) -> Callable[[Value], Value]:
    offsets = [own.offset for own in target.parameters]

    def read(node: Expr) -> Value:
        positions = positions_read(node)
        parameter = target.parameters[np.searchsorted(offsets, positions[0], "right") - 1]
        if parameter not in centres:
            return node
        centre = from_free_scale(parameter, centres[parameter])[0]
        index = positions - parameter.offset
        return take(centre, int(index[0])) if node.size is None else take(centre, index) + np.zeros(node.size)

    return lambda value: with_reads(value, read)


def _rewritten(factor: Factor, rewrite: Callable[[Value], Value]) -> Factor:
    arguments = tuple(map(rewrite, factor.arguments))
    return replace(factor, expression=rewrite(factor.expression), variate=rewrite(factor.variate), arguments=arguments)
