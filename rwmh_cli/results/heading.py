"""The lines that go above a table or a figure: what was run, and whether it failed."""

from typing import Any

from rwmh_cli.config.axes import is_of_target
from rwmh_cli.config.labels import described
from rwmh_cli.execution.plan import STEPS_BY_GROUP, Plan
from rwmh_cli.moves.sampler import Sampler, name_and_options
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import listed, span
from rwmh_cli.targets.named import NAMED_TARGETS


def describe_study(outcome: Outcome) -> str:
    """The target, the steps, the lengths and the seed, in one line."""
    plan, lengths = outcome.plan, [cell.iterations for cell in outcome.cells]
    counts = {cell.chains for cell in outcome.cells}
    chains = "1 chain" if counts == {1} else f"{span(counts)} chains"
    unit = "draw" if plan.is_outside else "iteration"
    size = f"{chains} of {span(lengths)} {unit}{'s' if max(lengths) > 1 else ''}"
    if plan.is_outside:
        return size
    parts = [_describe_targets(plan)]
    proposals = [sampler.proposal for sampler in plan.samplers if sampler.takes_steps]
    if all(group.is_hierarchical for group in plan.groups):
        parts.append(STEPS_BY_GROUP)
    elif len(families := {proposal.label for proposal in proposals}) == 1:
        parts.append(f"{families.pop()} steps")
    elif len(kinds := {proposal.family.name for proposal in proposals}) == 1 and "family" not in plan.axes:
        parts.append(f"{kinds.pop()} steps")
    cycles, first = {_describe_moves(own) for own in plan.samplers}, plan.samplers[0]
    if len(cycles) == 1 and not (first.is_plain_walk or first.is_auto):
        parts.append(cycles.pop())
    elif len(cycles) == 1 and "jump" in outcome.moves["move"]:
        parts[-1] += " and jumps"
    if {sampler.given_bounds for sampler in plan.samplers} in ({"reflect"}, {"transform"}):
        parts.append(f"bounds: {plan.samplers[0].bounds}")
    if len(plan.scale_formulas) == 1 and all(own.scale_formulas == plan.scale_formulas for own in plan.variants):
        parts.append(f"scale {plan.scale_formulas[0]}")
    seeds = f"seeds {listed(plan.axes['seed'])}" if "seed" in plan.axes else f"seed {plan.seed}"
    return "; ".join([*parts, size, seeds])


def _describe_moves(sampler: Sampler) -> str:
    entries = [
        {name: _as_typed(options)} if options else name for name, options in map(name_and_options, sampler.moves)
    ]
    return f"moves: {', '.join(map(described, entries))}"


def _as_typed(options: Any) -> Any:
    """Without the keywords of a distribution that were filled in."""
    if isinstance(options, str):
        return options.removeprefix(":")
    defaults = NAMED_TARGETS[options["name"]].defaults if "name" in options else {}
    return {key: value for key, value in options.items() if value != defaults.get(key)}


def _describe_targets(plan: Plan) -> str:
    first, labels = plan.targets[0], list(dict.fromkeys(target.label for target in plan.targets))
    dims = f" in {first.dim:,} dimensions" if {target.dim for target in plan.targets} == {first.dim} != {1} else ""
    if "target" in plan.axes:
        return f"Targets: {listed(plan.axes['target'])}{dims}"
    if len(labels) > 1:
        return f"Targets: {listed(labels)}{dims}"
    varied = [axis for axis in plan.axes if is_of_target(axis)]
    return f"Target: {first.label}{dims}" + (f", by {listed(varied)}" if varied else "")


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
