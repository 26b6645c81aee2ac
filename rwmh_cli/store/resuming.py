"""What a resumed run takes over from its folder, and what it may change."""

import json
from pathlib import Path
from typing import Any

from rwmh_cli.config.reader import Document
from rwmh_cli.config.study import Study, build_study, plain
from rwmh_cli.errors import InputError
from rwmh_cli.execution.plan import DEFAULT_ITERATIONS, Plan
from rwmh_cli.store.folder import RunFolder

_MOST_CHANGES_TOLD = 4
_LONGEST_VALUES_TOLD = 80  # characters, of the old and the new together


def study_for_folder(document: Document, path: Path, resume: bool) -> Study:
    """A resume takes the stored seed and default thin where none is given, and the stored order of the parameters."""
    if resume and (stored := RunFolder(path).manifest.get("config")):
        if document.values.get("seed") is None:
            document.values["seed"] = stored["seed"]
        # These are the two defaults. Which of them applies depends on iterations, which a resume may change.
        if document.values.get("thin") is None and stored["thin"] in ("auto", 1) and stored["traces"] != "none":
            document.values["thin"] = stored["thin"]
        target, order = document.values.get("target"), stored["target"].get("parameters", {})
        given = target.get("parameters") if isinstance(target, dict) else None
        if isinstance(given, dict) and set(given) == set(order):
            document.values["target"]["parameters"] = {name: given[name] for name in order}
    return build_study(document)


def stored_config(study: Study) -> dict[str, Any]:
    return json.loads(json.dumps(plain(study.config), default=str))


def holds_study(folder: RunFolder, study: Study) -> bool:
    """Whether a run of this very config has begun there."""
    same = not _differences(folder.manifest.get("config"), stored_config(study), "")
    return same and folder.manifest["status"] != "discarded"


def refuse_changes(folder: RunFolder, plan: Plan, config: dict[str, Any], inputs: dict[str, str]) -> None:
    old = folder.manifest["config"]
    changes = _differences(old | {"iterations": None}, config | {"iterations": None}, "")
    if not changes:
        changed = [name for name in inputs if inputs[name] != folder.manifest["inputs"].get(name)]
        changes = [f"the file {Path(name).name} has changed" for name in changed]
    if old["iterations"] != config["iterations"] and (plan.iterations or 0) < (
        least := _least_iterations(folder, plan)
    ):
        changes.append(f"iterations was {old['iterations']} and is now {config['iterations']}, not {least} or more")
    if changes:
        raise InputError(
            f"Cannot resume {folder.shown}: {'; '.join(changes[:_MOST_CHANGES_TOLD])}. Only a higher iterations is "
            "allowed. Undo the change, or leave out --resume, which moves the earlier run aside."
        )


def _least_iterations(folder: RunFolder, plan: Plan) -> int:
    """An extension that is not finished may be cut back, or a slip of the keyboard would strand a finished run."""
    from rwmh_cli.store import checkpoint  # it needs the engine, which a config's errors should not wait for

    manifest, asked = folder.manifest, folder.manifest["config"]["iterations"]
    if "iterations" not in manifest and (asked != "auto" or plan.scales):
        return DEFAULT_ITERATIONS if asked == "auto" else asked
    saved = [checkpoint.read(folder.path / checkpoint.checkpoint_name(group), plan, group) for group in plan.groups]
    reached = [entry.state.chains.steps + 1 for entry in saved if not isinstance(entry, str) and entry.state.draws]
    return max([manifest.get("iterations", 1), *reached])


def _differences(old: Any, new: Any, key: str) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        by_name = (_differences(old.get(name), new.get(name), f"{key}.{name}".lstrip(".")) for name in old | new)
        return [change for changes in by_name for change in changes]
    before, after = (json.dumps(value, sort_keys=True, ensure_ascii=False) for value in (old, new))
    if before == after:
        return []
    is_short = len(before + after) < _LONGEST_VALUES_TOLD
    return [f"{key} was {before} and is now {after}" if is_short else f"{key} has changed"]
