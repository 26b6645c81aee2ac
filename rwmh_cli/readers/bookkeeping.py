"""Which columns of a file of draws are parameters, and what the others say about its rows.

A name that a parameter could have is never enough to leave a column out: its values or its neighbours must bear it out.
"""

import re

import numpy as np
import polars as pl

from rwmh_cli.arrays import Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.draw_csv import DrawFile
from rwmh_cli.readers.fields import MISSING, MISSING_VALUE, listed, matches, quoted

_CHAIN = re.compile(r"\.?(chain|walker)([ _.]?(id|idx|index|no|number|_))?", re.I)
_ITERATION = re.compile(r"\.?(iteration|draw)|iter__", re.I)
_COUNTER = re.compile(rf"{_ITERATION.pattern}|iter|step|sample|state|gen|generation|index", re.I)
_UNNAMED = re.compile(r"Unnamed: \d+|\.\.\.\d+")
_DIVERGENT = re.compile(r"(.*sample_stats\W*_?|n_|is_)?(divergent|diverging|numerical_error)(__|\W*)", re.I)
_STATISTIC = re.compile(r"\W*(sample_stats|log_likelihood\W).*|n_leapfrog|accept_stat")
_STEP_SIZE = re.compile(r"(nom_)?step[ _.]?size(_bar)?", re.I)
_SETTING = re.compile(rf"{_STEP_SIZE.pattern}|tree_?depth|n_steps", re.I)
# What Turing, PyMC, NumPyro and nutpie write beside their step size.
_BESIDE_STEP_SIZE = re.compile(
    r"lp|log_?(p|density|joint|prior|likelihood)|(n|num)_steps|(tree_?)?depth|tree_size|is_(accept|adapt)|tun(e|ing)"
    r"|(mean_)?(tree_)?accept(ance)?(_rate|_prob|_ratio)?|(max_)?(hamiltonian_|potential_)?energy(_error)?"
    r"|reached_max_treedepth|maxdepth_reached|index_in_trajectory|(perf_counter|process_time)_\w+",
    re.I,
)
_CLOCK = re.compile(r"((elapsed|wall|cpu|run)[ _.]?)?(time|clock|seconds)|elapsed|timestamp", re.I)
_WEIGHT = re.compile(r"\.?(log|ln|importance|sample)?[ _.]?(weights?|wt)|multiplicity", re.I)
_LONG_FORM = re.compile(r"\.?(parameter|param|variable)s?", re.I)
_FEWEST_FOR_A_PATTERN = 20  # rows; a discrete parameter may count up a few by chance
_GLANCE = 100  # rows that are tried first, which clears most columns without a pass over the rest
_EVEN_WEIGHTS = 0.25  # weights whose sd is below this share of their mean would move no estimate far


def is_needed(name: str) -> bool:
    """False for the sampler's own columns in our traces and Stan's, unless they describe the rows."""
    is_own = name.lower() in ("logp", "accepted") or name.endswith("__")
    return not is_own or any(role.fullmatch(name) for role in (_CHAIN, _ITERATION, _DIVERGENT))


def parameters_and_chains(file: DrawFile, chain: str | None) -> tuple[list[str], list[Ints]]:
    """The parameters' names, and each chain's rows after warm-up in the order in which they were drawn."""
    frame = file.frame
    texts = [name for name, kind in frame.schema.items() if not kind.is_numeric()]
    whole = [column.name for column in frame if column.dtype.is_numeric() and _is_whole(column)]
    _refuse_other_layouts(file, texts, whole)
    chain = chain or next(filter(_CHAIN.fullmatch, whole + texts), None) or _chain_by_values(file, whole)
    chains, counters = _ordered_chains(file, chain, [name for name in whole if name != chain])

    flags = list(filter(_DIVERGENT.fullmatch, whole))
    if flags and (diverged := sum(frame[flags[0]].gather(rows).eq(1).sum() for rows in chains)):
        file.faults.append(
            f"{file.path}: {diverged:,} of {sum(map(len, chains)):,} transitions diverged, so the draws may be "
            "biased. Raise the sampler's target acceptance (adapt_delta), or reparameterise the model."
        )
    clocks = [name for name in frame.columns if name not in texts + counters and _is_clock(frame[name], chains)]
    kinds = {
        "hold text": texts,
        "count the rows": counters,
        "only rise, as a clock does": clocks,
        "describe the sampler": list(dict.fromkeys(_statistics(frame, chains) + flags)),
    }
    left_out = {chain, *(name for name in frame.columns if _UNNAMED.fullmatch(name) or name.endswith("__"))}
    for kind, names in kinds.items():
        if unusual := [name for name in names if name not in left_out and not _ITERATION.fullmatch(name)]:
            file.notes.append(f"Left out columns that {kind}: {listed(unusual)}.")
        left_out.update(names)
    if not (names := [name for name in frame.columns if name not in left_out]):
        problem = f"text, not plain numbers, under {listed(texts)}" if texts else "only bookkeeping columns"
        raise InputError(f"{file.path} has {problem}. If a parameter has a name such as 'iteration', rename it.")
    return names, chains


def _is_whole(column: pl.Series) -> bool:
    values = column.to_numpy()
    return not any((part > np.floor(part)).any() for part in (values[:_GLANCE], values))


