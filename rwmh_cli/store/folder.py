"""A run's folder and its manifest, `run.json`, which lists the files that are ours. No other file is ever touched."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from rwmh_cli.errors import InputError

FORMAT_VERSION = 2
OUTPUTS = Path("outputs")
MANIFEST = "run.json"
UNFINISHED = ".part"  # after the name of a file that is still being written
PARQUET_PARTS = "part-*.parquet"

_LOCK = ".rwmh.lock"


class RunFolder:
    """A name that ends in / stands for the Parquet parts in that folder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.manifest: dict[str, Any] = self._read_manifest()

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """The system drops the lock with its process, so a dead run never blocks."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / _LOCK)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Wait for it, or choose another --out.") from None
        except OSError as error:
            raise InputError(
                f"Cannot write to the folder {self.path}: {error.strerror}. Choose another --out."
            ) from None
        try:
            self.manifest = self._read_manifest()
            yield
        finally:
            lock.release()

    @property
    def files(self) -> list[str]:
        return self.manifest.get("files", [])

    def update(self, **entries: Any) -> None:
        self.manifest = {"program": "rwmh", "format": FORMAT_VERSION} | self.manifest | entries
        self._write_manifest(self.path)

    def check_free(self, names: Iterable[str]) -> None:
        ours = set(self.files)
        for name in names:
            blocker = next((p for p in (self.path / name).parents if p.is_file() and self.path in p.parents), None)
            if found := blocker or (name not in ours and next(self._paths(name), None)):
                raise InputError(f"{found} is in the way, and rwmh did not write it. Move it, or choose another --out.")

    def claim(self, names: Iterable[str]) -> None:
        """Lists files as ours before they exist, so that a crash leaves none unlisted."""
        ours = set(self.files)
        if new := [name for name in names if name not in ours]:
            self.check_free(new)
            self.update(files=self.files + new)

    def write(self, contents: dict[str, bytes]) -> None:
        self.claim(contents)
        for name, content in contents.items():
            write_whole(self.path / name, content)

    def remove(self, names: Iterable[str]) -> None:
        gone = set(names) & set(self.files)
        for name in gone:
            for path in list(self._paths(name)):
                path.unlink()
        self._drop_empty_folders(gone)
        if gone:
            self.update(files=[name for name in self.files if name not in gone])

    def discard(self) -> None:
        if self.manifest:
            self.update(status="discarded")
            self.remove(self.files)
            self.manifest = {}

    def move_aside(self) -> Path:
        """Moves our files to earlier/<n>. The manifest goes last, so that a move cut short is finished next time."""
        if "moving_to" not in self.manifest:
            self.check_free(["earlier/0/"])
            taken = [int(path.name) for path in self.path.glob("earlier/*") if path.name.isdecimal()]
            self.update(moving_to=max(taken, default=0) + 1)
        aside = self.path / "earlier" / str(int(self.manifest.pop("moving_to")))
        for name in self.files:
            for path in list(self._paths(name)):
                (aside / path.relative_to(self.path)).parent.mkdir(parents=True, exist_ok=True)
                path.replace(aside / path.relative_to(self.path))
        self._write_manifest(aside)
        self._drop_empty_folders(self.files)
        (self.path / MANIFEST).unlink()
        self.manifest = {}
        return aside

    def _paths(self, name: str) -> Iterator[Path]:
        for ending in ("", UNFINISHED):
            if name.endswith("/"):
                yield from (self.path / name).glob(PARQUET_PARTS + ending)
            elif os.path.lexists(path := self.path / (name + ending)):
                yield path

    def _drop_empty_folders(self, names: Iterable[str]) -> None:
        folders = {parent for name in names for parent in PurePosixPath(name + "_").parents[:-1]}
        for folder in sorted(folders, reverse=True):
            with contextlib.suppress(OSError):  # it still holds something of the user's
                (self.path / folder).rmdir()

    def _write_manifest(self, folder: Path) -> None:
        write_whole(folder / MANIFEST, json.dumps(self.manifest, indent=1).encode() + b"\n")

    def _read_manifest(self) -> dict[str, Any]:
        path = self.path / MANIFEST
        try:
            manifest = json.loads(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError):
            manifest = None
        if (
            not isinstance(manifest, dict)
            or not isinstance(manifest.get("format"), int)
            or manifest.get("program") != "rwmh"
        ):
            raise InputError(f"{path} is not rwmh's, or is damaged. Move it, or choose another folder.")
        if manifest["format"] > FORMAT_VERSION:
            writer = manifest.get("versions", {}).get("rwmh", "of a later release")
            raise InputError(
                f"{self.path} has format version {manifest['format']}, from rwmh {writer}. This release reads up to "
                f"version {FORMAT_VERSION}. Upgrade rwmh."
            )
        if any(Path(name).anchor or ".." in Path(name).parts for name in manifest.get("files", [])):
            raise InputError(f"{path} lists a file outside its folder, so it is damaged. Choose another folder.")
        return manifest


def size_of_traces(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("traces/**/*") if path.is_file())


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_name(path.name + UNFINISHED)
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError:
        unfinished.unlink(missing_ok=True)
        raise
