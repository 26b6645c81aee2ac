"""Tables as text, for the terminal, the report and notebooks alike."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice

from rwmh_cli.analysis.tails import has_mean, has_variance
from rwmh_cli.config.labels import described
from rwmh_cli.execution.plan import Plan
from rwmh_cli.results.axes import costs_differ
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.curve import Row
from rwmh_cli.results.digits import count_text, quantile_text, rhat_text, significant, to_error
from rwmh_cli.results.expected import CHAINS_FOR_REPLICATES
from rwmh_cli.results.findings import LONGEST_SUMMARY_SHOWN
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import choice_rule, chosen_quantities
from rwmh_cli.results.summaries import CurveSummary, cell_summaries, curve_summaries, marginal_of
from rwmh_cli.results.vectors import Vector, vectors_of
from rwmh_cli.results.wording import varied_axes

MOST_ESTIMATES_SHOWN = 30  # about a screenful
NOT_TRUSTED = "not trusted"

_LONG_VECTOR = 10  # elements
_MEANINGLESS = "n/a"
_MARK = "*"
MARK_MEANING = f"{_MARK} Not trusted: these chains misrepresent the target, however good their numbers look."
_BY_EVALUATION = "for an\nevaluation"
_BY_EVALUATION_MEANING = "“For an evaluation” is the efficiency over the evaluations of the density in an iteration."
_FEWEST_RATE_DECIMALS, _MOST_RATE_DECIMALS = 3, 5  # between these, down to the standard error


@dataclass(frozen=True)
class Column:
    heading: str
    entries: list[str]
    is_text: bool = False
    is_key: bool = False  # tells the rows apart
    is_annex: bool = False  # means nothing without the column on its left
    optional: bool = False  # the first to go when the table is too wide


@dataclass(frozen=True)
class TextTable:
    columns: list[Column]
    caption: str = ""
    subject: str = ""  # of a table that follows the main one

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.entries for column in self.columns), strict=True))


def peaks_by_jump(tuning: Row) -> bool:
    """Whether a tuning row's best scale is the peak of the squared jump, for want of efficiencies."""
    return tuning["best_scale"] is not None and tuning["best_efficiency"] is None


def main_table(outcome: Outcome) -> TextTable:
    """The one table that answers the study's question."""
    plan, cells = outcome.plan, outcome.cells
    wants_estimates = plan.is_outside or plan.is_model or plan.tunes
    if len(cells) == 1 and wants_estimates and len(outcome.estimates):
        return estimates_table(outcome, MOST_ESTIMATES_SHOWN)
    if len(outcome.tuning) == len(plan.groups) and len(cells) > LONGEST_SUMMARY_SHOWN:
        return tuning_table(outcome)
    return summary_table(outcome)


def shown_tables(outcome: Outcome) -> list[TextTable]:
    """The main table, with long vectors apart, and the expectations if they fit a screen."""
    fits = 0 < len(outcome.expectations) <= MOST_ESTIMATES_SHOWN or len(outcome.cells) == 1 <= len(outcome.expectations)
    if vectors := _long_vectors(outcome):
        tables = [estimates_table(outcome, MOST_ESTIMATES_SHOWN, without=vectors), vectors_table(vectors)]
    else:
        tables = [main_table(outcome)]
    return [*tables, *([expectations_table(outcome, MOST_ESTIMATES_SHOWN)] if fits else [])]


def _long_vectors(outcome: Outcome) -> list[Vector]:
    """That get a line each, where the estimates would not fit a screen. Something is always left for the main table."""
    vectors = vectors_of(outcome, _LONG_VECTOR) if len(outcome.estimates) > MOST_ESTIMATES_SHOWN else []
    return vectors if sum(len(own.rows) for own in vectors) < len(outcome.estimates) else []


