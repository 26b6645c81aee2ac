"""The methods paragraph. Each sentence is chosen by what this study did, and says nothing of what it did not."""

from collections.abc import Iterator
from functools import partial

from rwmh_cli.analysis.batches import CHAINS_FOR_SPREAD
from rwmh_cli.analysis.verdict import GOOD_RHAT
from rwmh_cli.config.starts import gives_every_coordinate, start_numbers
from rwmh_cli.exact.one_dimension import TOLERANCE
from rwmh_cli.execution.plan import Origin, Plan, Stop, kept_draws
from rwmh_cli.execution.stopping import SCALE_PRECISION
from rwmh_cli.results.display import peaks_by_jump
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import listed, span
from rwmh_cli.warmup.tuning import default_acceptance

_PACKAGES = {"python": "Python", "numpy": "NumPy", "scipy": "SciPy"}
_MOST_NAMED = 8  # unlike in a finding, a short list is given whole

_joined = partial(listed, most=_MOST_NAMED, rest="others")


def methods(outcome: Outcome, versions: dict[str, str]) -> str:
    plan = outcome.plan
    packages = listed([f"{name} {versions[key]}" for key, name in _PACKAGES.items()])
    return " ".join(
        [
            f"We used the random-walk Metropolis algorithm (Metropolis et al. 1953) to sample {_target(plan)}.",
            *_steps(plan),
            *_scales(plan),
            *_lengths(plan, outcome),
            *_starts(plan, outcome.cells[0].origin),
            *_warmup(plan, outcome),
            *_stopping(plan, outcome),
            *_diagnostics(plan, outcome),
            *_tuning(outcome),
            *_exact(outcome),
            f"The software was rwmh {versions['rwmh']}, with {packages}; the random seed was {plan.seed}.",
        ]
    )


def _target(plan: Plan) -> str:
    target, form, text = plan.targets[0], plan.definition.form, plan.definition.text
    dims = [f"{own.dim:,}" for own in plan.targets]
    if plan.is_model:
        source = "a log-density written in Python" if form == "python" else "the model stated in the configuration"
        return f"the {dims[0]} parameters of {source}" if target.dim > 1 else f"the one parameter of {source}"
    formula = " ".join(text.split()) if form == "logpdf" else ""
    is_named = target.label.partition("(")[0] == text
    name = f"the {target.label} distribution" if is_named else target.label
    name = f"the density proportional to exp({formula})" if formula else name
    if dims == ["1"]:
        return name
    largest = max(plan.targets, key=lambda own: own.dim)
    if formula or (largest.marginal(0) and largest.marginal(0) is largest.marginal(1)):
        return f"{_joined(dims, 'or')} independent coordinates, each from {name}"
    return f"{name} in {_joined(dims, 'or')} dimensions"


def _steps(plan: Plan) -> Iterator[str]:
    walks = list(dict.fromkeys(group.cycle[0] for group in plan.groups))
    yield walks[0].describe(walks, [target.dim for target in plan.targets], plan.tunes)
    parameters = plan.targets[0].parameters
    if any(own.constrained for own in parameters):
        yield (
            "Constrained parameters moved on the log or logit scale, with the Jacobian included, and are reported in "
            "their own units."
            if plan.tunes
            else "Proposals outside the parameters' bounds were rejected."
        )


def _aim(plan: Plan) -> str:
    if plan.target_acc:
        return f"{plan.target_acc:g}"
    rates = dict.fromkeys(f"{default_acceptance(target.dim):.2f}" for target in plan.targets)
    return f"{min(rates)} to {max(rates)}, depending on the dimension" if len(rates) > 1 else min(rates)


def _scales(plan: Plan) -> Iterator[str]:
    if plan.tunes:
        yield (
            f"During warm-up, s was tuned by Robbins–Monro updates toward an acceptance rate of {_aim(plan)}; it was "
            "then frozen."
        )
    elif plan.has_pilot:
        each = " for each family and dimension" if len(plan.groups) > 1 else ""
        yield (
            f"A pilot run, whose draws were discarded, chose {plan.scale_count} scales{each}, evenly spaced on a log "
            "axis from high to low acceptance."
        )
    elif len(plan.scales) > _MOST_NAMED:
        yield f"We compared {len(plan.scales):,} scales from {min(plan.scales):g} to {max(plan.scales):g}."
    else:
        verb = "scales were" if len(plan.scales) > 1 else "scale was"
        yield f"The {verb} {_joined([f'{scale:g}' for scale in plan.scales], 'and')}."


def _lengths(plan: Plan, outcome: Outcome) -> Iterator[str]:
    chains = "one chain" if plan.chains == 1 else f"{plan.chains:,} chains"
    length = span(cell.iterations for cell in outcome.cells)
    after = " after warm-up" if any(cell.warmup for cell in outcome.cells) else ""
    if plan.scale_count > 1:
        yield f"At each scale we ran {chains} of {length} iterations{after}; all scales used the same random numbers."
    else:
        yield f"{'Each run had' if len(outcome.cells) > 1 else 'We ran'} {chains} of {length} iterations{after}."
    if _is_thinned(outcome):
        spacing = span(cell.thin for cell in outcome.cells)
        chosen = ", a spacing chosen from the dimension and the length of the run" if plan.thin is None else ""
        yield f"One state in {spacing} was kept{chosen}; acceptance and efficiency are given per step."


