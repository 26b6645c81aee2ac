"""A config with every default filled in and every key checked against the others. A plan is made from it."""

import math
import os
import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from rwmh_cli.config.forms import Problem, shown
from rwmh_cli.config.reader import Document
from rwmh_cli.config.settings import MOST_CELLS, ProposalSpec, ScaleRange, Settings
from rwmh_cli.config.starts import WHOLE_POINT, start_places, start_values
from rwmh_cli.config.targets import build_targets
from rwmh_cli.errors import suggest
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.targets.definition import Definition
from rwmh_cli.targets.target import Target
from rwmh_cli.warmup.pilot import WIDE_SCALES

DEFAULT_CHAINS = 4


@dataclass(frozen=True)
class Study:
    config: dict[str, Any]  # what a run's config.yaml holds
    inputs: dict[str, bytes]  # the files that it names, by their paths within a run's folder
    question: str | None
    source: str | None  # the config's file
    # For the plan, which describes them.
    definition: Definition
    targets: tuple[Target, ...]
    proposals: tuple[Proposal, ...]
    scales: tuple[float, ...]
    start_place: str
    traces_left_out: bool
    chains_from_start: bool


def document_of(values: Mapping[str, Any]) -> Document:
    """Settings from Python. A function may stand for the target, with `parameters` and `vectorized` beside it."""
    settings = dict(values)
    if callable(settings.get("target")):
        extras = {key: settings.pop(key) for key in ("parameters", "vectorized") if key in settings}
        settings["target"] = {"python": settings["target"], **extras}
    return Document({key: plain(value, keep_data=True) for key, value in settings.items()})


def plain(value: Any, keep_data: bool = False) -> Any:
    """Arrays, tuples and paths as the lists, numbers and text that a file would give."""
    if isinstance(value, Mapping):
        return {k: _columns(v) if keep_data and k == "data" else plain(v, keep_data) for k, v in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item, keep_data) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _columns(data: Any) -> Any:
    """Inline data stays in arrays. A pandas or Polars frame stands for its columns."""
    if hasattr(data, "columns"):
        return {str(name): data[name].to_numpy() for name in data.columns}
    return dict(data) if isinstance(data, Mapping) else plain(data)


def build_study(document: Document) -> Study:
    try:
        return _study(Settings.model_validate(document.values), document)
    except Problem as problem:
        raise document.error(problem.place, problem.message) from None


def _study(settings: Settings, document: Document) -> Study:
    proposals = tuple(dict.fromkeys(map(_proposal, settings.proposal)))
    scales, dims = _scales(settings.scales), settings.dim and list(dict.fromkeys(settings.dim))
    scale_count = {"auto": 1, "wide": WIDE_SCALES}.get(scales, len(scales))
    cells = len(proposals) * len(dims or [1]) * scale_count
    if cells > MOST_CELLS:
        raise Problem(("scales",), f"with these families and dims make {cells:,} cells; the limit is {MOST_CELLS:,}.")
    if scales == "auto" and settings.warmup == 0:
        raise Problem(("warmup",), "cannot be 0 with scales: auto, which tunes in warm-up. Give scales, or remove it.")
    listed = len(settings.start) if isinstance(settings.start, list) else None
    chains = settings.chains or listed or DEFAULT_CHAINS
    if listed not in (None, chains):
        cure = "A list has one entry a chain; write a single point by name, like {x: [1, 2]}."
        raise Problem(("start",), f"has {listed} entries for {chains} chains. {cure}")
    open_ended = settings.iterations == "auto" and scales in ("auto", "wide")
    built = build_targets(settings.target, dims, settings.start, document)
    # An open-ended run over a wide grid takes some hundred million steps, whose traces would be gigabytes.
    unasked = not settings.model_fields_set & {"traces", "thin"}
    traces = "none" if open_ended and scales == "wide" and unasked else settings.traces
    thin: Any = settings.thin or ("auto" if open_ended and traces != "none" else 1)
    seed = secrets.randbelow(10**9) if settings.seed is None else settings.seed
    figures = () if settings.figures == "none" else tuple(dict.fromkeys(settings.figures))
    is_range = isinstance(settings.scales, ScaleRange)
    config = {
        **{name: getattr(settings, name) for name in Settings.model_fields},
        "target": built.definition.section,
        "dim": _alone([target.dim for target in built.targets]),
        "proposal": _alone([_proposal_section(proposal) for proposal in proposals]),
        "scales": settings.scales.model_dump(by_alias=True, exclude_defaults=True) if is_range else plain(scales),
        "chains": chains,
        "thin": thin,
        "traces": traces,
        "seed": seed,
        "figures": _alone(list(figures) or ["none"]),
    }
    for target in built.targets:
        _check_start(settings.start, target)
    lists_numbers = isinstance(settings.start, list) and all(isinstance(entry, float) for entry in settings.start)
    return Study(
        config,
        built.inputs,
        document.question,
        document.name,
        built.definition,
        built.targets,
        proposals,
        () if isinstance(scales, str) else scales,
        start_place=str(document.error(("target" if settings.start is None else "start",), "")),
        traces_left_out=traces != settings.traces,
        chains_from_start=lists_numbers and not settings.chains,
    )


