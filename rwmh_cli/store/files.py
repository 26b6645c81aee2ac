"""Single files: their checksums, and changing them so that neither a crash nor another program loses anything."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple, TypeVar

UNFINISHED = ".part"  # after the name of a file that is still being written
PARQUET_PARTS = "part-*.parquet"

_BYTES_AT_ONCE = 1 << 20
# On Windows a virus scanner, an indexer or a sync client holds a new file for a moment.
_SECONDS_BETWEEN_TRIES = (0.01, 0.03, 0.1, 0.3, 0.5, 1, 1)

T = TypeVar("T")


class Checksum(NamedTuple):
    """A length and a CRC-32, which can be continued as a file grows."""

    length: int = 0
    crc: int = 0

    def plus(self, content: bytes) -> "Checksum":
        return Checksum(self.length + len(content), zlib.crc32(content, self.crc))

    def plus_files(self, paths: Iterable[Path], skip: int = 0, most: int | None = None) -> "Checksum":
        total = self
        for block in blocks(paths, skip, most):
            total = total.plus(block)
        return total


def blocks(paths: Iterable[Path], skip: int = 0, most: int | None = None) -> Iterator[bytes]:
    """At most so many bytes of the files laid end to end, less some at the start of each."""
    left = float("inf") if most is None else most
    for path in paths:
        with opened(path, "rb") as file:
            file.seek(skip)
            while block := file.read(int(min(_BYTES_AT_ONCE, left))):
                left -= len(block)
                yield block


def unfinished(path: Path) -> Path:
    return path.with_name(path.name + UNFINISHED)


def content_paths(path: Path) -> list[Path]:
    """Where the bytes under a name are: in a folder's Parquet parts, in the file, or in its unfinished form."""
    if path.is_dir():
        return sorted(path.glob(PARQUET_PARTS))
    return [own for own in (path, unfinished(path)) if own.is_file()][:1]


def patiently(path: Path, action: Callable[..., T], *arguments: object) -> T:
    """Tries again while the system refuses, and then names `path` as the file at fault."""
    for pause in (*_SECONDS_BETWEEN_TRIES, 0):
        try:
            return action(*arguments)
        except PermissionError as error:
            refusal = error
            time.sleep(pause)
    cure = "If it is open in another program, such as Excel, close it"
    raise PermissionError(refusal.errno, f"{refusal.strerror}. {cure}", str(path)) from None


def opened(path: Path, mode: Literal["rb", "ab"]) -> BinaryIO:
    return patiently(path, lambda: path.open(mode))


def move(source: Path, destination: Path) -> None:
    """Over any file that is there, which is then the likelier one to be held open."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    patiently(destination if destination.exists() else source, source.replace, destination)


def delete(path: Path) -> None:
    patiently(path, path.unlink)


def require_closed(path: Path) -> None:
    """Renaming a file to itself changes nothing, and Windows refuses it while another program holds the file."""
    move(path, path)


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        unfinished(path).write_bytes(content)
        move(unfinished(path), path)
    except OSError as error:
        unfinished(path).unlink(missing_ok=True)
        error.filename = str(path)
        raise
