"""The look that all figures share, and their files."""

import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from rwmh_cli.figures.text import fonts_for
from rwmh_cli.results.outcome import Outcome

TITLE_SIZE, HEADING_SIZE, TEXT_SIZE, SMALL_SIZE = 14, 11.5, 10, 9
INK, MUTED, FAINT = "#1A1A1A", "#555555", "#B5B5B5"
BLUE, PALE_BLUE, RED = "#0072B2", "#8FBFDE", "#D7191C"
ALERT, ALERT_WASH = "#B3261E", "#FCEEEC"
# From the colour-blind safe sets of Okabe and Ito and of Paul Tol. Chains have no red, which is the true density's.
CHAIN_COLOURS = (BLUE, "#E69F00", "#009E73", "#CC79A7")
CURVE_COLOURS = (BLUE, "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#777777")
EXACT_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.6, "zorder": 3}
UNTRUSTED_POINTS: dict[str, Any] = {"linestyle": "", "marker": "x", "markersize": 5.5, "markeredgewidth": 1.1}
GUIDE_LINE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9}
MARKER_EDGE: dict[str, Any] = {"markeredgecolor": INK, "markeredgewidth": 0.7}
CURVE_WIDTH = 2.8  # wide enough to show on both sides of the exact line
TICK_LENGTH, TICK_PAD = 3, 3.5

# matplotlib has one set of settings for all threads, and reads it while a figure is built and while it is saved.
_SETTINGS_LOCK = threading.RLock()
_SETTINGS = {
    "font.size": TEXT_SIZE,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.titley": 1.0,  # spares measuring every axis to place a title
    "legend.frameon": False,
    "svg.hashsalt": "rwmh",
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), SMALL_SIZE),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), TICK_LENGTH),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), TICK_PAD),
}
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"dpi": 150, "pil_kwargs": {"compress_level": 2}},  # more compression is slow and saves little
    "pdf": {"dpi": 200, "metadata": {"CreationDate": None}},
    "svg": {"dpi": 200, "metadata": {"Date": None}},
}


class NotebookFigure(Figure):
    """A notebook shows an ordinary Figure as a picture only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        return file_bytes(self, "png")

    def savefig(self, *args: Any, **options: Any) -> None:
        """Waits while another thread has our settings in force, so that the user's own apply throughout."""
        with _SETTINGS_LOCK:
            super().savefig(*args, **options)


@contextmanager
def house_style(outcome: Outcome) -> Iterator[None]:
    """Our settings over matplotlib's defaults, whatever the user's are, for one thread at a time."""
    with _SETTINGS_LOCK, ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(_quiet_font_search())
        families, missing = fonts_for(outcome)
        if missing:  # these get one warning of our own
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        defaults: Any = dict(dict.items(matplotlib.rcParamsDefault))
        del defaults["backend"]  # reading it would import pyplot
        # Publishers ask for TrueType, but only Type 3 can hold whatever outlines another font has.
        fonts = {"font.family": families, "pdf.fonttype": 42 if len(families) == 1 else 3}
        stack.enter_context(_in_force(defaults | _SETTINGS | fonts))
        yield


@contextmanager
def _in_force(wanted: dict[str, Any]) -> Iterator[None]:
    """Unlike `rc_context`, puts back only what it changed, so that a setting made meanwhile by another thread stays."""
    settings: Any = matplotlib.rcParams
    theirs = {key: settings[key] for key, value in wanted.items() if settings[key] != value}
    ours = {key: wanted[key] for key in theirs}
    try:
        settings.update(ours)
        yield
    finally:
        settings.update({key: value for key, value in theirs.items() if settings[key] == ours[key]})


@contextmanager
def _quiet_font_search() -> Iterator[None]:
    """matplotlib logs each fallback font that lacks a weight. Errors and other threads' records still pass."""
    log, thread = logging.getLogger("matplotlib.font_manager"), threading.get_ident()

    def passes(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR or threading.get_ident() != thread

    log.addFilter(passes)
    try:
        yield
    finally:
        log.removeFilter(passes)


def file_bytes(figure: Figure, ending: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=ending, **_SAVE_OPTIONS[ending])
    return file.getvalue()