def vectors_table(vectors: list[Vector]) -> TextTable:
    def across(name: str, pick: Callable[..., float]) -> list[float | None]:
        return [pick((row[name] for row in own.rows if row[name] is not None), default=None) for own in vectors]

    sds = across("sd", max)
    return _table(
        [
            Column("vector", [own.name for own in vectors], is_text=True, is_key=True),
            Column("elements", [f"{len(own.rows):,}" for own in vectors]),
            Column("lowest\nmedian", [to_error(own, sd, 2) for own, sd in zip(across("q50", min), sds, strict=True)]),
            Column("highest\nmedian", [to_error(own, sd, 2) for own, sd in zip(across("q50", max), sds, strict=True)]),
            Column("least\nbulk ESS", list(map(count_text, across("ess_bulk", min)))),
            Column("least\ntail ESS", list(map(count_text, across("ess_tail", min))), optional=True),
            Column("worst\nR-hat", list(map(rhat_text, across("rhat", max)))),
        ],
        ["The estimates have a row for every element."],
        "Vectors",
    )


def _table(columns: list[Column], sentences: list[str], subject: str = "") -> TextTable:
    """Without its empty columns."""
    return TextTable([column for column in columns if any(column.entries)], " ".join(sentences), subject)


def _keys(plan: Plan, cells: list[Cell], always: str) -> list[Column]:
    """The study's axes, and the `always` column, for a row about each of these cells or about its curve."""
    names = ["family"] if "family" in plan.axes or (always == "family" and not varied_axes(plan)) else []
    keys = [cell.key.columns for cell in cells]
    names += [*varied_axes(plan), "scale"] if always == "scale" else varied_axes(plan)
    if len({cell.dim for cell in cells}) > 1:
        names.append("dim")
    return [
        Column(name, [_key_text(key, name) for key in keys], is_text=isinstance(keys[0].get(name), str), is_key=True)
        for name in names or ["family"]
    ]


def _key_text(key: Row, name: str) -> str:
    return f"{key['scale']:.6g}" if name == "scale" else described(key[name])


def _cell_keys(plan: Plan, cells: list[Cell], rows: list[Row]) -> list[Column]:
    """The scale of a cell that is not trusted has a mark."""
    columns = _keys(plan, cells, always="scale")
    scales = next(column.entries for column in columns if column.heading == "scale")
    for index, row in enumerate(rows):
        if not row["trusted"]:
            scales[index] += _MARK
    return columns


def _mark_meaning(rows: list[Row]) -> list[str]:
    return [] if all(row["trusted"] for row in rows) else [MARK_MEANING]


def summary_table(outcome: Outcome) -> TextTable:
    rows = outcome.summary.to_dicts()
    has_efficiency = any(row["efficiency"] for row in rows)
    costed, of_cost = _for_an_evaluation(outcome, outcome.cells, [row["efficiency"] for row in rows])
    exact_heading = "exact" if has_efficiency else "exact\nefficiency"

    def rate(row: Row, name: str) -> str:
        earned = -math.floor(math.log10(row["acceptance_se"] or 1))
        decimals = min(max(earned, _FEWEST_RATE_DECIMALS), _MOST_RATE_DECIMALS)
        return "" if row[name] is None else f"{row[name]:.{decimals}f}"

    return _table(
        [
            *_cell_keys(outcome.plan, outcome.cells, rows),
            Column("accept", [rate(row, "acceptance") for row in rows]),
            Column("±", [rate(row, "acceptance_se") for row in rows], is_annex=True, optional=True),
            Column("exact", [rate(row, "exact_acceptance") for row in rows], is_annex=True),
            Column("efficiency", [significant(row["efficiency"]) for row in rows]),
            Column("±", [significant(row["efficiency_se"], 1) for row in rows], is_annex=True, optional=True),
            Column(exact_heading, [significant(row["exact_efficiency"]) for row in rows], is_annex=has_efficiency),
            costed,
            Column("ESS", [count_text(row["ess"]) for row in rows]),
            Column("R-hat", [rhat_text(row["rhat"]) for row in rows], optional=True),
            Column("verdict", [row["verdict"] for row in rows], is_text=True),
        ],
        _mark_meaning(rows) + of_cost,
    )


def _for_an_evaluation(
    outcome: Outcome, cells: list[Cell], efficiencies: list[float | None]
) -> tuple[Column, list[str]]:
    """A column and its meaning. Both are empty where every iteration costs the same."""
    if not costs_differ(outcome.cells):
        return Column(_BY_EVALUATION, []), []
    pairs = zip(efficiencies, cells, strict=True)
    entries = [significant(own and own / cell.evaluations_an_iteration) for own, cell in pairs]
    return Column(_BY_EVALUATION, entries), [_BY_EVALUATION_MEANING]


