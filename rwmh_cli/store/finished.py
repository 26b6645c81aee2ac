"""Writes what a finished run found, and opens it again."""

import io
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rwmh_cli.config.reader import Document
from rwmh_cli.config.study import build_study
from rwmh_cli.errors import InputError
from rwmh_cli.execution.plan import PREVIEW_STATES
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Outcome, Tables
from rwmh_cli.results.tables import COLUMNS, frame, schema
from rwmh_cli.store.folder import MANIFEST, RunFolder
from rwmh_cli.store.spreadsheet import as_text, from_text
from rwmh_cli.store.traces import TraceFiles

PREVIEW, PROPOSAL = "preview.parquet", "proposal.json"
RESULT_FILES = (*(f"{table}.csv" for table in COLUMNS), PREVIEW, PROPOSAL)

_PREVIEW_KEYS = ("family", "scale", "dim", "iteration")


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
    longest = max(cell.iterations for cell in outcome.cells)
    notes = {"findings": outcome.findings, "warnings": outcome.warnings}
    lengths = {"warmups": [cell.warmup for cell in outcome.cells], "thins": [cell.thin for cell in outcome.cells]}
    folder.update(status="finished", hit_limit=outcome.hit_limit, iterations=longest, **lengths, **notes, **entries)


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
        keys = {"family": cell.family, "scale": cell.scale, "dim": cell.dim}
        parts.append(pl.DataFrame({**keys, "iteration": iterations.head(excerpt.values.shape[1]), **columns}))
    buffer = io.BytesIO()
    pl.concat(parts, how="diagonal", rechunk=False).write_parquet(buffer, compression_level=1)
    return buffer.getvalue()


def _proposal(cell: Cell) -> dict[str, Any]:
    assert cell.target is not None and cell.factor is not None
    transforms = []
    for parameter in cell.target.parameters:
        for position in parameter.positions:
            above = math.isfinite(parameter.lower) or (parameter.ordered and position > parameter.offset)
            transforms.append(("identity", "log", "logit")[above + math.isfinite(parameter.upper)])
    keys = {"family": cell.family, "dim": cell.dim, "scale": cell.scale, "warmup": cell.warmup}
    covariance = cell.factor @ cell.factor.T if cell.factor.ndim == 2 else cell.factor**2
    matrices = {"covariance": covariance.tolist(), "cholesky": cell.factor.tolist()}
    return keys | {"parameters": cell.target.names, "transforms": transforms} | matrices


def open_finished(folder: RunFolder) -> Outcome:
    """Reads the tables and the manifest. Traces wait until they are asked for, and no code of the user's is run."""
    manifest, path = folder.manifest, folder.path
    if not manifest:
        raise InputError(f"{path} is not a run's folder: it has no run.json. Give a folder such as outputs/ex6_4.")
    if "config" not in manifest:
        raise InputError(f"{path} holds no draws, only what 'rwmh diagnose' wrote. Run that again; it takes --format.")
    if manifest["status"] != "finished" or "moving_to" in manifest:
        raise InputError(f"The run in {path} is not finished. Repeat its command with --resume.")
    study = build_study(Document(manifest["config"], str(path / MANIFEST), path, manifest["question"]))
    try:
        summary, estimates, tuning = (_read_table(folder, name) for name in COLUMNS)
        previews = _read_previews(path) if PREVIEW in folder.files else None
        stored = json.loads((path / PROPOSAL).read_bytes()) if PROPOSAL in folder.files else None
        tuned = [stored] if isinstance(stored, dict) else stored
        groups = {(group.proposal.label, group.target.dim): group for group in study.groups}
        thins = manifest.get("thins") or [study.thin] * len(summary)  # format 1 had one for the whole study
        cells = []
        for index, (row, warmup, thin) in enumerate(zip(summary.to_dicts(), manifest["warmups"], thins, strict=True)):
            group = groups[row["family"], row["dim"]]
            names, rate = group.target.column_names, math.nan if row["acceptance"] is None else row["acceptance"]
            cells.append(
                Cell(
                    *(row["scale"], row["chains"], row["iterations"], warmup, thin, rate, names),
                    target=group.target,
                    proposal=group.proposal,
                    factor=np.array(tuned[index]["cholesky"]) if tuned else None,
                    stored=TraceFiles(path.absolute(), [row["trace"]], row["chains"], len(names))
                    if row["trace"]
                    else None,
                    position=0,
                    preview=previews[index] if previews else None,
                )
            )
    except (OSError, ValueError, LookupError, pl.exceptions.PolarsError) as error:
        problem = (
            f"{Path(error.filename).name} is missing" if isinstance(error, FileNotFoundError) else "a file was changed"
        )
        raise InputError(f"Cannot open {path}: {problem}. Repeating its command with --resume mends it.") from None
    tables = Tables(summary, estimates, tuning, manifest["findings"], manifest["warnings"])
    return Outcome(study, cells, lambda: tables, manifest["hit_limit"], path)


def _read_table(folder: RunFolder, name: str) -> pl.DataFrame:
    if f"{name}.csv" not in folder.files:
        return frame(name, [])
    table = pl.read_csv((folder.path / f"{name}.csv").read_bytes(), schema_overrides=schema(name))
    if name == "summary" and "trusted" not in table.columns:  # format 1 did not say
        table = table.with_columns(trusted=~pl.col("verdict").is_in(["not converged", "never moved"]))
    return _with_names(table.select(list(schema(name))), from_text)


def _read_previews(folder: Path) -> list[np.ndarray]:
    parts = pl.read_parquet((folder / PREVIEW).read_bytes()).partition_by(*_PREVIEW_KEYS[:3])
    return [np.column_stack([own for own in part.drop(_PREVIEW_KEYS) if not own.null_count()]) for part in parts]
