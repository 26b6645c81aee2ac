"""Readies a folder for a study: goes on with the run that is there, or makes way for a new one."""

import hashlib
import json
import platform
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from rwmh_cli.compiler.jit import processor
from rwmh_cli.config.reader import LARGEST_CONFIG
from rwmh_cli.config.study import Study, plain
from rwmh_cli.config.targets import INPUTS_FOLDER
from rwmh_cli.config.writer import config_text
from rwmh_cli.errors import InputError
from rwmh_cli.execution.cost import estimate_cost, trace_bytes
from rwmh_cli.execution.plan import DEFAULT_ITERATIONS, FIRST_CHECK, Plan
from rwmh_cli.process.notices import notify
from rwmh_cli.store import checkpoint
from rwmh_cli.store.checkpoint import checkpoint_name
from rwmh_cli.store.files import Checksum, move, write_whole
from rwmh_cli.store.folder import CONFIG, RunFolder, size_of_traces
from rwmh_cli.store.folder_store import SECONDS_WORTH_KEEPING
from rwmh_cli.store.manifest import FORMAT_VERSION
from rwmh_cli.store.trace_writer import require_disk, trace_names
from rwmh_cli.store.traces import listed_name
from rwmh_cli.targets.python import PythonDensity, PythonFile
from rwmh_cli.version import __version__

_PACKAGES = ("numpy", "scipy", "numba", "llvmlite", "polars", "matplotlib")


def check_disk(path: Path, plan: Plan, reusing: bool) -> None:
    """An open-ended run is checked again each time that it grows."""
    iterations = plan.iterations or FIRST_CHECK
    for_traces = sum(trace_bytes(plan, group, plan.draws_at_most(group.target, iterations)) for group in plan.groups)
    written = size_of_traces(path) if reusing else 0
    require_disk(path, plan, max(for_traces - written, 0), estimate_cost(plan).checkpoint_bytes)


def begin_run(
    folder: RunFolder,
    study: Study,
    plan: Plan,
    source: Path | None,
    outputs: list[str],
    resume: bool,
    overwrite: bool,
    tell: Callable[[str], None],
) -> None:
    """Nothing is touched until every check has passed.

    `source` is the config's file, and `outputs` are the files that the run may write at its end.
    """
    inputs = study.inputs | _imported_files(study)
    identity = {"config": _storable(study), "inputs": {name: input_hash(content) for name, content in inputs.items()}}
    # A config.yaml of format 1 has no comment, and going on from it should not lose the run's question.
    question = study.question or (folder.manifest.get("question") if resume else None)
    text = config_text(identity["config"], question).encode()
    if len(text) > LARGEST_CONFIG:
        raise InputError("The inline data is too large to store in a config. Put it in a CSV file, or use sample.")
    stored, machine = folder.manifest, {"versions": versions(), "cpu": f"{platform.machine()} {processor()[0]}"}
    is_run = "config" in stored and stored["status"] != "discarded" and "moving_to" not in stored
    same = is_run and all(json.dumps(stored[key]) == json.dumps(value) for key, value in (identity | machine).items())
    # A Python target may read other files, so only the user can say that it is the same.
    certain = same and plan.target_form != "python"
    valuable = is_run and (stored["status"] != "finished" or stored["timings"]["sampling"] > SECONDS_WORTH_KEEPING)
    going_on = is_run and not overwrite and (resume or (certain and valuable))
    # Without checksums, a file that someone has changed cannot be told from one that is cheap to make again.
    replaceable = certain and stored["format"] == FORMAT_VERSION
    if going_on:
        _refuse_changes(folder, plan, identity)
    scales = list(plan.scales) if plan.keeps_draws else []
    traces = [listed_name(name) for group in plan.groups for name in trace_names(plan, group, scales)]
    folder.check_free([CONFIG, *inputs, *outputs, *traces, *map(checkpoint_name, plan.groups)])
    check_disk(folder.path, plan, reusing=going_on or overwrite or replaceable)
    folder.check_closed()

    if going_on:
        hint = "" if resume else " --overwrite would start it afresh."
        tell(f"Going on with the run in {folder.shown}.{hint}")
        if stored["format"] == 1 and not folder.checksum(CONFIG):  # we still know what it wrote
            folder.record({CONFIG: Checksum().plus(config_text(stored["config"]).encode())})
        if any(stored[key] != value for key, value in machine.items()):
            notify(
                "The packages or the processor have changed since this run began, so its draws may differ from a "
                "fresh run's, though they are as valid."
            )
    elif overwrite or replaceable or stored.get("status") == "discarded":
        folder.discard()
    elif stored:
        aside = folder.move_aside()
        if is_run and source == (folder.path / CONFIG).resolve():
            _restore_config(folder.path / aside, stored, text)
        tell(f"Moved the earlier run to {folder.shown / aside}.")
    elif resume:
        tell(f"There is no run to resume in {folder.shown}, so this one starts from the beginning.")
    started = folder.manifest.get("started", datetime.now(UTC).isoformat(timespec="seconds"))
    folder.update(status="running", started=started, question=question, **machine, **identity)
    folder.write({CONFIG: text, **inputs})


