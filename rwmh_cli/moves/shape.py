"""The factor L of a proposal whose widths or covariance are given."""

from typing import Any

import numpy as np

from rwmh_cli.arrays import Floats
from rwmh_cli.errors import KeywordError, suggest
from rwmh_cli.readers.covariance import Covariance
from rwmh_cli.targets.shapes import Joint
from rwmh_cli.targets.target import Target

_ASYMMETRY = 1e-6  # of a correlation, which allows for a matrix that was rounded on its way


def factor_of_widths(widths: float | list[float] | dict[str, Any], target: Target) -> tuple[float, ...]:
    """They are one for all, a list in the parameters' order, or given by name."""
    if isinstance(widths, dict):
        return tuple(_widths_by_name(widths, target).tolist())
    if isinstance(widths, list) and len(widths) != target.dim:
        raise KeywordError("widths", f"has {len(widths)} numbers, but the target has {_dimensions(target)}.")
    return tuple(np.broadcast_to(widths, target.dim).tolist())


def _widths_by_name(widths: dict[str, Any], target: Target) -> Floats:
    places = {name: [k] for k, name in enumerate(target.names)} | {
        own.name: list(own.positions) for own in target.parameters
    }
    values = np.full(target.dim, np.nan)
    for name, given in widths.items():
        if name not in places:
            raise KeywordError(f"widths.{name}", f"the target has no such parameter. {suggest(name, places)}")
        if isinstance(given, list) and len(given) != len(places[name]):
            raise KeywordError(f"widths.{name}", f"needs one number, or a list of {len(places[name])}.")
        values[places[name]] = given
    if np.isnan(values).any():
        raise KeywordError("widths", f"needs a width for {target.names[np.isnan(values).argmax()]} too.")
    return values


def covariance_of(target: Target) -> Covariance:
    if isinstance(target, Joint):
        return Covariance(target.covariance())
    # Any other target that knows a marginal is made of independent copies of it.
    if (marginal := target.marginal(0)) is None or marginal.variance is None:
        raise KeywordError(
            "cov",
            "this target's covariance is not known, or is infinite. Give a matrix or an earlier run's proposal.json, "
            "or leave cov out and use scales: auto, which learns one.",
        )
    return Covariance(np.full(target.dim, marginal.variance))


def factor_of_covariance(covariance: Covariance, target: Target) -> tuple[Any, ...]:
    """Its Cholesky factor's rows or, where nothing is correlated, the sds."""
    values, dim = covariance.values, target.dim
    if values.shape not in ((dim,), (dim, dim)):
        raise KeywordError("cov", f"must have {dim} rows of {dim} numbers, since the target has {_dimensions(target)}.")
    values = _in_order_of(target, covariance)
    variances = values.diagonal() if values.ndim == 2 else values
    if not (np.isfinite(values).all() and (variances > 0).all()):
        raise KeywordError("cov", "must be finite, with variances above 0 along its diagonal.")
    sds = np.sqrt(variances)
    if values.ndim == 1 or np.count_nonzero(values) == dim:
        return tuple(sds.tolist())
    correlations = values / sds / sds[:, None]
    row, column = np.unravel_index(abs(correlations - correlations.T).argmax(), values.shape)
    if abs(correlations[row, column] - correlations[column, row]) > _ASYMMETRY:
        raise KeywordError(
            "cov",
            f"must be symmetric, but row {row + 1} has {values[row, column]:g} in column {column + 1}, and row "
            f"{column + 1} has {values[column, row]:g} in column {row + 1}. Give the covariance, and not a factor of "
            "it.",
        )
    try:
        factor = sds[:, None] * np.linalg.cholesky(correlations)
    except np.linalg.LinAlgError:
        raise KeywordError(
            "cov", "must be positive definite. Check that no correlation is 1 or more, and give more digits."
        ) from None
    return tuple(map(tuple, factor.tolist()))


def _in_order_of(target: Target, covariance: Covariance) -> Floats:
    """Names such as V1 and V2 say nothing, but the parameters' own must be all there, in any order."""
    values, names = covariance.values, covariance.names
    if not covariance.transforms and not set(names) & set(target.names):
        return values
    if missing := [name for name in target.names if name not in names]:
        raise KeywordError("cov", f"has no row named {missing[0]}. Give the covariance of this target's parameters.")
    order = [names.index(name) for name in target.names]
    return values[np.ix_(order, order)] if values.ndim == 2 else values[order]


def _dimensions(target: Target) -> str:
    return "1 dimension" if target.dim == 1 else f"{target.dim:,} dimensions"
