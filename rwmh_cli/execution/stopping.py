"""When a run with `iterations: auto` ends. Checks fall on a fixed ladder of iteration counts, never on the clock."""

import math

from rwmh_cli.analysis.tuning import find_crossing
from rwmh_cli.arrays import Floats
from rwmh_cli.config.study import Study
from rwmh_cli.execution.assess import Assessment, CellAssessment
from rwmh_cli.execution.plan import FIRST_CHECK, iteration_limit
from rwmh_cli.sampling.adaptation import default_acceptance

SCALE_PRECISION = 0.002
ENOUGH_EVENTS = 16  # a probability, and so its MCSE, is then known to a quarter
_SHARE_FOR_RARE_EVENTS = 1 / 4  # of the limit on iterations
_LEAST_WIDE_STEPS = 400_000  # a cell, for a smooth efficiency curve
_LONGEST_LEAP = 16


def next_check(study: Study, dim: int, scales: Floats, assessment: Assessment) -> int | None:
    """None once the run is long enough. Otherwise the count that should be, going by how errors shrink."""
    iterations = assessment.iterations
    if study.scales == "wide":
        crossing = find_crossing(scales, assessment.acceptance, study.target_acc or default_acceptance(dim))
        # More steps would not help a grid that misses the rate.
        shortfall = (math.log(crossing.high / crossing.scale) / math.log1p(SCALE_PRECISION)) ** 2 if crossing else 0.0
        shortfall = max(shortfall, _LEAST_WIDE_STEPS / (iterations * study.chains))
        if shortfall <= 1:
            return None
    else:
        cell = assessment.cells[0]
        if cell.failures:
            shortfall = study.min_ess / max(cell.least_ess, study.min_ess / 8)
        elif _awaits_rare_event(cell) and iterations < _SHARE_FOR_RARE_EVENTS * iteration_limit(study):
            shortfall = 2
        else:
            return None
    return _rung_from(max(iterations + 1, iterations * min(1.1 * shortfall, _LONGEST_LEAP)))


def is_hopeless(assessment: Assessment) -> bool:
    """Whether the fault is one that no length would mend."""
    return assessment.rounding_wall is not None


def _awaits_rare_event(cell: CellAssessment) -> bool:
    """An indicator has a fine ESS long before it has been seen often enough to have a true MCSE."""
    return bool(cell.unseen) or any(own.rare_events < ENOUGH_EVENTS for own in cell.diagnostics)


def _rung_from(iterations: float) -> int:
    """The first of 1000 times 1, 1.5, 2, 3, 4, 6, ... that is at least this."""
    power = FIRST_CHECK * 2 ** math.floor(math.log2(iterations / FIRST_CHECK))
    return next(rung for rung in (power, power * 3 // 2, 2 * power) if rung >= iterations)
