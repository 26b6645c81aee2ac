"""Writes what a finished run found, and opens it again."""

import io
import json
import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from rwmh_cli.config.reader import Document
from rwmh_cli.config.study import build_study
from rwmh_cli.errors import InputError
from rwmh_cli.execution.plan import PREVIEW_STATES, Group, Origin, Plan, make_plan
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Outcome, Tables
from rwmh_cli.results.tables import COLUMNS, frame, schema
from rwmh_cli.store.folder import RunFolder, how_to_mend
from rwmh_cli.store.manifest import MANIFEST
from rwmh_cli.store.preparing import input_hash
from rwmh_cli.store.spreadsheet import as_text, from_text
from rwmh_cli.store.trace_reader import Layout, StoredTrace

PREVIEW, PROPOSAL = "preview.parquet", "proposal.json"
RESULT_FILES = (*(f"{table}.csv" for table in COLUMNS), PREVIEW, PROPOSAL)

_PREVIEW_KEYS = ("family", "scale", "dim", "iteration")
_FORMAT_1_COLUMNS = {
    "summary": "family scale dim chains iterations acceptance acceptance_se esjd efficiency ess rhat verdict "
    "exact_acceptance exact_esjd exact_efficiency trace",
    "estimates": "family scale dim parameter mean sd q05 q50 q95 mcse_mean ess_bulk ess_tail rhat",
    "tuning": "family dim target_acc scale scale_low scale_high exact_scale efficiency "
    "best_scale best_acceptance best_efficiency",
}


def write_results(folder: RunFolder, outcome: Outcome, **entries: Any) -> None:
    """The manifest says `finished` only once every table is in place."""
    tables = {name: getattr(outcome, name) for name in COLUMNS}
    contents = {f"{name}.csv": _csv(table) for name, table in tables.items() if len(table)}
    if outcome.cells[0].preview is not None:
        contents[PREVIEW] = _preview(outcome.cells)
    if outcome.cells[0].factor is not None:
        proposals = [_proposal(cell) for cell in outcome.cells]
        contents[PROPOSAL] = json.dumps(proposals[0] if len(proposals) == 1 else proposals).encode() + b"\n"
    folder.write(contents)
    outcome.stamp = stamp_of(folder)
    longest = max(cell.iterations for cell in outcome.cells)
    notes = {"findings": outcome.findings, "warnings": outcome.warnings}
    lengths = {"warmups": [cell.warmup for cell in outcome.cells], "thins": [cell.thin for cell in outcome.cells]}
    if not outcome.plan.is_outside:
        entries["origins"] = [cell.origin for cell in outcome.cells]
    folder.update(status="finished", hit_limit=outcome.hit_limit, iterations=longest, **lengths, **notes, **entries)


def stamp_of(folder: RunFolder) -> object:
    """Differs between any two sets of results that a folder may hold."""
    return folder.study_text, folder.checksum("summary.csv"), folder.checksum("estimates.csv")


def with_stored_draws(cell: Cell, folder: RunFolder, trace: str | None) -> Cell:
    stored = StoredTrace(folder, trace, Layout(cell.chains, cell.names), cell.thin) if trace else None
    return replace(cell, stored=stored)


def _with_names(table: pl.DataFrame, rename: Any) -> pl.DataFrame:
    if "parameter" not in table.columns:
        return table
    return table.with_columns(pl.Series("parameter", [rename(name) for name in table["parameter"]], pl.String))


def _csv(table: pl.DataFrame) -> bytes:
    return _with_names(table, as_text).write_csv().encode()


def _preview(cells: list[Cell]) -> bytes:
    parts, iterations = [], pl.Series(np.arange(1, PREVIEW_STATES + 1))
    for cell in cells:
        excerpt = cell.overview()
        # The keys' names are not reserved, so a parameter that has one gets a mark.
        columns = {
            name + "'" * (name in _PREVIEW_KEYS): own
            for name, own in zip(excerpt.names, excerpt.values[0].T, strict=True)
        }
        keys = cell.key.columns
        parts.append(pl.DataFrame({**keys, "iteration": iterations.head(excerpt.values.shape[1]), **columns}))
    buffer = io.BytesIO()
    pl.concat(parts, how="diagonal", rechunk=False).write_parquet(buffer, compression_level=1)
    return buffer.getvalue()


def _proposal(cell: Cell) -> dict[str, Any]:
    assert cell.target is not None and cell.factor is not None
    transforms = [name for parameter in cell.target.parameters for name in parameter.transforms]
    keys = {"family": cell.family, "dim": cell.dim, "scale": cell.scale, "warmup": cell.warmup}
    covariance = cell.factor @ cell.factor.T if cell.factor.ndim == 2 else cell.factor**2
    matrices = {"covariance": covariance.tolist(), "cholesky": cell.factor.tolist()}
    return keys | {"parameters": cell.target.names, "transforms": transforms} | matrices