def _is_thinned(outcome: Outcome) -> bool:
    return any(cell.stored and cell.thin > 1 for cell in outcome.cells)


def _starts(plan: Plan, origin: Origin | None) -> Iterator[str]:
    subject = "The chain" if plan.chains == 1 else "Chains"
    numbers, is_whole = set(start_numbers(plan.start)), gives_every_coordinate(plan.start, plan.targets[0])
    if origin is Origin.EXACT:
        yield f"{subject} started from {'an exact draw' if plan.chains == 1 else 'exact draws'} of the target."
    elif origin is Origin.PILOT:
        yield f"{subject} went on from the end of the pilot run, which began at random points of finite density."
    elif origin is Origin.RANDOM:
        yield f"{subject} started at random, at {'a point' if plan.chains == 1 else 'points'} of finite density."
    elif is_whole and len(numbers) == 1:
        where = " in every coordinate" if any(own.dim > 1 for own in plan.targets) else ""
        yield f"{subject} started at {numbers.pop():g}{where}."
    else:
        rest = "" if is_whole else ", with the other coordinates drawn at random"
        yield f"{subject} started at the values given in the configuration{rest}."


def _warmup(plan: Plan, outcome: Outcome) -> Iterator[str]:
    lengths = [cell.warmup for cell in outcome.cells]
    if not any(lengths):
        yield "No warm-up was discarded."
        return
    rule = "; its length was doubled, up to a limit, until every chain's log-density had stopped drifting"
    yield f"A warm-up of {span(lengths)} steps a chain was discarded{rule if plan.burns_in_until_settled else ''}."


def _stopping(plan: Plan, outcome: Outcome) -> Iterator[str]:
    if not plan.open_ended:
        return
    if plan.stop is Stop.PRECISION:
        rule = f"the 95% interval was within {SCALE_PRECISION:.1%} for the scale with acceptance {_aim(plan)}"
    else:
        ess = "an effective sample size" if not plan.keeps_draws else "bulk and tail effective sample sizes"
        rule = f"every parameter had {ess} of at least {plan.min_ess:,} and an R-hat of at most {GOOD_RHAT}"
    yield f"The stopping rule, checked at fixed iteration counts, required that {rule}."
    if outcome.hit_limit:
        yield f"{'At least one' if len(plan.groups) > 1 else 'The'} run ended without meeting this rule."


def _diagnostics(plan: Plan, outcome: Outcome) -> Iterator[str]:
    batch_means = "bias-corrected batch means (Vats and Flegal 2022)"
    if not plan.keeps_draws:
        yield (
            f"Draws were not stored: effective sample sizes come from {batch_means}, and R-hat is the split R-hat "
            "without rank normalisation."
        )
    else:
        yield (
            "We computed rank-normalised split R-hat and bulk and tail effective sample sizes (Vehtari et al. 2021), "
            "truncating autocorrelations by Geyer's (1992) rule and limiting the effective sample size of a chain "
            "that seldom moved to about its number of moves."
        )
        kept = [(cell.stored, kept_draws(cell.iterations, cell.thin)) for cell in outcome.cells]
        if (stride := max(stored.stride_for(count) for stored, count in kept if stored)) > 1:
            yield f"To bound memory, quantiles and rank-based diagnostics used as few as one draw in {stride:,}."
    if outcome.summary["efficiency"].is_not_null().any():
        averaged = ", averaged over the parameters" if any(target.dim > 1 for target in plan.targets) else ""
        source = f", from {batch_means} where these were long enough" if _is_thinned(outcome) else ""
        yield f"Efficiency is the reciprocal of the integrated autocorrelation time of the mean{averaged}{source}."
    if outcome.summary["acceptance_se"].is_not_null().any():
        source = "the spread between chains" if plan.chains >= CHAINS_FOR_SPREAD else "batch means"
        yield f"Standard errors of acceptance rates come from {source}."


def _tuning(outcome: Outcome) -> Iterator[str]:
    tuning = outcome.tuning
    if tuning["scale"].is_not_null().any():
        yield (
            f"The scale with acceptance {tuning['target_acc'][0]:g} was read from a local polynomial fit of logit "
            "acceptance against log scale; its 95% interval uses Student's t and allows for the error of interpolation."
        )
    if len(peaks := tuning.drop_nulls("best_scale")):
        by_jump = sum(map(peaks_by_jump, peaks.to_dicts()))
        if by_jump == len(peaks):
            height = "log mean squared jump"
        elif by_jump:
            height = "log efficiency (or, where too few efficiencies could be estimated, log mean squared jump)"
        else:
            height = "log efficiency"
        yield f"The best scale is the peak of a polynomial fit of {height} against log scale."
        if untrusted := outcome.summary["trusted"].to_list().count(False):
            yield (
                f"The fit left out {untrusted:,} of the {len(outcome.cells):,} cells, whose chains misrepresented the "
                "target."
            )


def _exact(outcome: Outcome) -> Iterator[str]:
    if outcome.summary["exact_acceptance"].is_not_null().any():
        yield "Exact acceptance rates are those of the stationary chain, computed by numerical integration."
    if outcome.summary["exact_efficiency"].is_not_null().any():
        where = ", for one dimension only," if any(cell.dim > 1 for cell in outcome.cells) else ""
        yield (
            f"Exact efficiencies and autocorrelations{where} come from a Galerkin approximation of the "
            f"transition operator, and are left out where their estimated error exceeds {TOLERANCE:.1%}."
        )