def _restore_config(earlier: Path, manifest: dict[str, Any], new_text: bytes) -> None:
    """The earlier run's config.yaml was edited into this study. It gets its own back, and the edit is kept too."""
    original = config_text(manifest["config"], manifest["question"]).encode()
    if (earlier / CONFIG).read_bytes() not in (original, new_text):
        move(earlier / CONFIG, earlier / "config.edited.yaml")
    write_whole(earlier / CONFIG, original)


def holds_study(folder: RunFolder, study: Study) -> bool:
    """Whether a run of this very config has begun there."""
    same = not _differences(folder.manifest.get("config"), _storable(study), "")
    return same and folder.manifest["status"] != "discarded"


def versions() -> dict[str, str]:
    # A loaded module knows its version; asking for the metadata of each takes longer than a small run's sampling.
    found = {
        name: import_module(name).__version__ if name in sys.modules else metadata.version(name) for name in _PACKAGES
    }
    return {"rwmh": __version__, "python": platform.python_version(), **found}


def check_storable(study: Study) -> None:
    if callable(study.config["target"].get("python")):
        raise InputError("A run's folder cannot hold a function. Give 'file.py:function' as python, or use sample.")


def _storable(study: Study) -> dict[str, Any]:
    return json.loads(json.dumps(plain(study.config), default=str))


def _imported_files(study: Study) -> dict[str, bytes]:
    density = study.targets[0].log_density
    if not (isinstance(density, PythonDensity) and isinstance(density.source, PythonFile)):
        return {}
    return {f"{INPUTS_FOLDER}/{name}": content for name, content in density.source.neighbours().items()}


def input_hash(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _refuse_changes(folder: RunFolder, plan: Plan, identity: dict[str, Any]) -> None:
    old, new = folder.manifest["config"], identity["config"]
    changes = _differences({**old, "iterations": None}, {**new, "iterations": None}, "")
    if not changes:
        stored = folder.manifest["inputs"]
        changes = [
            f"the file {Path(name).name} has changed"
            for name, hash in identity["inputs"].items()
            if hash != stored.get(name)
        ]
    if old["iterations"] != new["iterations"]:
        saved = [checkpoint.read(folder.path / checkpoint_name(group), plan, group) for group in plan.groups]
        reached = [entry.state.chains.steps + 1 for entry in saved if not isinstance(entry, str) and entry.state.draws]
        least = max([folder.manifest.get("iterations", 1), *reached])
        # An extension that is not finished may be cut back, or a slip of the keyboard would strand a finished run.
        if "iterations" not in folder.manifest and (old["iterations"] != "auto" or plan.scales):
            least = DEFAULT_ITERATIONS if old["iterations"] == "auto" else old["iterations"]
        if (plan.iterations or 0) < least:
            changes.append(f"iterations was {old['iterations']} and is now {new['iterations']}, not {least} or more")
    if changes:
        raise InputError(
            f"Cannot resume {folder.shown}: {'; '.join(changes[:4])}. Only a higher iterations is allowed. "
            "Undo the change, or leave out --resume, which moves the earlier run aside."
        )


def _differences(old: Any, new: Any, key: str) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            c for name in old | new for c in _differences(old.get(name), new.get(name), f"{key}.{name}".lstrip("."))
        ]
    before, after = (json.dumps(value, sort_keys=True, ensure_ascii=False) for value in (old, new))
    if before == after:
        return []
    return [f"{key} was {before} and is now {after}" if len(before + after) < 80 else f"{key} has changed"]
