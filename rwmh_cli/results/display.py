"""Tables as text, and the lines that go above them, for the terminal, the report and notebooks alike."""

import math
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from rwmh_cli.analysis.tails import has_mean, has_variance
from rwmh_cli.results.digits import count_text, quantile_text, rhat_text, significant, to_error
from rwmh_cli.results.findings import LONGEST_SUMMARY_SHOWN
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.quantities import choice_rule, chosen_quantities
from rwmh_cli.results.wording import span

MOST_ESTIMATES_SHOWN = 30
NOT_TRUSTED = "not trusted"

_MEANINGLESS = "n/a"
_MARK = "*"
_MARK_MEANING = f"{_MARK} Not trusted: these chains misrepresent the target, however good their numbers look."

Row = dict[str, Any]


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[str]
    is_text: bool = False
    is_key: bool = False  # tells the rows apart
    is_annex: bool = False  # means nothing without the column on its left
    optional: bool = False  # the first to go when the table is too wide


@dataclass(frozen=True)
class TextTable:
    columns: list[Column]
    caption: str = ""

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))


def describe_study(outcome: Outcome) -> str:
    """The target, the steps, the lengths and the seed, in one line."""
    study, cells = outcome.study, outcome.cells
    lengths = [cell.iterations for cell in cells]
    chains = "1 chain" if cells[0].chains == 1 else f"{cells[0].chains:,} chains"
    unit = "iteration" if study else "draw"
    size = f"{chains} of {span(lengths)} {unit}{'s' if max(lengths) > 1 else ''}"
    if study is None:
        return size
    dims = f" in {cells[0].dim:,} dimensions" if len(study.targets) == 1 and cells[0].dim > 1 else ""
    steps = f"{study.proposals[0].label} steps; " if len(study.proposals) == 1 else ""
    return f"Target: {study.targets[0].label}{dims}; {steps}{size}; seed {study.seed}"


def alarm(outcome: Outcome) -> str:
    """What a reader must see first if the run failed, or else nothing. Some poor cells in a grid are no failure."""
    verdicts, trusted = outcome.summary["verdict"].to_list(), outcome.summary["trusted"].to_list()
    if len(verdicts) == 1:
        if not trusted[0]:
            return f"{verdicts[0].capitalize()}: these draws cannot be trusted."
        if verdicts[0] != "ok":
            return f"{verdicts[0].capitalize()}: these draws have not passed the checks."
    elif not any(trusted):
        return f"None of the {len(trusted):,} cells can be trusted."
    elif "ok" not in verdicts:
        return f"None of the {len(verdicts):,} cells has passed the checks."
    return "The run reached its limit of iterations before it met its stopping rule." if outcome.hit_limit else ""


def peaks_by_jump(tuning: Row) -> bool:
    """Whether a tuning row's best scale is the peak of the squared jump, for want of efficiencies."""
    return tuning["best_scale"] is not None and tuning["best_efficiency"] is None


def main_table(outcome: Outcome) -> TextTable:
    """The one table that answers the study's question."""
    cells = outcome.cells
    wants_estimates = cells[0].target is None or cells[0].target.is_model or cells[0].factor is not None
    if len(cells) == 1 and wants_estimates and len(outcome.estimates):
        return estimates_table(outcome, MOST_ESTIMATES_SHOWN)
    return (
        tuning_table(outcome) if len(outcome.tuning) and len(cells) > LONGEST_SUMMARY_SHOWN else summary_table(outcome)
    )


def _table(columns: list[Column], sentences: list[str]) -> TextTable:
    return TextTable([column for column in columns if any(column.cells)], " ".join(sentences))


def _keys(rows: list[Row], names: tuple[str, ...], always: str | None) -> list[Column]:
    """Those of the named columns that tell these rows apart."""
    return [
        Column(name, [_key_text(row, name) for row in rows], is_text=name == "family", is_key=True)
        for name in names
        if name == always or len({row[name] for row in rows}) > 1
    ]


def _key_text(row: Row, name: str) -> str:
    if name != "scale":
        return str(row[name])
    scale = f"{row['scale']:.6g}"
    return scale if row["trusted"] else scale + _MARK


def _mark_meaning(rows: list[Row]) -> list[str]:
    return [] if all(row["trusted"] for row in rows) else [_MARK_MEANING]


def summary_table(outcome: Outcome) -> TextTable:
    rows = outcome.summary.to_dicts()
    has_efficiency = any(row["efficiency"] for row in rows)

    def rate(row: Row, name: str) -> str:
        decimals = min(max(-math.floor(math.log10(row["acceptance_se"] or 1e-3)), 3), 5)
        return "" if row[name] is None else f"{row[name]:.{decimals}f}"

    return _table(
        [
            *_keys(rows, ("family", "scale", "dim"), always="scale"),
            Column("accept", [rate(row, "acceptance") for row in rows]),
            Column("±", [rate(row, "acceptance_se") for row in rows], is_annex=True, optional=True),
            Column("exact", [rate(row, "exact_acceptance") for row in rows], is_annex=True),
            Column("efficiency", [significant(row["efficiency"]) for row in rows]),
            Column(
                "exact" if has_efficiency else "exact\nefficiency",
                [significant(row["exact_efficiency"]) for row in rows],
                is_annex=has_efficiency,
            ),
            Column("ESS", [count_text(row["ess"]) for row in rows]),
            Column("R-hat", [rhat_text(row["rhat"]) for row in rows], optional=True),
            Column("verdict", [row["verdict"] for row in rows], is_text=True),
        ],
        _mark_meaning(rows),
    )