def tuning_table(outcome: Outcome) -> TextTable:
    plan = outcome.plan
    curves = [curve for curve in curve_summaries(outcome) if plan.group_of(curve.cell.key).plan.reads_off_scales]
    rows, cells = [curve.tuning for curve in curves], [curve.cell_near_peak for curve in curves]
    costed, of_cost = _for_an_evaluation(outcome, cells, [row["best_efficiency"] for row in rows])
    errors = [row["scale_high"] and (row["scale_high"] - row["scale_low"]) / 2 for row in rows]
    rates = {row["target_acc"] for row in rows}
    crossings = [to_error(row["scale"], error, 1) or "none" for row, error in zip(rows, errors, strict=True)]
    best_efficiencies = ["by jump" if peaks_by_jump(row) else significant(row["best_efficiency"]) for row in rows]
    columns = _keys(plan, cells, always="family")
    if any(rates):
        columns += [
            Column(f"scale for\n{rates.pop() if len(rates) == 1 else 'target_acc'}", crossings),
            Column("± (95%)", [to_error(error, error, 1) for error in errors], is_annex=True),
            Column("exact", [significant(row["exact_scale"], 5) for row in rows], is_annex=True),
            Column("efficiency\nthere", [significant(row["efficiency"]) for row in rows], is_annex=True, optional=True),
        ]
    columns += [
        Column("best\nscale", [significant(row["best_scale"]) or "none" for row in rows]),
        Column("95%\ninterval", [_best_interval(row) for row in rows], is_annex=True),
        Column("exact\nbest", [significant(row["exact_best_scale"]) for row in rows], is_annex=True),
        Column("best\naccept", [significant(row["best_acceptance"]) for row in rows]),
        Column("best\nefficiency", best_efficiencies),
        costed,
        Column("not\ntrusted", [_untrusted_count(curve) for curve in curves]),
    ]
    return _table(columns, of_cost)


def _best_interval(row: Row) -> str:
    low, high = row["best_scale_low"], row["best_scale_high"]
    return f"{significant(low)}-{significant(high)}" if low and high else ""


def _untrusted_count(curve: CurveSummary) -> str:
    """Scale 0 is left out: that it never moves is no news."""
    trusted = curve.trusted[curve["scale"] > 0]
    return "" if trusted.all() else f"{(~trusted).sum():,} of {len(trusted):,}"


