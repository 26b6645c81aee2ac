"""`sample`, `run` and `load`: the layers wired together."""

import contextlib
import hashlib
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rwmh_cli.config.reader import read_file
from rwmh_cli.config.study import Study, build_study, document_of
from rwmh_cli.engine.engine import Executor
from rwmh_cli.errors import InputError, RunError
from rwmh_cli.execution.cost import estimate_cost, require_memory
from rwmh_cli.execution.group import GroupRun, check_starts
from rwmh_cli.execution.plan import Plan, Stop, make_plan
from rwmh_cli.execution.runner import InMemory, open_executor, run_groups
from rwmh_cli.process import interrupts
from rwmh_cli.process.forks import require_working_polars
from rwmh_cli.progress import Progress, is_interactive
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Outcome, Tables, cells_of
from rwmh_cli.store.folder import OUTPUTS, RunFolder
from rwmh_cli.store.resuming import study_for_folder
from rwmh_cli.targets.python import PythonDensity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rwmh_cli.readers.draws import OutsideDraws
    from rwmh_cli.store.folder_store import FolderStore

REPORT = "report.html"

PathLike = str | os.PathLike[str]
Tell = Callable[[str], None]


class Result(Outcome):
    """A study's cells, tables and figures. The tables are computed on first use."""

    def figures(self) -> "dict[str, Figure]":
        """New matplotlib figures, by the names of their files, to show or restyle."""
        from rwmh_cli.figures import draw_figures

        return draw_figures(self)

    def _repr_html_(self) -> str:
        from rwmh_cli.report import notebook_html

        return notebook_html(self)


def sample(
    *, threads: int | None = None, scheduler: str | None = None, progress: bool | None = None, **config: Any
) -> Result:
    """Runs a study in memory and writes nothing.

    The keywords are a config's keys. `target` may also be a function of one point, with `parameters`, `dim` or
    `vectorized` beside it. `progress` is on by default at a terminal and in a notebook.
    """
    study = build_study(document_of(config))
    plan = checked_plan(study)
    with _progress(progress).shown() as shown, open_executor(threads, scheduler) as executor:
        result = _result(study, plan, run_groups(plan, executor, InMemory(), shown.update), lambda _: None)
    return _warn_at_limit(result)


def run(
    config: PathLike | Mapping[str, Any],
    out: PathLike | None = None,
    *,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: bool | None = None,
) -> Result:
    """Does what `rwmh run` does, for a config's path or a dict of its keys. `out` is outputs/<stem> by default."""
    require_working_polars()
    document = document_of(config) if isinstance(config, Mapping) else read_file(Path(config))
    if seed is not None:
        document.override("seed", seed, "seed")
    path = Path(out) if out is not None else OUTPUTS / ("run" if isinstance(config, Mapping) else Path(config).stem)
    study = study_for_folder(document, path, resume)
    result = run_study(study, path, threads, scheduler, resume, overwrite, progress, tell=lambda _: None)
    result.warnings.extend(write_figures(result, result.plan.figures, progress))
    return _warn_at_limit(result)


def load(folder: PathLike) -> Result:
    """Opens a finished run. Its traces are read only when `draws` or a figure asks for them."""
    from rwmh_cli.store.loading import open_finished

    require_working_polars()
    return Result(**vars(open_finished(RunFolder(Path(folder)))))


def checked_plan(study: Study) -> Plan:
    """Refuses, before anything is written, a study that is too large, or whose target must not or cannot be sampled."""
    plan = make_plan(study)
    require_memory(estimate_cost(plan).memory_bytes, "Use fewer chains, scales or dimensions in one study.")
    if refusal := plan.targets[0].refusal:
        raise InputError(refusal)
    if isinstance(density := plan.targets[0].log_density, PythonDensity):
        density.function  # noqa: B018
    return plan


def run_study(
    study: Study,
    path: Path,
    threads: int | None,
    scheduler: str | None,
    resume: bool,
    overwrite: bool,
    progress: bool | None,
    tell: Tell,
) -> Result:
    """Samples into a folder and writes its tables. The figures come after, so that their failure loses nothing."""
    from rwmh_cli.store.folder_store import FolderStore
    from rwmh_cli.store.loading import RESULT_FILES
    from rwmh_cli.store.preparing import begin_run, check_disk, check_storable

    if resume and overwrite:
        raise InputError("--resume goes on with a run and --overwrite discards it. Give one of them.")
    check_storable(study)
    # Paths are fixed before any of the user's code runs, since it may change the working directory.
    folder, source = RunFolder(path), Path(study.source).resolve() if study.source else None
    plan = checked_plan(study)
    outputs = [*RESULT_FILES, *_figure_files(plan.figures)]
    check_disk(folder.path, plan, reusing=True)
    with _progress(progress).shown() as shown, open_executor(threads, scheduler) as executor:
        check_starts(plan, executor)
        interrupts.check()
        with folder.locked():
            store = None
            try:
                with interrupts.honoured():
                    begin_run(folder, study, plan, source, outputs, resume, overwrite, tell)
                    store = FolderStore(folder, plan)
                    return _sample_into(folder, store, study, plan, executor, shown)
            except BaseException as error:
                try:
                    _record_stop(folder, store, error)
                except KeyboardInterrupt:  # Polars raises one for a Ctrl-C, and Python then raises its own
                    _record_stop(folder, store, error)
                raise