def _is_clock(column: pl.Series, chains: list[Ints]) -> bool:
    """Whether it rises at every draw of every chain. One that is named as a clock may be too coarse for that."""
    values = column.to_numpy()
    rises = np.greater_equal if _CLOCK.fullmatch(column.name) else np.greater
    for rows in chains[0][:_GLANCE], *chains:
        steps = np.diff(values[rows])
        if not rises(steps, 0).all():
            return False
    return int(np.count_nonzero(steps)) >= _FEWEST_FOR_A_PATTERN


def _statistics(frame: pl.DataFrame, chains: list[Ints]) -> list[str]:
    settings = list(filter(_SETTING.fullmatch, frame.columns))
    found = [name for name in settings if all(frame[name].gather(rows).n_unique() == 1 for rows in chains)]
    beside = list(filter(_BESIDE_STEP_SIZE.fullmatch, frame.columns))
    # A step size that varies may be a parameter, unless it comes with several of its usual companions.
    if any(map(_STEP_SIZE.fullmatch, settings if len(beside) > 1 else found)):
        found = settings + beside
    return [*filter(_STATISTIC.fullmatch, frame.columns), *found]


def _refuse_other_layouts(file: DrawFile, texts: list[str], whole: list[str]) -> None:
    for name in file.frame.columns:
        place = f"{file.path}, column {quoted(name)}"
        if name in texts and _LONG_FORM.fullmatch(name):
            raise InputError(f"{place}: the file is in long form. Pivot it, so that each parameter has a column.")
        if _UNNAMED.fullmatch(name) and name not in texts + whole:
            raise InputError(f"{place}: these numbers have no name. Name them, or leave them out with --ignore.")
        if _WEIGHT.fullmatch(name) and name not in texts and _holds_weights(file, name):
            raise InputError(
                f"{place}: these look like weights, and weighted draws are not a chain. "
                "If they count repeats, write each row that many times. If this is a parameter, rename it."
            )


def _holds_weights(file: DrawFile, name: str) -> bool:
    if not name.startswith(".") and not {"lp__", "accepted"}.isdisjoint(file.names):
        return False  # neither Stan nor rwmh writes any, though R's posterior may add its .log_weight
    values, is_logarithm = file.frame[name].to_numpy(), re.match(r"\.?(log|ln)", name, re.I)
    return bool(is_logarithm or (values.min() >= 0 and values.std() > _EVEN_WEIGHTS * values.mean()))


def _chain_by_values(file: DrawFile, whole: list[str]) -> str | None:
    """Of two indices that repeat, one is the chain's. Only a counter's name on the other can tell which."""
    repeating = [name for name in whole if _is_index(file.frame[name]) and not file.frame[name].is_unique().all()]
    others = [name for name in repeating if not _COUNTER.fullmatch(name)]
    if len(repeating) != 2 or len(others) != 1:
        return None
    file.notes.append(f"Took each value of {quoted(others[0])} for a chain.")
    return others[0]


def _is_index(column: pl.Series) -> bool:
    """Whether the values run as no parameter's do: 1, 2, 3, 4 in any order, or 1, 1, 2, 2, or 1, 2, 1, 2."""
    values = column.to_numpy()
    levels, counts = np.unique(values, return_counts=True)
    if len(values) < _FEWEST_FOR_A_PATTERN or len(levels) == 1 or np.ptp(counts):
        return False
    rises = bool((np.diff(values) >= 0).all())
    if len(levels) == len(values):
        return np.ptp(np.diff(levels)) == 0 or (rises and bool(_COUNTER.fullmatch(column.name)))
    return rises or np.array_equal(values[len(levels) :], values[: -len(levels)])


def _ordered_chains(file: DrawFile, chain: str | None, whole: list[str]) -> tuple[list[Ints], list[str]]:
    """Each chain's rows after warm-up, and the counters that put them in order."""
    labels = _complete(file, chain) if chain else pl.zeros(file.frame.height, pl.Int8, eager=True)
    groups = labels.to_frame("chain").with_row_index().group_by("chain").agg("index").sort("chain")
    chains = [rows.to_numpy() for rows in groups["index"]]
    if min(map(len, chains), default=0) <= file.warmup:
        ending = " after its saved warm-up." if file.warmup else "."
        raise InputError(f"{file.path} has no draws{ending}")
    counters = [name for name in whole if _ITERATION.fullmatch(name) or _is_index(file.frame[name].gather(chains[0]))]
    for name in sorted(counters, key=lambda name: bool(_COUNTER.fullmatch(name))):  # a named one has the last word
        counter = _complete(file, name).to_numpy()
        for position, rows in enumerate(chains):
            if (np.diff(counter[rows]) > 0).all():
                continue
            chains[position] = rows = rows[np.argsort(counter[rows], kind="stable")]
            if (repeats := rows[1:][np.diff(counter[rows]) == 0]).size:
                raise InputError(
                    f"{file.path}, column {quoted(name)}: a chain has iteration {counter[repeats[0]]:.15g} more than "
                    "once. Name the column that tells the chains apart with --chain COLUMN, and give each draw one row."
                )
            file.notes.append(f"The rows of {file.path} were put in order of iteration.")
    if file.warmup:
        file.notes.append(f"Left out the first {file.warmup:,} draws of {file.path}, which are saved warm-up.")
    return [rows[file.warmup :] for rows in chains], counters


def _complete(file: DrawFile, name: str) -> pl.Series:
    column = file.frame[name]
    gaps = column.cast(float).is_nan() if column.dtype.is_numeric() else matches(column.cast(str), MISSING)
    if len(rows := gaps.fill_null(True).arg_true()):
        raise InputError(f"{file.place(rows[0], name)}: {MISSING_VALUE}")
    return column
