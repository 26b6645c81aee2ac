"""Reads the checkpoints of format 1, which held the chains in their tiles, under the names of classes."""

from typing import Any

import numpy as np

from rwmh_cli.engine.tiling import Tiling
from rwmh_cli.execution.plan import Plan
from rwmh_cli.targets.target import Target

NO_CRC = -1  # it kept only the length of each trace

_SINGLE_ROWS = ("scale", "accepted", "jumps", "invalid", "logp", "moved")
_ACCEPTED_SNAPSHOTS, _MOMENT_SNAPSHOTS, _BLOCK = 32, 8, 32


def why_unusable(entries: dict[str, Any], target: Target) -> str:
    group = entries["state"]["fields"]
    if group["stage"] is not None:
        return "was saved in warm-up by an earlier release"
    has_far_bounds = any(own.mapped_bounds != (own.lower, own.upper) for own in target.parameters)
    return "was saved on a scale that lost digits to far bounds" if has_far_bounds and group["factor"] else ""


def converted(entries: dict[str, Any], plan: Plan, target: Target) -> dict[str, Any]:
    """As today's format would have them."""

    def with_arrays(stored: dict[str, Any]) -> dict[str, Any]:
        is_array = {name: isinstance(value, dict) and "array" in value for name, value in stored.items()}
        return {name: entries[value["array"]] if is_array[name] else value for name, value in stored.items()}

    group = with_arrays(entries["state"]["fields"])
    old, dim = with_arrays(group.pop("chains")["fields"]), target.dim
    _, vectors, _, width = old["state"].shape
    tiling = Tiling(plan.scale_count, plan.chains, width, old["generators"].shape[1], vectors)
    state = tiling.read(old["state"])
    chains = {name: state[..., row] for row, name in enumerate(_SINGLE_ROWS)}
    point, totals = state[..., len(_SINGLE_ROWS) : -3 * dim], state[..., -3 * dim :]
    if point.shape[2] > 2 * dim:  # then come the free coordinates, the values and the log-Jacobian, twice over
        chains |= {"free": point[..., :dim], "values": point[..., dim : 2 * dim], "log_jacobian": point[..., 2 * dim]}
    else:
        chains["values"] = point[..., :dim]
    chains |= dict(zip(("centres", "sums", "squares"), np.split(totals, 3, axis=2), strict=True))
    chains |= {"generators": tiling.generators_by_chain(old["generators"]), "steps": old["steps"]}
    if old["history"] is not None:
        accepted, rest = np.split(tiling.read(old["history"]), [_ACCEPTED_SNAPSHOTS], axis=2)
        moments, batches = np.split(rest.reshape(*rest.shape[:2], -1, 2, dim), [_MOMENT_SNAPSHOTS], axis=2)
        levels = (old["steps"] // _BLOCK).bit_length()
        chains |= {"accepted_snapshots": accepted, "moment_snapshots": moments, "batches": batches[:, :, :levels]}
    if (factor := group.pop("factor")) is not None:
        chains["tuning0"] = factor
    del group["stage"]
    return (
        {f"chains.{name}": value for name, value in chains.items()}
        | {f"group.{name}": value for name, value in group.items()}
        | {"traces": {name: (length, NO_CRC) for name, length in entries["traces"].items()}}
    )
