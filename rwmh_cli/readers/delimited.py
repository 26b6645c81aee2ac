"""Delimited text as people save it: bytes to a header, and to rows of text cells that know their lines."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from rwmh_cli.arrays import Ints
from rwmh_cli.errors import InputError
from rwmh_cli.readers.cells import MISSING_VALUE, quoted

if TYPE_CHECKING:
    import polars as pl

# A spreadsheet's #N/A or #DIV/0! at the start of a line is a cell.
COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")

_HEADER_SEARCH_LINES = 200
_SEPARATORS = ",;\t"


def decode(raw: bytes, filename: str) -> str:
    """The text of a file, or of some whole lines of it, with every line ending in a line feed."""
    refusal = InputError(f"{filename} is not UTF-8 text. Save it as 'CSV UTF-8' and try again.")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise refusal from None
    if "\0" in text:
        raise refusal
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") else text + "\n"


@dataclass(frozen=True)
class Header:
    """A line read as column names. `line` counts from 1, and is the last line if a name spans several."""

    filename: str
    line: int
    separator: str
    names: list[str]
    next_row: list[str]

    @property
    def named(self) -> list[str]:
        return [name for name in self.names if name]

    @property
    def fits_next_row(self) -> bool:
        return _filled_width(self.next_row) <= len(self.names) and _filled_width(self.names) <= len(self.next_row)

    def place(self, line: int, column: str | None = None) -> str:
        return f"{self.filename}, line {line}" + (f", column {quoted(column)}" if column is not None else "")

    def position(self, name: str) -> int:
        """Where the one column of this name is."""
        if self.names.count(name) > 1:
            raise InputError(f"{self.place(self.line)}: more than one column is named {quoted(name)}. Rename one.")
        return self.names.index(name)

    def refuse_gaps(self, lines: Ints) -> None:
        """With one column, a missing value is saved as an empty row, which must not pass for spacing."""
        if len(self.named) == 1 and (gaps := np.flatnonzero(np.diff(lines) > 1)).size:
            raise InputError(f"{self.place(lines[gaps[0]] + 1, self.named[0])}: {MISSING_VALUE}")


def possible_headers(lines: list[str], filename: str, comments: bool = False) -> Iterator[Header]:
    """Each of the first lines that has anything in it, read with each separator that splits it."""
    filled = [
        index
        for index, line in enumerate(lines)
        if line.strip(f'{_SEPARATORS}" \n') and not (comments and COMMENT.match(line))
    ]
    for index in filled:
        for separator in [mark for mark in _SEPARATORS if mark in lines[index]] or [","]:
            names, spanned = _first_record(lines[index:], separator)
            below = next((later for later in filled if later >= index + spanned), len(lines))
            yield Header(filename, index + spanned, separator, names, _first_record(lines[below:], separator)[0])


def first_lines(text: str) -> list[str]:
    """The lines among which a header is looked for."""
    return [line + "\n" for line in text.split("\n", _HEADER_SEARCH_LINES)[:-1]]


def split_rows(text: str, first_line: int, header: Header, comments: bool = False) -> tuple[pl.DataFrame, Ints]:
    """The rows of `text`, a text column for each of the header's, and each row's line. Empty rows are left out."""
    import polars as pl

    schema = dict.fromkeys(map(str, range(len(header.names))), pl.String)
    cells, lines = _split_regular(text, header.separator, schema, comments) or _split_any(
        text, first_line, header, schema, comments
    )
    if cells.to_series(0).fill_null("").str.contains(r"\S").all():
        return cells, lines + first_line
    filled = ~cells.select(pl.all_horizontal(pl.all().fill_null("").str.strip_chars() == "")).to_series()
    return cells.filter(filled), lines[filled.to_numpy()] + first_line


def _split_regular(text: str, separator: str, schema: dict, comments: bool) -> tuple[pl.DataFrame, Ints] | None:
    """Polars' quick reading, if it can be shown that every line became one row with all of its cells."""
    import polars as pl

    raw = text.encode()
    codes = np.frombuffer(raw, dtype=np.uint8)
    edges = np.append(0, np.flatnonzero(codes == ord("\n")) + 1)
    initials = codes[edges[:-1]]
    kept = initials != ord("\n")
    if comments:
        for line in np.flatnonzero(initials == ord("#")):
            kept[line] = not COMMENT.match(raw[edges[line] : edges[line + 1]].decode())
    if not kept.all():
        codes = codes[np.repeat(kept, np.diff(edges))]
        raw = codes.tobytes()
    has_quotes = b'"' in raw
    # Polars would keep the quotes of a cell that starts with a space.
    if has_quotes and f'{separator} "'.encode() in raw:
        return None
    try:
        cells = pl.read_csv(raw, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    # Polars refuses a long row but pads a short one, so every separator has to be accounted for.
    expected = cells.height * (cells.width - 1)
    found = np.count_nonzero(codes == ord(separator))
    if has_quotes:
        found -= sum(cells.select(pl.all().str.count_matches(separator, literal=True).sum()).row(0))
    return (cells, np.flatnonzero(kept)) if cells.height == np.count_nonzero(kept) and found == expected else None


def _split_any(text: str, first_line: int, header: Header, schema: dict, comments: bool) -> tuple[pl.DataFrame, Ints]:
    """The slower reading, which copes with cells of several lines and finds the line of any fault."""
    import polars as pl

    source = ("\n" if comments and COMMENT.match(line) else line for line in io.StringIO(text))
    reader = csv.reader(source, delimiter=header.separator, skipinitialspace=True, strict=True)
    width, named_width = len(header.names), _filled_width(header.names)
    flat: list[str] = []
    lines: list[int] = []
    start = usual_length = 0
    try:
        for row in reader:
            if reader.line_num > start + 1 and any(_holds_rows(cell, header) for cell in row):
                raise csv.Error
            if "".join(row).strip():
                usual_length = usual_length or len(row)
                if len(row) != width:
                    # Spare separators are harmless at the end of every row; in a few rows they mean shifted cells.
                    if len(row) < named_width or (len(row) > width and len(row) != usual_length) or any(row[width:]):
                        raise _ragged(header, first_line + start, len(row))
                    row = (row + [""] * width)[:width]
                elif usual_length > width:
                    raise _ragged(header, first_line + lines[0], usual_length)
                flat += row
                lines.append(start)
            start = reader.line_num
    except csv.Error:
        raise InputError(
            f'{header.place(first_line + start)}: a quotation mark (") does not close at the end of its cell. '
            "Close it or remove it."
        ) from None
    columns = {key: flat[position::width] for position, key in enumerate(schema)}
    return pl.DataFrame(columns, schema=schema), np.array(lines, dtype=np.int64)


def _holds_rows(cell: str, header: Header) -> bool:
    """Whether this is what lies between two stray quotation marks, such as dittos, and not a text of several lines."""
    breaks = cell.count("\n")
    return breaks > 0 and cell.count(header.separator) == breaks * (len(header.names) - 1) and not cell[0].isalnum()


def _ragged(header: Header, line: int, length: int) -> InputError:
    width = len(header.names)
    if length < width:
        cure = "Complete the row, or remove it if it is a note or a total."
    elif width == 1:
        cure = "If that is a decimal comma, put a semicolon after the column's name; if not, name every column."
    elif header.separator == ",":
        cure = "Name every column, put text with commas in quotes, and write numbers without commas."
    else:
        cure = "Name every column, and put text that holds the separator in quotes."
    cells = "1 cell" if length == 1 else f"{length} cells"
    return InputError(f"{header.place(line)} has {cells}, but the header on line {header.line} has {width}. {cure}")


def _first_record(lines: list[str], separator: str) -> tuple[list[str], int]:
    """The first record's cells, and how many lines it takes; no cells if its quotes do not close."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return [cell.strip() for cell in next(reader, [])], reader.line_num
    except csv.Error:
        return [], 1


def _filled_width(cells: list[str]) -> int:
    return max((position + 1 for position, cell in enumerate(cells) if cell), default=0)
