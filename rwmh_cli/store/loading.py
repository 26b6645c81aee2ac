"""Opens a finished run from what its folder stores. No config is parsed, and no code of the user's is run."""

import json
import math
from typing import Any

import numpy as np
import polars as pl

from rwmh_cli.arrays import Floats
from rwmh_cli.config.starts import start_numbers
from rwmh_cli.errors import InputError
from rwmh_cli.execution.identity import CellKey
from rwmh_cli.execution.plan import Origin, Plan, as_list, plan_from
from rwmh_cli.moves.families import FAMILIES, Proposal
from rwmh_cli.results.cell import Cell
from rwmh_cli.results.outcome import Outcome, Tables
from rwmh_cli.results.tables import COLUMNS, frame, schema
from rwmh_cli.store.folder import RunFolder, how_to_mend
from rwmh_cli.store.manifest import input_hash
from rwmh_cli.store.saving import PREVIEW, PROPOSAL
from rwmh_cli.store.spreadsheet import from_text, with_names
from rwmh_cli.store.trace_reader import column_names, with_stored_draws
from rwmh_cli.store.traces import trace_name
from rwmh_cli.targets.definition import Definition

_MARKED = {f"{key}'" for key in CellKey.COLUMNS}  # in a preview, parameters that are named like its keys
_NOT_IN_FORMAT_1 = {"trusted", "ess_mean", "ess_variance", "pareto_k", "best_scale_low", "best_scale_high"}


def load_run(folder: RunFolder) -> Outcome:
    """Reads the tables and the manifest. Traces wait until they are asked for."""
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
    try:
        summary, estimates, tuning = (_read_table(folder, name) for name in COLUMNS)
        previews = _read_previews(folder, summary)
        plan = _stored_plan(folder, summary, estimates, previews)
        cells = _cells(folder, plan, summary, [preview.to_numpy() for preview in previews])
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, pl.exceptions.PolarsError):  # format 1 has no checksums to say which
        raise InputError(f"A file in {path} was changed after the run wrote it. {how_to_mend(path)}") from None
    tables = Tables(summary, estimates, tuning, manifest["findings"], manifest["warnings"])
    return Outcome(plan, cells, lambda: tables, manifest["hit_limit"], folder.path, folder.stamp)


def _stored_plan(
    folder: RunFolder, summary: pl.DataFrame, estimates: pl.DataFrame, previews: list[pl.DataFrame]
) -> Plan:
    config = folder.manifest["config"]
    definition = Definition(config["target"], _read_data(folder), start_numbers(config["start"]))
    scales = config["scales"]
    if isinstance(scales, dict):  # a range
        scales = sorted(set(summary["scale"]))
    targets = []
    for dim in as_list(config["dim"]):
        row = summary["dim"].to_list().index(dim)
        if previews:
            records = [tuple(name[:-1] if name in _MARKED else name for name in previews[row].columns)]
        else:
            records = [tuple(estimates.filter(dim=dim)["parameter"].unique(maintain_order=True))]
            if not folder.checksum("estimates.csv"):  # in format 1, so someone may have sorted it
                records += filter(None, [column_names(folder.path / summary["trace"][row])])
        targets.append(definition.rebuild(dim, *records))
    return plan_from(
        config,
        definition=definition,
        targets=tuple(targets),
        proposals=tuple(map(_proposal, as_list(config["proposal"]))),
        scales=() if isinstance(scales, str) else tuple(scales),
    )


def _proposal(section: str | dict[str, Any]) -> Proposal:
    name, *shape = [section] if isinstance(section, str) else section.values()
    return Proposal(FAMILIES[name], *shape)


