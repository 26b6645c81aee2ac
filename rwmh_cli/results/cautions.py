"""What a user must know before trusting a study's numbers."""

from collections.abc import Iterator

from rwmh_cli.analysis.diagnostics import FEWEST_DRAWS
from rwmh_cli.execution.group import GroupRun
from rwmh_cli.execution.plan import kept_draws
from rwmh_cli.execution.stopping import SCALE_PRECISION

_FORGOTTEN_LOG = "Check that logpdf is the log of the density, not the density itself, or give it bounds."


def warnings(runs: list[GroupRun]) -> list[str]:
    return list(dict.fromkeys(sentence for run in runs for sentence in _warnings(run)))


def _warnings(run: GroupRun) -> Iterator[str]:
    study, state, assessment = run.study, run.state, run.assessment()
    yield from run.group.target.notes
    yield from state.notes
    listed_numbers = isinstance(study.start, list) and all(isinstance(entry, float) for entry in study.start)
    if listed_numbers and len(study.start) == run.group.target.dim > 1 and not study.document.values.get("chains"):
        yield (
            f"start lists {study.chains} numbers, so {study.chains} chains ran, each with one of them in every "
            "coordinate. For a single point, give it by name, like {x: [1, 2]}."
        )
    if state.improper:
        yield (
            "The chains ran off without limit in warm-up, so the target may be improper and the results mean nothing. "
            + ("Give every parameter a prior or bounds." if run.group.target.is_model else _FORGOTTEN_LOG)
        )
    elif study.iterations is None and not state.converged:
        aim = (
            f"the scale was known to {SCALE_PRECISION:.1%}" if study.scales == "wide" else "the chains could be trusted"
        )
        yield (
            f"With {run.group.label}, the run stopped at its limit of {run.iterations:,} iterations before {aim}."
            + " Tuning found no stable shape, so the target may be improper." * (not state.settled)
        )
    if invalid := int(assessment.sums.invalid.sum()):
        share = invalid / (assessment.sums.invalid.size * assessment.sums.steps)
        yield (
            f"With {run.group.label}, {invalid:,} proposals ({100 * share:.2g}%) had a NaN log-density and were "
            "rejected. If they lie outside the target's support, give its bounds as lower and upper."
        )
    if kept_draws(run.iterations, run.thin if run.sink else 1) < FEWEST_DRAWS:
        yield f"ESS, MCSE and R-hat are empty: there are too few draws, under {FEWEST_DRAWS} a chain."
    cell = assessment.cells[0]
    if study.scales == "auto" and cell.verdict == "ok" and cell.least_ess < study.min_ess:
        yield f"The least ESS, {cell.least_ess:,.0f}, is under min_ess: at a fixed length, ok asks for 100 a chain."
    if assessment.infinite_variance:
        marginal = run.group.target.marginal(0)
        useless = "mean, the sd and the MCSE" if marginal and marginal.mean is None else "sd and the MCSE"
        yield f"This target has no finite variance, so the {useless} mean nothing. Use the quantiles."
    if run.sink and (stride := run.sink.stride_for(kept_draws(run.iterations, run.thin))) > 1:
        yield (
            f"To bound memory, quantiles, R-hat and tail ESS with {run.group.label} use one draw in {stride:,}, so "
            "tail ESS is a lower bound. The traces are complete."
        )