def tuning_table(outcome: Outcome) -> TextTable:
    rows = outcome.tuning.to_dicts()
    errors = [row["scale_high"] and (row["scale_high"] - row["scale_low"]) / 2 for row in rows]
    rate = rows[0]["target_acc"]
    crossings = [to_error(row["scale"], error, 1) or "none" for row, error in zip(rows, errors, strict=True)]
    best_efficiencies = ["by jump" if peaks_by_jump(row) else significant(row["best_efficiency"]) for row in rows]
    columns = _keys(rows, ("family", "dim"), always="family")
    if rate:
        columns += [
            Column(f"scale for\n{rate}", crossings),
            Column("± (95%)", [to_error(error, error, 1) for error in errors], is_annex=True),
            Column("exact", [significant(row["exact_scale"], 5) for row in rows], is_annex=True),
            Column("efficiency\nthere", [significant(row["efficiency"]) for row in rows], is_annex=True, optional=True),
        ]
    columns += [
        Column("best\nscale", [significant(row["best_scale"]) or "none" for row in rows]),
        Column("95%\ninterval", [_best_interval(row) for row in rows], is_annex=True),
        Column("best\naccept", [significant(row["best_acceptance"]) for row in rows]),
        Column("best\nefficiency", best_efficiencies),
        Column("not\ntrusted", _untrusted_counts(outcome, rows)),
    ]
    return _table(columns, [])


def _best_interval(row: Row) -> str:
    low, high = row["best_scale_low"], row["best_scale_high"]
    return f"{significant(low)}-{significant(high)}" if low and high else ""


def _untrusted_counts(outcome: Outcome, tuning: list[Row]) -> list[str]:
    """Scale 0 is left out: that it never moves is no news."""
    trust: dict[tuple[str, int], list[bool]] = {(row["family"], row["dim"]): [] for row in tuning}
    for row in outcome.summary.iter_rows(named=True):
        if row["scale"] > 0:
            trust[row["family"], row["dim"]].append(row["trusted"])
    return ["" if all(own) else f"{own.count(False):,} of {len(own):,}" for own in trust.values()]


def estimates_table(outcome: Outcome, most: int) -> TextTable:
    """Each cell has an equal share of `most` rows, and at least one."""
    summary, every = outcome.summary.to_dicts(), outcome.estimates.to_dicts()
    room = most if len(every) <= most else max(most // len(summary), 1)
    by_cell = groupby(every, key=lambda row: (row["family"], row["scale"], row["dim"]))
    rows = []
    for cell, (_, group) in zip(summary, by_cell, strict=True):
        own = list(group)
        rows += [own[position] | {"trusted": cell["trusted"]} for position in chosen_quantities(own, room)]

    sentences = []
    if len(rows) < len(every):
        rule = choice_rule(max((cell.names for cell in outcome.cells), key=len))
        sentences.append(f"Showing {len(rows):,} of {len(every):,} estimates: {rule}.")
    sentences.append("5%, 50% and 95% are quantiles.")
    if not all(has_variance(row["pareto_k"]) for row in rows):
        sentences.append(f"{_MEANINGLESS}: the tails are too heavy for that moment to be estimated.")
    if len(summary) == 1:
        keys = []
        sentences += _lone_cell_sentences(summary[0])
    else:
        keys = _keys(rows, ("family", "scale", "dim"), always="scale")
        sentences += _mark_meaning(rows)
    return _table(
        [
            *keys,
            Column("parameter", [row["parameter"] for row in rows], is_text=True, is_key=True),
            Column("mean", [_mean_text(row) for row in rows]),
            Column("MCSE", [significant(row["mcse_mean"], 1) for row in rows], is_annex=True),
            Column("sd", [_sd_text(row) for row in rows]),
            Column("5%", [quantile_text(row, "q05") for row in rows]),
            Column("50%", [quantile_text(row, "q50") for row in rows]),
            Column("95%", [quantile_text(row, "q95") for row in rows]),
            Column("bulk\nESS", [count_text(row["ess_bulk"]) for row in rows]),
            Column("tail\nESS", [count_text(row["ess_tail"]) for row in rows], optional=True),
            Column("R-hat", [rhat_text(row["rhat"]) for row in rows]),
        ],
        sentences,
    )


def _lone_cell_sentences(cell: Row) -> list[str]:
    sentences = [] if cell["acceptance"] is None else [f"Acceptance {cell['acceptance']:.3f}."]
    sentences.append(f"Verdict: {cell['verdict']}.")
    if not cell["trusted"]:
        sentences.append("These estimates cannot be trusted.")
    return sentences


def _mean_text(row: Row) -> str:
    if not has_mean(row["pareto_k"]):
        return _MEANINGLESS
    if row["mcse_mean"]:
        return to_error(row["mean"], float(f"{row['mcse_mean']:.1g}"))  # the MCSE as it is printed
    return to_error(row["mean"], (row["sd"] or 0) / 10)


def _sd_text(row: Row) -> str:
    return significant(row["sd"]) if has_variance(row["pareto_k"]) else _MEANINGLESS