def _cells(folder: RunFolder, plan: Plan, summary: pl.DataFrame, previews: list[Floats]) -> list[Cell]:
    rows, manifest = summary.to_dicts(), folder.manifest
    keys = _keys(plan, summary)
    tuned = as_list(json.loads(_read(folder, PROPOSAL))) if PROPOSAL in folder.files else None
    # Format 1 recorded neither of these.
    thins = manifest.get("thins") or [plan.thin] * len(rows)
    origins = manifest.get("origins") or [_format_1_origin(plan)] * len(rows)
    cells = []
    for index, (row, key, warmup) in enumerate(zip(rows, keys, manifest["warmups"], strict=True)):
        assert key.target is not None
        cell = Cell(
            key,
            row["chains"],
            row["iterations"],
            key.target.column_names,
            origin=Origin(origins[index]),
            warmup=warmup,
            thin=thins[index],
            acceptance=math.nan if row["acceptance"] is None else row["acceptance"],
            factor=np.array(tuned[index]["cholesky"]) if tuned else None,
            preview=previews[index] if previews else None,
        )
        cells.append(with_stored_draws(cell, folder, row["trace"]))
    return cells


def _keys(plan: Plan, summary: pl.DataFrame) -> list[CellKey]:
    """The manifest and the other files go by the order of the rows, and in format 1 no checksum guards it."""
    grids = summary["scale"].to_numpy().reshape(len(plan.groups), -1).tolist()
    pairs = zip(plan.groups, grids, strict=True)
    keys = [group.key.at(scale) for group, grid in pairs for scale in plan.scales or sorted(grid)]
    expected = [(*key.columns.values(), trace_name(key, plan.traces) if plan.keeps_draws else None) for key in keys]
    if summary.select(*CellKey.COLUMNS, "trace").rows() != expected:
        raise ValueError("the rows of summary.csv are out of order")
    return keys


def _format_1_origin(plan: Plan) -> Origin:
    """That release started from exact draws wherever no start was given and the target had them."""
    target = plan.targets[0]
    with np.errstate(all="ignore"):
        exact = not start_numbers(plan.start) and target.draw(np.full((1, target.dim), 0.5)) is not None
    return plan.origin(exact)


def _read(folder: RunFolder, name: str) -> bytes:
    if not (folder.path / name).is_file():
        raise InputError(f"{folder.shown / name} is missing. {how_to_mend(folder.shown)}")
    if folder.is_changed(name):
        raise InputError(f"{folder.shown / name} was changed after the run wrote it. {how_to_mend(folder.shown)}")
    return (folder.path / name).read_bytes()


def _read_data(folder: RunFolder) -> bytes:
    """It gives the parameters their names and order. A Python file is not run, so a change to that is harmless."""
    name = folder.manifest["config"]["target"].get("data")
    if not isinstance(name, str):
        return b""
    content = (folder.path / name).read_bytes() if (folder.path / name).is_file() else b""
    if input_hash(content) != folder.manifest["inputs"].get(name):
        raise InputError(
            f"{folder.shown / name} is missing, or was changed after the run wrote it. Put back the data that the "
            "run was given."
        )
    return content


def _read_table(folder: RunFolder, name: str) -> pl.DataFrame:
    """Columns that an earlier format lacks are empty."""
    if f"{name}.csv" not in folder.files:
        return frame(name, [])
    content, types = _read(folder, f"{name}.csv"), schema(name)
    headings = pl.read_csv(content, n_rows=0, infer_schema=False).columns
    if set(types) - set(headings) - _NOT_IN_FORMAT_1:
        raise ValueError(f"{name}.csv has lost a column")
    table = pl.read_csv(content, schema_overrides={column: types[column] for column in headings if column in types})
    if name == "summary" and "trusted" not in headings:
        table = table.with_columns(trusted=~pl.col("verdict").is_in(["not converged", "never moved"]))
    columns = (own if own in table.columns else pl.lit(None, kind).alias(own) for own, kind in types.items())
    return with_names(table.select(columns), from_text)


def _read_previews(folder: RunFolder, summary: pl.DataFrame) -> list[pl.DataFrame]:
    """One for each row of the summary, with that cell's parameters as its columns."""
    if PREVIEW not in folder.files:
        return []
    parts = pl.read_parquet(_read(folder, PREVIEW)).partition_by(*CellKey.COLUMNS, as_dict=True, include_key=False)
    ordered = (parts[key].sort("iteration").drop("iteration") for key in summary.select(CellKey.COLUMNS).rows())
    return [pl.DataFrame([column for column in part if not column.null_count()]) for part in ordered]