def _alone(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items


def _proposal(spec: ProposalSpec) -> Proposal:
    family, given = FAMILIES[spec.family], dict(spec.model_extra or {})
    shape = family.shape
    value = given.pop(shape.keyword, shape.default) if shape else 0.0
    for keyword in given:
        cure = f"Its keyword is {shape.keyword}." if shape and "scale" not in keyword else "The step size is 'scales'."
        raise Problem(("proposal", keyword), f"{family.name} has no such keyword. {cure}")
    if shape and (type(value) not in (int, float) or not shape.allows(value)):
        raise Problem(("proposal", shape.keyword), f"must be {shape.allowed}. Found {shown(value)}.")
    return Proposal(family, float(value))


def _proposal_section(proposal: Proposal) -> Any:
    shape = proposal.family.shape
    return {"family": proposal.family.name, shape.keyword: proposal.shape} if shape else proposal.family.name


def _scales(given: Any) -> Any:
    if isinstance(given, str):
        return given
    return tuple(dict.fromkeys(scale + 0.0 for scale in (_grid(given) if isinstance(given, ScaleRange) else given)))


def _grid(spec: ScaleRange) -> list[float]:
    if (spec.step is None) == (spec.count is None) or (spec.log and spec.count is None):
        raise Problem(("scales",), "a range needs either step or count, and count when log is true.")
    if spec.last < spec.first or (spec.log and spec.first == 0):
        raise Problem(("scales", "from"), "must not be above 'to', and must be above 0 when log is true.")
    if spec.step is None:
        spaced = (np.geomspace if spec.log else np.linspace)(spec.first, spec.last, spec.count or 0)
        return [float(f"{scale:.12g}") for scale in spaced]
    # In decimal, so that three steps of 0.1 make 0.3.
    first, last, step = (Decimal(repr(number)) for number in (spec.first, spec.last, spec.step))
    count = math.floor((last - first) / step) + 1
    if count > MOST_CELLS:
        raise Problem(("scales", "step"), f"gives over {MOST_CELLS:,} scales, the limit. Take a larger step.")
    return [float(first + index * step) for index in range(count)]


def _check_start(start: Any, target: Target) -> None:
    places = start_places(target)
    for values in start_values(start):
        for name, value in values.items():
            if name not in places:
                names = [own for own in places if own != WHOLE_POINT]
                raise Problem(("start", name), f"the target has no such parameter. {suggest(name, names)}")
            if isinstance(value, list) and len(value) != len(places[name]):
                raise Problem(("start",), f"{name} needs one number, or a list of {len(places[name])}.")
