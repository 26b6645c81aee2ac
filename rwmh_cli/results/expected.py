"""A curve's expectations beside their exact values: the rows of their table, and what must be said of them."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from rwmh_cli.analysis.expectations import expectations
from rwmh_cli.analysis.verdict import MOST_STANDARD_ERRORS
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.execution.theory import exact_expectations, exact_for
from rwmh_cli.results.wording import listed

if TYPE_CHECKING:
    from rwmh_cli.results.curve import Curve, Row

CHAINS_FOR_REPLICATES = 20  # fewer say next to nothing of a coverage or an RMSE

_NOMINAL = 0.95
_MOST_TOLD = 3  # coverages; more are left to the table
_MOST_UNDERSTATED = 3  # the exact standard error over the MCSE; chance alone hardly gives as much
_RULE_OF_THREE = 3  # none in n independent trials puts a probability under 3 / n, with 95% confidence


def expected_rows(run: GroupRun) -> "list[list[Row]]":
    """For each scale, a row for each element. The entries that start with _ are for sentences, not for the table."""
    target, scales = run.group.target, run.state.scales
    names = [name for own, _ in target.expectations for name in own]
    if not names:
        return [[] for _ in scales]
    known = exact_expectations(target)
    values = np.array([own.value if own else math.nan for own in known])
    found = expectations(run.state.chains.sums(of_expectations=True), values)
    columns = {name: getattr(found, name) for name in ("estimate", "mcse", "efficiency", "bias", "rmse", "coverage")}
    columns |= {"exact": np.tile(values, (len(scales), 1)), "exact_efficiency": np.full(found.mcse.shape, math.nan)}
    columns |= {"_coverage_se": found.coverage_se, "_constant_share": found.constant_share}
    # Integration that finds no variance is better evidence than any run, which always shows a finite one.
    no_variance = np.array([own is not None and not own.variance >= 0 for own in known]) & (found.constant_share < 1)
    for name in ("mcse", "efficiency"):
        columns[name] = np.where(no_variance, math.nan, columns[name])
    columns["_no_variance"] = no_variance
    columns["_variance"] = np.tile([own.variance if own else math.nan for own in known], (len(scales), 1))
    for index, own in enumerate(known):
        if own and own.variance > 0 and (exact := exact_for(target, run.group.sampler, own)):
            columns["exact_efficiency"][:, index] = exact.efficiency(scales)
    return [
        [{"name": name} | {key: own[cell, k].item() for key, own in columns.items()} for k, name in enumerate(names)]
        for cell in range(len(scales))
    ]


def coverage_findings(curves: "list[Curve]") -> Iterator[str]:
    rows = [
        (curve, cell, row)
        for curve in curves
        if curve.run.plan.chains >= CHAINS_FOR_REPLICATES
        for cell, own in zip(curve.cells, curve.expected, strict=True)
        for row in own
        if row["coverage"] >= 0
    ]
    for curve, cell, row in rows if len(rows) <= _MOST_TOLD else []:
        where = f" at {curve.at(cell.scale)}" if len(curves) * len(curve.cells) > 1 else ""
        sentence = (
            f"For {row['name']}{where}, a chain's own 95% interval holds the exact value in {row['coverage']:.1%} of "
            f"the {cell.chains:,} chains (± {row['_coverage_se']:.1%})"
        )
        if row["coverage"] + 2 * row["_coverage_se"] < _NOMINAL:
            sentence += f", so after {cell.iterations:,} iterations the error bar promises too much."
        else:
            sentence += ", which bears the error bar out."
        if 0 < row["_constant_share"] < 1:
            sentence += f" In {row['_constant_share']:.1%} of them the value never changed."
        yield sentence


def expectation_cautions(curve: "Curve") -> Iterator[str]:
    pairs = zip(curve.judgements, curve.expected, strict=True)
    rows = [(judgement, row) for judgement, own in pairs if judgement.trusted for row in own]

    def names(chosen: "Iterator[Row]") -> str:
        found = list(dict.fromkeys(row["name"] for row in chosen))
        return listed(found) if found else ""

    if undefined := names(row for _, row in rows if not math.isfinite(row["estimate"])):
        yield f"The expression for {undefined} was infinite or undefined at some states, so it has no estimate."
    if heavy := names(row for _, row in rows if row["_no_variance"] and math.isfinite(row["estimate"])):
        yield (
            f"Integration finds no finite variance for {heavy}, so there is no MCSE, and the estimate is unreliable."
        )
    constant = [(own, row) for own, row in rows if row["_constant_share"] == 1 and math.isnan(row["mcse"])]
    if constant and (ess := min(own.assessed.least_ess for own, _ in constant)) > _RULE_OF_THREE:
        yield (
            f"The value of {names(row for _, row in constant)} never changed, so there is no MCSE. That shows only "
            f"that other values have a probability under about {_RULE_OF_THREE / ess:.1g}."
        )
    missed = (row for own, row in rows if not own.failures and abs(row["bias"]) > MOST_STANDARD_ERRORS * row["mcse"])
    if off := names(missed):
        yield (
            f"With {curve.name}, the estimate of {off} is over {MOST_STANDARD_ERRORS} MCSEs from the exact value. It "
            "depends on the start, or on states that these chains seldom reach."
        )
    understated = (
        row
        for cell, judgement, own in zip(curve.cells, curve.judgements, curve.expected, strict=True)
        for row in own
        if not judgement.failures and _exact_error(row, cell.chains, cell.iterations) > _MOST_UNDERSTATED * row["mcse"]
    )
    if rare := names(understated):
        yield (
            f"With {curve.name}, the exact standard error of {rare} is over {_MOST_UNDERSTATED} times the MCSE. States "
            "that these chains seldom reach decide it, so the estimate is less sure than it looks."
        )


def _exact_error(row: "Row", chains: int, iterations: int) -> float:
    """However slowly it mixes, a chain is worth one draw."""
    draws = chains * np.maximum(row["exact_efficiency"] * iterations, 1)
    return float(np.sqrt(row["_variance"] / draws))