def _record_stop(folder: RunFolder, store: "FolderStore | None", error: BaseException) -> None:
    """A run that was refused before it had a store leaves the folder as it found it."""
    interrupted = isinstance(error, KeyboardInterrupt)
    if folder.manifest.get("status") == "running" and (store or interrupted):
        with contextlib.suppress(OSError):  # the disk may be full, and the run can be resumed without this
            folder.record(store.checksums() if store else {}, status="interrupted" if interrupted else "failed")


def _sample_into(
    folder: RunFolder, store: "FolderStore", study: Study, plan: Plan, executor: Executor, shown: Progress
) -> Result:
    from rwmh_cli.store.loading import with_stored_draws, write_results
    from rwmh_cli.store.traces import trace_name

    runs = run_groups(plan, executor, store, shown.update)
    sampling = store.seconds
    shown.update("Computing diagnostics")
    result = _result(study, plan, runs, lambda cell: trace_name(cell.key, plan.traces) if cell.stored else None)
    result.folder, traces = folder.path, result.summary["trace"]
    folder.record(store.checksums())
    result.cells = [with_stored_draws(cell, folder, trace) for cell, trace in zip(result.cells, traces, strict=True)]
    outdated = [REPORT, *_figure_files(("png", "pdf", "svg"))]
    folder.keep_if_changed(outdated)
    folder.remove(outdated)
    write_results(folder, result, timings={"sampling": sampling, "analysis": round(store.seconds - sampling, 3)})
    store.drop_needless_checkpoints(sampling)
    return result


def diagnose_draws(
    found: "OutsideDraws", files: Sequence[Path], path: Path, formats: Sequence[str], overwrite: bool, tell: Tell
) -> Result:
    from rwmh_cli.results.outside import outside_cell, tabulate_outside
    from rwmh_cli.store.loading import RESULT_FILES, write_results
    from rwmh_cli.store.preparing import versions

    folder = RunFolder(path)
    if "config" in folder.manifest and any(path.resolve() in file.resolve().parents for file in files):
        raise InputError(f"{path} is the run that these draws belong to. Choose another --out.")
    cell = outside_cell(found.names, found.draws)
    plan = Plan(chains=cell.chains, iterations=cell.iterations)
    result = Result(plan, [cell], lambda: tabulate_outside(cell, found.notes, found.faults), folder=path)
    with folder.locked():
        folder.check_free([*RESULT_FILES, *_figure_files(formats)])
        folder.check_closed()
        same = folder.manifest.get("estimates") == (fingerprint := _fingerprint(result))
        if overwrite or (same and folder.checksum("estimates.csv")):
            folder.discard()
        elif folder.manifest:
            tell(f"Moved the earlier results to {path / folder.move_aside()}.")
        write_results(folder, result, versions=versions(), sources=[file.name for file in files], estimates=fingerprint)
    return result


def _fingerprint(result: Result) -> str:
    return hashlib.sha256(result.estimates.write_csv().encode()).hexdigest()


def write_figures(result: Result, formats: Sequence[str], progress: bool | None) -> list[str]:
    """Draws a result's figures into its folder. Gives any warnings."""
    if not formats:
        return []
    from rwmh_cli.figures import render_figures

    assert result.folder is not None
    with _progress(progress).shown() as shown:
        shown.update("Drawing figures")
        try:
            files, notes = render_figures(result, formats)
        except InputError:
            raise
        except Exception as error:
            raise RunError(f"A figure failed to draw ({error!r}). The tables in {result.folder} are safe.") from error
    _write_into(result, files)
    return notes


def write_report(path: Path) -> Path:
    from rwmh_cli.report import report_html

    result = load(path)
    _write_into(result, {REPORT: report_html(result, RunFolder(path).manifest).encode()})
    return path / REPORT


def _write_into(result: Result, files: dict[str, bytes]) -> None:
    from rwmh_cli.store.loading import stamp_of

    assert result.folder is not None
    interrupts.check()
    folder = RunFolder(result.folder)
    with folder.locked():
        if stamp_of(folder) != result.stamp:
            raise RunError(f"Another run has taken over {folder.shown}, so this one's figures were not written there.")
        folder.write(files)


def _figure_files(formats: Sequence[str]) -> list[str]:
    from rwmh_cli.figures import FIGURE_NAMES

    return [f"{name}.{ending}" for name in FIGURE_NAMES for ending in formats]


def _warn_at_limit(result: Result) -> Result:
    """What exit code 3 is to the command."""
    if result.hit_limit:
        warnings.warn(" ".join(result.warnings), RuntimeWarning, stacklevel=3)
    return result


def _progress(wanted: bool | None) -> Progress:
    return Progress(is_interactive() if wanted is None else wanted)


def _result(study: Study, plan: Plan, runs: list[GroupRun], trace_of: Callable[[Cell], str | None]) -> Result:
    cells = [cells_of(run) for run in runs]

    def tables() -> Tables:
        from rwmh_cli.results.tables import tabulate

        return tabulate(runs, cells, trace_of)

    hit_limit = plan.open_ended and not all(run.state.converged for run in runs)
    result = Result(plan, [cell for own in cells for cell in own], tables, hit_limit, source=study)
    if plan.stop is Stop.ESS and len(plan.proposals) > 1:
        # Each family stopped on its own evidence, which another's may since have contradicted.
        result.hit_limit |= not result.summary["trusted"].all()
    return result