def open_finished(folder: RunFolder) -> Outcome:
    """Reads the tables and the manifest. Traces wait until they are asked for, and no code of the user's is run."""
    manifest, path = folder.manifest, folder.shown
    if not manifest:
        raise InputError(f"{path} is not a run's folder: it has no run.json. Give a folder such as outputs/ex6_4.")
    if "config" not in manifest:
        raise InputError(f"{path} holds no draws, only what 'rwmh diagnose' wrote. Run that again; it takes --format.")
    if manifest["status"] == "failed":
        raise InputError(
            f"The run in {path} failed. Put right what stopped it, and repeat its command, with --resume only if "
            "the config and its files are unchanged."
        )
    if manifest["status"] != "finished" or "moving_to" in manifest:
        raise InputError(f"The run in {path} is not finished. Repeat its command with --resume.")
    _check_inputs(folder)
    document = Document(manifest["config"], str(path / MANIFEST), folder.path, manifest["question"], finished=True)
    study = build_study(document)
    plan = make_plan(study)
    try:
        summary, estimates, tuning = (_read_table(folder, name) for name in COLUMNS)
        cells = _cells(folder, plan, summary)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, pl.exceptions.PolarsError):  # format 1 has no checksums to say which
        raise InputError(f"A file in {path} was changed after the run wrote it. {how_to_mend(path)}") from None
    tables = Tables(summary, estimates, tuning, manifest["findings"], manifest["warnings"])
    return Outcome(plan, cells, lambda: tables, manifest["hit_limit"], folder.path, stamp_of(folder), study)


def _check_inputs(folder: RunFolder) -> None:
    """The data gives the parameters their names and order. A Python file is not run, so a change to it is harmless."""
    name = folder.manifest["config"]["target"].get("data")
    if not isinstance(name, str):
        return
    copy = folder.path / name
    if not copy.is_file() or input_hash(copy.read_bytes()) != folder.manifest["inputs"].get(name):
        raise InputError(
            f"{folder.shown / name} is missing, or was changed after the run wrote it. Put back the data that the "
            "run was given."
        )


def _read(folder: RunFolder, name: str) -> bytes:
    if not (folder.path / name).is_file():
        raise InputError(f"{folder.shown / name} is missing. {how_to_mend(folder.shown)}")
    if folder.is_changed(name):
        raise InputError(f"{folder.shown / name} was changed after the run wrote it. {how_to_mend(folder.shown)}")
    return (folder.path / name).read_bytes()


def _cells(folder: RunFolder, plan: Plan, summary: pl.DataFrame) -> list[Cell]:
    rows, manifest = summary.to_dicts(), folder.manifest
    groups = [group for group in plan.groups for _ in range(len(rows) // len(plan.groups))]
    previews = _read_previews(folder, rows) if PREVIEW in folder.files else None
    stored = json.loads(_read(folder, PROPOSAL)) if PROPOSAL in folder.files else None
    tuned = [stored] if isinstance(stored, dict) else stored
    thins = manifest.get("thins") or [plan.thin] * len(rows)  # format 1 had one for the whole study
    origins = manifest.get("origins") or [_format_1_origin(plan)] * len(rows)
    _check_order(plan, summary, groups)
    cells = []
    for index, (row, group) in enumerate(zip(rows, groups, strict=True)):
        cell = Cell(
            group.key.at(row["scale"]),
            row["chains"],
            row["iterations"],
            group.target.column_names,
            stored=None,
            origin=Origin(origins[index]),
            warmup=manifest["warmups"][index],
            thin=thins[index],
            acceptance=math.nan if row["acceptance"] is None else row["acceptance"],
            factor=np.array(tuned[index]["cholesky"]) if tuned else None,
            preview=previews[index] if previews else None,
        )
        cells.append(with_stored_draws(cell, folder, row["trace"]))
    return cells


def _format_1_origin(plan: Plan) -> Origin:
    """It was not recorded. That release started from exact draws wherever the target had them."""
    target = plan.targets[0]
    with np.errstate(all="ignore"):
        return plan.origin(exact_start=target.draw(np.full((1, target.dim), 0.5)) is not None)


def _check_order(plan: Plan, summary: pl.DataFrame, groups: list[Group]) -> None:
    """The manifest and the other files go by the order of the rows, and in format 1 no checksum guards it."""
    in_order = summary.select("family", "dim").rows() == [(group.proposal.label, group.target.dim) for group in groups]
    for scales in summary["scale"].to_numpy().reshape(len(plan.groups), -1).tolist():
        in_order &= scales == (list(plan.scales) or sorted(scales))
    if not in_order:
        raise ValueError("the rows of summary.csv are out of order")


def _read_table(folder: RunFolder, name: str) -> pl.DataFrame:
    """Columns that an earlier format lacks are empty."""
    if f"{name}.csv" not in folder.files:
        return frame(name, [])
    content, types = _read(folder, f"{name}.csv"), schema(name)
    headings = pl.read_csv(content, n_rows=0, infer_schema=False).columns
    if not set(_FORMAT_1_COLUMNS[name].split()) <= set(headings):
        raise ValueError(f"{name}.csv has lost a column")
    table = pl.read_csv(content, schema_overrides={column: types[column] for column in headings if column in types})
    if name == "summary" and "trusted" not in headings:
        table = table.with_columns(trusted=~pl.col("verdict").is_in(["not converged", "never moved"]))
    columns = (own if own in table.columns else pl.lit(None, kind).alias(own) for own, kind in types.items())
    return _with_names(table.select(columns), from_text)


def _read_previews(folder: RunFolder, rows: list[dict[str, Any]]) -> list[np.ndarray]:
    keys = _PREVIEW_KEYS[:3]
    parts = pl.read_parquet(_read(folder, PREVIEW)).partition_by(*keys, as_dict=True)
    previews = []
    for row in rows:
        part = parts[tuple(row[key] for key in keys)].sort("iteration")
        previews.append(np.column_stack([own for own in part.drop(_PREVIEW_KEYS) if not own.null_count()]))
    return previews