def estimates_table(outcome: Outcome, most: int, with_exact: bool = False, without: Sequence[Vector] = ()) -> TextTable:
    """Each cell has an equal share of `most` rows, and at least one. `with_exact` adds the target's mean and sd."""
    left_out = {row["parameter"] for vector in without for row in vector.rows}
    summaries, count = [own for own in cell_summaries(outcome) if own.cell.stored], len(outcome.estimates)
    room = most if count <= most else max(most // len(summaries), 1)
    unread = outcome.estimates.iter_rows(named=True)
    rows: list[Row] = []
    for summary in summaries:
        own = list(islice(unread, len(summary.cell.names)))
        offered = [position for position, row in enumerate(own) if row["parameter"] not in left_out]
        for position in (offered[k] for k in chosen_quantities([own[k] for k in offered], room)):
            marginal = marginal_of(summary.cell, position) if with_exact else None
            exact_sd = math.sqrt(marginal.variance) if marginal and marginal.variance else None
            exact = {"exact_mean": marginal and marginal.mean, "exact_sd": exact_sd}
            rows.append(own[position] | exact | {"trusted": summary.trusted, "cell": summary.cell})

    sentences = []
    if len(rows) < count - len(left_out):
        rule = choice_rule(max((cell.names for cell in outcome.cells), key=len))
        sentences.append(f"Showing {len(rows):,} of {count:,} estimates: {rule}.")
    sentences.append("5%, 50% and 95% are quantiles.")
    if not all(has_variance(row["pareto_k"]) for row in rows):
        sentences.append(f"{_MEANINGLESS}: the tails are too heavy for that moment to be estimated.")
    if len(outcome.cells) == 1:
        keys = []
        sentences += _lone_cell_sentences(summaries[0].row)
    else:
        keys = _cell_keys(outcome.plan, [row["cell"] for row in rows], rows)
        sentences += _mark_meaning(rows)
    return _table(
        [
            *keys,
            Column("parameter", [row["parameter"] for row in rows], is_text=True, is_key=True),
            Column("mean", [_mean_text(row) for row in rows]),
            Column("exact", [to_error(row["exact_mean"], row["exact_sd"], 3) for row in rows], is_annex=True),
            Column("MCSE", [significant(row["mcse_mean"], 1) for row in rows], is_annex=True),
            Column("sd", [_sd_text(row) for row in rows]),
            Column("exact", [significant(row["exact_sd"]) for row in rows], is_annex=True),
            Column("5%", [quantile_text(row, "q05") for row in rows]),
            Column("50%", [quantile_text(row, "q50") for row in rows]),
            Column("95%", [quantile_text(row, "q95") for row in rows]),
            Column("bulk\nESS", [count_text(row["ess_bulk"]) for row in rows]),
            Column("tail\nESS", [count_text(row["ess_tail"]) for row in rows], optional=True),
            Column("R-hat", [rhat_text(row["rhat"]) for row in rows]),
        ],
        sentences,
    )


def expectations_table(outcome: Outcome, most: int) -> TextTable:
    """The first `most` rows. The replicates' columns need many chains."""
    summaries, count = cell_summaries(outcome), len(outcome.expectations)
    keyed = {tuple(own.cell.key.columns.items()): own for own in summaries}
    rows = outcome.expectations.head(most).to_dicts()
    of_rows = [keyed[tuple((name, row[name]) for name in summaries[0].cell.key.columns)] for row in rows]
    keys = _cell_keys(outcome.plan, [own.cell for own in of_rows], [own.row for own in of_rows])
    replicated = [
        row if own.cell.chains >= CHAINS_FOR_REPLICATES else {} for row, own in zip(rows, of_rows, strict=True)
    ]
    errors = [float(f"{row['mcse']:.1g}") if row["mcse"] else None for row in rows]  # as they are printed

    def to_its_error(name: str, chosen: list[Row]) -> list[str]:
        pairs = zip(chosen, errors, strict=True)
        return [to_error(row.get(name), error) if error else significant(row.get(name), 4) for row, error in pairs]

    sentences = [f"Showing {most:,} of {count:,} expectations."] if count > most else []
    if any(row.get("rmse") for row in replicated):
        sentences.append("RMSE is that of one chain's mean, and coverage that of its own 95% interval.")
    if len(summaries) > 1:
        sentences += _mark_meaning([own.row for own in of_rows])
    elif not summaries[0].trusted:
        sentences.append("These expectations cannot be trusted.")
    return _table(
        [
            *(keys if len(summaries) > 1 else []),
            Column("expectation", [row["name"] for row in rows], is_text=True, is_key=True),
            Column("estimate", to_its_error("estimate", rows)),
            Column("MCSE", [significant(row["mcse"], 1) for row in rows], is_annex=True),
            Column("exact", to_its_error("exact", rows), is_annex=True),
            Column("efficiency", [significant(row["efficiency"]) for row in rows]),
            Column("exact\nefficiency", [significant(row["exact_efficiency"]) for row in rows]),
            Column("bias", to_its_error("bias", replicated), optional=True),
            Column("RMSE", [significant(row.get("rmse"), 2) for row in replicated]),
            Column("coverage", ["" if row.get("coverage") is None else f"{row['coverage']:.3f}" for row in replicated]),
        ],
        sentences,
        "Expectations",
    )


def _lone_cell_sentences(row: Row) -> list[str]:
    sentences = [] if row["acceptance"] is None else [f"Acceptance {row['acceptance']:.3f}."]
    sentences.append(f"Verdict: {row['verdict']}.")
    if not row["trusted"]:
        sentences.append("These estimates cannot be trusted.")
    return sentences


def _mean_text(row: Row) -> str:
    if not has_mean(row["pareto_k"]):
        return _MEANINGLESS
    if row["mcse_mean"]:
        return to_error(row["mean"], float(f"{row['mcse_mean']:.1g}"))  # the MCSE as it is printed
    return to_error(row["mean"], (row["sd"] or 0) / 10)  # the sd's second digit


def _sd_text(row: Row) -> str:
    return significant(row["sd"]) if has_variance(row["pareto_k"]) else _MEANINGLESS
