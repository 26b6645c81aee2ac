"""Pictures of results: a file a figure. Nothing here samples."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rwmh_cli.results.outcome import Outcome

FIGURE_NAMES = ("chains", "acceptance", "pairs", "path")


def draw_figures(outcome: "Outcome") -> "dict[str, Figure]":
    """The figures that apply, by name. They are unknown to pyplot, and the user's rcParams stay as they were."""
    from rwmh_cli.figures import acceptance, chains, pairs, path
    from rwmh_cli.figures.plot_data import plotted_cells
    from rwmh_cli.figures.style import house_style

    shown = plotted_cells(outcome)
    with house_style(outcome):
        figures = (
            chains.draw(outcome, shown),
            acceptance.draw(outcome),
            pairs.draw(outcome, shown),
            path.draw(outcome, shown),
        )
    return {name: figure for name, figure in zip(FIGURE_NAMES, figures, strict=True) if figure is not None}


def render_figures(outcome: "Outcome", formats: Sequence[str]) -> tuple[dict[str, bytes], list[str]]:
    """The figures' files by name, the same bytes every time, and any warnings."""
    from rwmh_cli.figures.style import file_bytes, house_style
    from rwmh_cli.figures.text import font_warnings

    figures = draw_figures(outcome)
    with house_style(outcome):
        files = {f"{name}.{end}": file_bytes(figure, end) for name, figure in figures.items() for end in formats}
    return files, font_warnings(outcome, figures.values())
