"""Fonts for users' text, and text measured and cut to fit. Lengths are in inches and sizes in points."""

import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from rwmh_cli.results.outcome import Outcome

POINT = 1 / 72  # inches

_FONT = "DejaVu Sans"  # comes with matplotlib
_HINTING_ALLOWANCE = 1.04  # letters fitted to pixels can be this much wider
_LONGEST_LINE = 400  # characters; no figure has room for more, so more are never measured
_MOST_BOXES_NAMED = 12
_CONTEXT = 5  # characters kept before the place where two names part
# These claim characters for which they hold boxes or unrelated symbols.
_FALSE_FONTS = ("Last Resort", "LastResort", ".LastResort", "cm", "STIXNonUnicode", "STIXSize")


def fonts_for(outcome: Outcome) -> tuple[list[str], frozenset[str]]:
    """Font families that together cover the study's own words, and the characters that no installed font has."""
    labels = [target.label for target in outcome.plan.targets]
    names = {name for own in {cell.names for cell in outcome.cells} for name in own}
    text = one_line(" ".join([outcome.plan.title or "", *labels, *names]))
    return _cover(frozenset(character for character in text if not character.isascii()))


@lru_cache(maxsize=8)
def _cover(characters: frozenset[str]) -> tuple[list[str], frozenset[str]]:
    upright = {font.name for font in font_manager.fontManager.ttflist if font.style == "normal"}
    sans_first = sorted(upright - {_FONT}, key=lambda name: ("Sans" not in name, name))
    families, missing = [_FONT], characters - _held_by(_FONT, characters)
    for family in sans_first:
        if missing and not family.startswith(_FALSE_FONTS) and (held := _held_by(family, missing)):
            families.append(family)
            missing -= held
    return families, missing


def _held_by(family: str, characters: frozenset[str]) -> set[str]:
    wanted = font_manager.FontProperties(family=[family])
    try:
        font = font_manager.get_font(font_manager.findfont(wanted, fallback_to_default=False))
    except (OSError, RuntimeError, ValueError):  # removed since matplotlib listed it, or only bitmaps
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def font_warnings(outcome: Outcome, figures: Iterable[Figure]) -> list[str]:
    _, missing = fonts_for(outcome)
    shown = "".join(text.get_text() for figure in figures for text in figure.findobj(Text)) if missing else ""
    boxes = "".join(character for character in dict.fromkeys(shown) if character in missing)[:_MOST_BOXES_NAMED]
    cure = "Install one that has them, such as Noto Sans, delete matplotlib's font cache and run rwmh plot."
    return [f"No installed font has the characters {boxes}, so the figures show boxes. {cure}"] if boxes else []


def one_line(text: str) -> str:
    """Without line breaks or control characters, which have no glyph and are not allowed in SVG."""
    spaced = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    return " ".join(spaced.split())


def width_of(text: str, size: float) -> float:
    return _measured(text[:_LONGEST_LINE], font_manager.FontProperties(size=size))


@lru_cache(maxsize=1024)  # panels repeat their labels
def _measured(text: str, font: font_manager.FontProperties) -> float:
    points, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return points * POINT * _HINTING_ALLOWANCE


def _longest_fit(cut: Callable[[int], str], most: int, width: float, size: float) -> int:
    """The largest count of characters, from 2 up to `most`, whose `cut` fits."""
    counts = range(3, min(most, _LONGEST_LINE) + 1)
    return 2 + bisect_left(counts, True, key=lambda count: width_of(cut(count), size) > width)


def shorten(text: str, width: float, size: float) -> str:
    """Cut in the middle, since names often differ only in an index at the end."""
    text = one_line(text)

    def cut(kept: int) -> str:
        return f"{text[: kept - kept // 2]}…{text[-(kept // 2) :]}"

    return text if width_of(text, size) <= width else cut(_longest_fit(cut, len(text) - 1, width, size))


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
    return next((place for place in range(len(one)) if not other.startswith(one[: place + 1])), len(one))


def wrap(text: str, width: float, size: float, most_lines: int = 3) -> list[str]:
    """Broken at spaces where there are any."""
    text = one_line(text)
    if most_lines == 1 or width_of(text, size) <= width:
        return [shorten(text, width, size)] if text else []
    fitting = _longest_fit(lambda count: text[:count], len(text) - 1, width, size)
    space = text.rfind(" ", 0, fitting + 1)
    end = space if space > 0 else fitting
    return [text[:end], *wrap(text[end:], width, size, most_lines - 1)]


def pack(phrases: Iterable[str], width: float, size: float) -> list[str]:
    """Phrases on one line if they fit, else a line each."""
    phrases = [phrase for phrase in phrases if phrase]
    joined = ", ".join(phrases)
    return [joined] if joined and width_of(joined, size) <= width else [shorten(own, width, size) for own in phrases]
