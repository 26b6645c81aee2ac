"""A group's state as an .npz file: arrays, and one JSON text for everything else. Never a pickle."""

import dataclasses
import io
import json
import zipfile
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rwmh_cli.engine.chains import Chains
from rwmh_cli.engine.job import aligned_copy
from rwmh_cli.execution.group import GroupState
from rwmh_cli.execution.plan import Group
from rwmh_cli.store.files import Checksum, write_whole
from rwmh_cli.store.folder import RunFolder
from rwmh_cli.warmup.adaptation import Adaptation
from rwmh_cli.warmup.burn_in import BurnIn
from rwmh_cli.warmup.pilot import Pilot

NO_CRC = -1  # format 1 kept only the length of each trace

_KINDS = {kind.__name__: kind for kind in (GroupState, Chains, Pilot, BurnIn, Adaptation)}
_FROM_DAMAGE = (EOFError, ValueError, LookupError, TypeError, RuntimeError, zipfile.BadZipFile, zlib.error)


class Saved(NamedTuple):
    state: GroupState
    marks: dict[str, Checksum]  # how far each trace had come in this state


def checkpoint_name(group: Group) -> str:
    return f"checkpoint/{group.key.stem}.npz"


def write(folder: RunFolder, group: Group, saved: Saved) -> None:
    folder.claim([checkpoint_name(group)])
    write_whole(folder.path / checkpoint_name(group), _encode(saved))


def _encode(saved: Saved) -> bytes:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if dataclasses.is_dataclass(value):
            return {"kind": type(value).__name__, "fields": vars(value)}
        if isinstance(value, np.generic):
            return value.item()
        arrays[name := f"array{len(arrays)}"] = value
        return {"array": name}

    index = json.dumps({"state": saved.state, "traces": saved.marks}, default=plain)
    buffer = io.BytesIO()
    np.savez(buffer, index=np.frombuffer(index.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def read(path: Path) -> Saved | None:
    """None if there is no checkpoint that passes its own checksums."""
    try:
        with np.load(io.BytesIO(path.read_bytes()), allow_pickle=False) as arrays:

            def revive(entry: dict[str, Any]) -> Any:
                if "array" in entry:
                    array = arrays[entry["array"]]
                    return aligned_copy(array) if array.dtype == np.float64 else array
                return _KINDS[entry["kind"]](**entry["fields"]) if "kind" in entry else entry

            index = json.loads(arrays["index"].tobytes(), object_hook=revive)
        traces = index["traces"].items()
        marks = {name: Checksum(own, NO_CRC) if isinstance(own, int) else Checksum(*own) for name, own in traces}
        return Saved(index["state"], marks)
    except (FileNotFoundError, *_FROM_DAMAGE):
        return None
