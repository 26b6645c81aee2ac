"""The look that all figures share, and their files."""

import io
import logging
import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text

from rwmh_cli.figures.fonts import TEXT_SIZE, Fonts, families_for, font_settings, fonts_for, is_print
from rwmh_cli.results.outcome import Outcome

INK, MUTED, FAINT = "#1A1A1A", "#555555", "#B5B5B5"
BLUE, PALE_BLUE, RED = "#0072B2", "#8FBFDE", "#D7191C"
ALERT, ALERT_WASH = "#B3261E", "#FCEEEC"
# From the colour-blind safe sets of Okabe and Ito and of Paul Tol. Chains have no red, which is the true density's.
CHAIN_COLOURS = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#332288", "#999933", "#777777")
CURVE_COLOURS = (BLUE, "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#777777")
EXACT_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.6, "zorder": 3}
UNTRUSTED_POINTS: dict[str, Any] = {"linestyle": "", "marker": "x", "markersize": 5.5, "markeredgewidth": 1.1}
GUIDE_LINE: dict[str, Any] = {"color": MUTED, "linewidth": 0.9}
MARKER_EDGE: dict[str, Any] = {"markeredgecolor": INK, "markeredgewidth": 0.7}
CURVE_WIDTH = 2.8  # wide enough to show on both sides of the exact line
TICK_LENGTH_EMS, TICK_PAD_EMS = 0.3, 0.35

# matplotlib has one set of settings for all threads, and reads it while a figure is built and while it is saved.
_SETTINGS_LOCK = threading.RLock()
_SETTINGS = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.use_mathtext": True,  # spares a warning with Computer Modern; our own ticks never use it
    "axes.linewidth": 0.7,
    "axes.titley": 1.0,  # spares measuring every axis to place a title
    "legend.frameon": False,
    "svg.hashsalt": "rwmh",
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), MUTED),
}
_PRINT_INK, _THINNEST_LINE = 0.7, 0.5  # lines and marks shrink with the panels, down to what printers take in points
_PNG_DPI, _VECTOR_DPI, _PRINT_DPI = 150, 200, 300  # in a vector file, only clouds of points have pixels
_SAVE_OPTIONS: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 2}},  # more compression is slow and saves little
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": {"Date": None}},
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
def house_style(outcome: Outcome, width: float | None = None) -> Iterator[Fonts]:
    """The user's fonts and our other settings over matplotlib's defaults, for one thread at a time.

    So `text.usetex` is off: TeX would take users' names and titles for code, and stop at a Greek letter.
    """
    with _SETTINGS_LOCK, ExitStack() as stack:
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(_quiet_font_search())
        fonts = fonts_for(outcome)
        if fonts.missing:  # these get one warning of our own
            stack.enter_context(warnings.catch_warnings())
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        defaults: Any = dict(dict.items(matplotlib.rcParamsDefault))
        del defaults["backend"]  # reading it would import pyplot
        settings = defaults | _SETTINGS | font_settings(fonts, width)
        for ticks in ("xtick", "ytick"):
            settings[f"{ticks}.major.size"] = TICK_LENGTH_EMS * settings[TEXT_SIZE]
            settings[f"{ticks}.major.pad"] = TICK_PAD_EMS * settings[TEXT_SIZE]
        stack.enter_context(_in_force(settings))
        yield fonts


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


def polish(figure: Figure, width: float | None) -> None:
    """What settings cannot say, once a figure is complete."""
    for text in figure.findobj(Text):
        text.set_fontfamily(families_for(text.get_text()))
    for axes in figure.axes:
        # Our text is never mathtext, but a label that the user puts in its place may be.
        for label in (axes.title, axes.xaxis.label, axes.yaxis.label):
            label.set_parse_math("$" not in label.get_text())
    if is_print(width):
        for line in figure.findobj(Line2D):
            line.set_linewidth(max(_PRINT_INK * line.get_linewidth(), _THINNEST_LINE))
            line.set_markersize(_PRINT_INK * line.get_markersize())


def file_bytes(figure: Figure, ending: str, width: float | None = None) -> bytes:
    dpi: float = _PNG_DPI if ending == "png" else _VECTOR_DPI
    if is_print(width):
        dpi = _PRINT_DPI
    if width:  # a whole number of pixels, so that none is dropped from the width
        dpi = math.nextafter(round(dpi * width) / width, math.inf)
    file = io.BytesIO()
    figure.savefig(file, format=ending, dpi=dpi, **_SAVE_OPTIONS[ending])
    return file.getvalue()
