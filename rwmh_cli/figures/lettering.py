"""Fonts for users' text, and text measured and cut to fit. Lengths are in inches and sizes in points."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

from matplotlib import font_manager, rcParams
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font, LoadFlags
from matplotlib.text import Text

from rwmh_cli.results.outcome import Outcome

FONT = "DejaVu Sans"
_HINTING_ALLOWANCE = 1.04
_LONGEST_TEXT = 1000
_CONTEXT = 5  # characters kept before the place where two names part
# These claim characters for which they hold boxes or unrelated symbols.
_FALSE_FONTS = ("Last Resort", "LastResort", ".LastResort", "cm", "STIXNonUnicode", "STIXSize")


def fonts_for(outcome: Outcome) -> tuple[list[str], set[str]]:
    """Font families that together cover the study's own words, and the characters that no installed font has."""
    study = outcome.study
    words = [study.title or "", *(target.label for target in study.targets)] if study else []
    names = {cell.names for cell in outcome.cells}
    text = one_line("".join([*words, *(name for own in names for name in own)]))
    families, missing = _cover(frozenset(character for character in text if not character.isascii()))
    return list(families), set(missing)


@lru_cache(maxsize=8)
def _cover(characters: frozenset[str]) -> tuple[tuple[str, ...], frozenset[str]]:
    upright = {font.name for font in font_manager.fontManager.ttflist if font.style == "normal"}
    families, missing = [FONT], characters
    for family in [FONT, *sorted(upright - {FONT}, key=lambda name: ("Sans" not in name, name))]:
        if missing and not family.startswith(_FALSE_FONTS):
            try:
                font = _font(family)
            except (OSError, RuntimeError, ValueError):  # removed since matplotlib listed it, or only bitmaps
                continue
            found = {character for character in missing if font.get_char_index(ord(character))}
            families += [family] if found and family != FONT else []
            missing -= found
    return tuple(families), missing


def font_warnings(outcome: Outcome, figures: Iterable[Figure]) -> list[str]:
    missing = fonts_for(outcome)[1]
    shown = "".join(text.get_text() for figure in figures for text in figure.findobj(Text)) if missing else ""
    boxes = "".join(character for character in dict.fromkeys(shown) if character in missing)
    cure = "Install one that has them, such as Noto Sans, delete matplotlib's font cache and run rwmh plot."
    return [f"No installed font has the characters {boxes[:12]}, so the figures show boxes. {cure}"] if boxes else []


def one_line(text: str) -> str:
    """Without line breaks or control characters, which have no glyph and are not allowed in SVG."""
    spaced = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    return " ".join(spaced.split())


def width_of(text: str, size: float) -> float:
    families = tuple(rcParams["font.family"])
    return sum(_advance(character, families) for character in text) * size / 72 * _HINTING_ALLOWANCE


def shorten(text: str, width: float, size: float) -> str:
    """Cut in the middle, since names often differ only in an index at the end."""
    text = one_line(text)
    kept = min(len(text), _LONGEST_TEXT // 5)
    short = text
    while kept > 2 and width_of(short[:_LONGEST_TEXT], size) > width:
        kept -= 1
        short = f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"
    return short


def shorten_apart(names: Sequence[str], width: float, size: float) -> list[str]:
    """Names that would be cut to the same text are shown from near where they differ."""
    short = [shorten(name, width, size) for name in names]
    apart = []
    for name, text in zip(names, short, strict=True):
        twins = [other for other, own in zip(names, short, strict=True) if own == text and other != name]
        start = max((_shared_length(name, twin) for twin in twins), default=0) - _CONTEXT
        apart.append(shorten(f"…{name[start:]}", width, size) if start > 0 else text)
    return apart


def _shared_length(one: str, other: str) -> int:
    differences = (place for place, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def wrap(text: str, width: float, size: float, most_lines: int) -> list[str]:
    """Broken at spaces where there are any."""
    rest, lines = one_line(text)[:_LONGEST_TEXT], list[str]()
    while len(lines) < most_lines - 1 and width_of(rest, size) > width:
        fitting, used = 0, width_of(rest[0], size)
        while used <= width and fitting < len(rest) - 1:
            fitting += 1
            used += width_of(rest[fitting], size)
        cut = space if (space := rest.rfind(" ", 0, fitting + 1)) > 0 else fitting
        lines.append(rest[:cut])
        rest = rest[cut:].lstrip()
    return [*lines, shorten(rest, width, size)] if rest else lines


def pack(phrases: Iterable[str], width: float, size: float) -> list[str]:
    """Phrases on one line if they fit, else a line each."""
    phrases = [phrase for phrase in phrases if phrase]
    joined = ", ".join(phrases)
    return [joined] if joined and width_of(joined, size) <= width else [shorten(own, width, size) for own in phrases]


def _font(family: str) -> FT2Font:
    wanted = font_manager.FontProperties(family=[family])
    return font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False))


@lru_cache(maxsize=4096)
def _advance(character: str, families: tuple[str, ...]) -> float:
    """In ems. Summing these is much quicker than laying out text."""
    for font in map(_font, families):
        if font.get_char_index(ord(character)):
            font.set_size(100, 72)
            return font.load_char(ord(character), LoadFlags.NO_HINTING).linearHoriAdvance / 65536 / 100
    return 1.2  # a box
