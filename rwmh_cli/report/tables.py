"""Which tables the page has, how long they may be, and what their headings mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from rwmh_cli.analysis.verdict import GOOD_RHAT, MOST_STANDARD_ERRORS
from rwmh_cli.figures.selection import spread
from rwmh_cli.results.digits import significant, to_error
from rwmh_cli.results.display import (
    MOST_ESTIMATES_SHOWN,
    Column,
    TextTable,
    estimates_table,
    summary_table,
    tuning_table,
)
from rwmh_cli.results.findings import LONGEST_SUMMARY_SHOWN
from rwmh_cli.results.outcome import Outcome

Item = TypeVar("Item")

_MOST_ROWS = 1000
_MOST_ROWS_PRINTED = 150  # of a folded table: about three pages
_MEANINGS = {
    "family": "The distribution that the steps are drawn from.",
    "dim": "The dimension: how many parameters the target has.",
    "scale": "The size of a step: each proposal is the current point plus the scale times a random draw. "
    "A tuned proposal of several parameters also has a shape, which the scale multiplies. The chains of one family, "
    "scale and dimension are called a cell.",
    "accept": "The share of proposals that were accepted, after warm-up.",
    "±": "The standard error of the value on its left, or half the width of its 95% interval where it says so.",
    "exact": "The value on its left as it would be for an endless chain, worked out without sampling.",
    "efficiency": "Independent draws a step: at 0.1, ten steps are worth one independent draw. Higher is better.",
    "best": "At the peak of a smooth curve through the trusted cells' efficiencies. “By jump” means that too few of "
    "those could be estimated, so the peak is that of the mean squared jump; “none”, that the grid shows no peak.",
    "not trusted": "How many cells have chains that misrepresent the target, as when they are trapped in one mode.",
    "mean": "The average of the draws, rounded to its MCSE.",
    "MCSE": "The Monte Carlo standard error of the mean: about how far another seed would move it.",
    "sd": "The standard deviation of the draws.",
    "5%, 50%, 95%": "Quantiles: that share of the draws lies below the value. 50% is the median, and 5% to 95% is a "
    "90% interval. Each is rounded to its own Monte Carlo error.",
    "ESS": "The effective sample size: how many independent draws the chains are worth. Bulk ESS is for the centre "
    "of the distribution, and tail ESS for its 5% and 95% quantiles.",
    "R-hat": f"Compares the chains, and the halves of each. Above {GOOD_RHAT}, they do not yet agree.",
    "verdict": f"“ok” needs, among other checks, enough effective draws, an R-hat of at most {GOOD_RHAT} and, where "
    f"the target's values are known, draws within {MOST_STANDARD_ERRORS} standard errors of them. Any other verdict "
    "names the likely cause.",
}
_HEADING_WORDS = {"5%, 50%, 95%": "50%", "not trusted": "trusted"}  # where a term is not itself a word of a heading


@dataclass(frozen=True)
class TitledTable:
    title: str
    table: TextTable
    folded: bool

    @property
    def is_short(self) -> bool:
        return len(self.table.rows) <= _MOST_ROWS_PRINTED


def evenly_chosen(items: Sequence[Item], most: int) -> list[Item]:
    return [items[place] for place in spread(len(items), most)]


def shortened(table: TextTable, most: int) -> TextTable:
    count = len(table.columns[0].cells)
    if count <= most:
        return table
    columns = [replace(column, cells=evenly_chosen(column.cells, most)) for column in table.columns]
    return TextTable(columns, f"{most:,} of {count:,} rows, evenly spaced. {table.caption}".strip())


def report_tables(outcome: Outcome) -> list[TitledTable]:
    tables, cells = [], len(outcome.cells)
    if len(outcome.tuning):
        tables += _with_long_form("Tuning the scale", tuning_table(outcome))
    summary = summary_table(outcome)
    if tables and cells > LONGEST_SUMMARY_SHOWN:
        tables.append(TitledTable("Acceptance and efficiency at each scale", shortened(summary, _MOST_ROWS), True))
    else:
        tables += _with_long_form("Acceptance and efficiency", summary)
    if not len(outcome.estimates):
        return tables
    every = _estimates(outcome, _MOST_ROWS)
    if cells > 1:
        every = shortened(every, _MOST_ROWS)
        return [*tables, TitledTable("Estimates from each cell", every, len(every.rows) > LONGEST_SUMMARY_SHOWN)]
    estimates = [TitledTable("Estimates", _estimates(outcome, MOST_ESTIMATES_SHOWN), False)]
    if len(every.rows) > MOST_ESTIMATES_SHOWN:
        estimates.append(TitledTable("Estimates, at length", every, True))
    return estimates + tables


def _estimates(outcome: Outcome, most: int) -> TextTable:
    """With the target's own mean and sd beside the draws', where it has them."""
    assert outcome.study is not None
    table = estimates_table(outcome, most)
    targets = sorted(outcome.study.targets, key=lambda target: target.dim)
    # A lone parameter has no index, so its name is not among those of the largest target.
    places = {name: (own, position) for own in (targets[0], targets[-1]) for position, name in enumerate(own.names)}
    names = next(column.cells for column in table.columns if column.heading == "parameter")
    exact: dict[str, list[str]] = {"mean": [], "sd": []}
    for name in names:
        marginal = places[name][0].marginal(places[name][1]) if name in places else None
        sd = math.sqrt(marginal.variance) if marginal and marginal.variance else None
        exact["mean"].append(to_error(marginal.mean if marginal else None, sd, 3))
        exact["sd"].append(significant(sd))
    columns = []
    for column in table.columns:
        known = exact.get(column.heading, [])
        columns += [column, Column("exact", known, is_annex=True)] if any(known) else [column]
    return replace(table, columns=columns)


def _with_long_form(title: str, table: TextTable) -> list[TitledTable]:
    short = TitledTable(title, shortened(table, MOST_ESTIMATES_SHOWN), False)
    if short.table is table:
        return [short]
    return [short, TitledTable(f"{title}, at length", shortened(table, _MOST_ROWS), True)]


def glossary(tables: list[TitledTable]) -> dict[str, str]:
    words = {word for titled in tables for column in titled.table.columns for word in column.heading.split()}
    return {term: meaning for term, meaning in _MEANINGS.items() if _HEADING_WORDS.get(term, term) in words}
