"""The tables that the terminal shows, with their captions, as LaTeX or Markdown."""

import re

from rwmh_cli.errors import InputError
from rwmh_cli.results.display import Column, shown_tables
from rwmh_cli.results.escaping import latex_text, markdown_text, one_line
from rwmh_cli.results.heading import alarm, describe_study
from rwmh_cli.results.outcome import Outcome

_MINUS, _RANGE_DASH = re.compile(r"(?<!\w)-"), re.compile(r"(?<=\d)-")
_SHORTEST_RULE = 4  # characters under a Markdown heading: a colon and three dashes


def marked_up_table(outcome: Outcome, markup: str, place: str) -> str:
    """`place` is what the user calls the choice of markup."""
    writers = {"latex": _latex, "markdown": _markdown}
    writer = writers.get(str(markup).strip().lower())
    if writer is None:
        raise InputError(f"{place} must be latex or markdown. Found '{markup}'.")
    table, *others = shown_tables(outcome)
    title = one_line(outcome.plan.title or "")
    if title and not title.endswith((".", "?", "!")):
        title += "."
    sentences = [title, f"{describe_study(outcome)}.", alarm(outcome), table.caption]
    texts = [writer(table.columns, " ".join(filter(None, sentences)))]
    texts += [writer(own.columns, f"{own.subject}. {own.caption}".strip()) for own in others]
    return "\n\n".join(texts)


def _markdown(columns: list[Column], caption: str) -> str:
    fields = []
    for column in columns:
        heading, *entries = _aligned(column, [markdown_text(text) for text in (column.heading, *column.entries)])
        dashes = "-" * (len(heading) - 1)
        fields.append([heading, f":{dashes}" if column.is_text else f"{dashes}:", *entries])
    rows = [f"| {' | '.join(row)} |" for row in zip(*fields, strict=True)]
    return "\n".join([*rows, "", f"Table: {markdown_text(caption)}"])  # Pandoc's form of a caption


def _latex(columns: list[Column], caption: str) -> str:
    depth = max(column.heading.count("\n") + 1 for column in columns)
    fields = []
    for column in columns:
        heading = column.heading.split("\n")
        entries = column.entries
        if not column.is_text:
            entries = [_RANGE_DASH.sub("–", _MINUS.sub("−", entry)) for entry in entries]
        texts = [""] * (depth - len(heading)) + heading + entries
        fields.append(_aligned(column, [_latex_field(text) for text in texts]))
    rows = [f"    {' & '.join(row)} \\\\" for row in zip(*fields, strict=True)]
    alignments = "".join("l" if column.is_text else "r" for column in columns)
    lines = [
        r"% Needs \usepackage{booktabs}.",
        r"\begin{table}",
        r"  \centering",
        rf"  \caption{{{latex_text(caption)}}}",
        r"  \small\setlength{\tabcolsep}{4pt}",  # these tables have many columns
        rf"  \begin{{tabular}}{{{alignments}}}",
        r"    \toprule",
        *rows[:depth],
        r"    \midrule",
        *rows[depth:],
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines)


def _latex_field(text: str) -> str:
    """At the start of a row, LaTeX would take [ or * for an option of the line break or the rule before it."""
    escaped = latex_text(text)
    return f"{{}}{escaped}" if escaped.startswith(("[", "*")) else escaped


def _aligned(column: Column, texts: list[str]) -> list[str]:
    """So that the source reads as a table too."""
    width = max(_SHORTEST_RULE, *map(len, texts))
    return [text.ljust(width) if column.is_text else text.rjust(width) for text in texts]
