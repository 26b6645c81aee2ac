"""Fills the templates. They escape every value, so a user's text stays text."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from rwmh_cli.config.writer import config_text
from rwmh_cli.execution.plan import Plan
from rwmh_cli.report.tables import glossary, report_tables, shortened
from rwmh_cli.results.display import main_table
from rwmh_cli.results.heading import alarm, describe_study
from rwmh_cli.results.outcome import Outcome
from rwmh_cli.results.wording import listed, varied_axes
from rwmh_cli.store.manifest import written_config

_MOST_NOTEBOOK_ROWS, _MOST_SENTENCES = 40, 30  # about a screenful of each
_LONGEST_CONFIG = 100_000  # characters; only inline data makes one longer
_LONGEST_UNFOLDED_CONFIG = 4000  # about a page
# A mark with more of its word after it, as in an address, ends no question.
_END_OF_QUESTION = re.compile(r"""\?["'”’)]*(?= |$)|？""")


@dataclass(frozen=True)
class Opening:
    title: str
    question: str
    background: str


def report_html(outcome: Outcome, manifest: dict[str, Any]) -> str:
    """`manifest` is the run's run.json."""
    # These need matplotlib, which a notebook's table should not wait for.
    from rwmh_cli.report.explorer import build_explorer
    from rwmh_cli.report.gallery import build_gallery
    from rwmh_cli.report.methods import methods

    pictures, drawing_warnings = build_gallery(outcome)
    tables, config = report_tables(outcome), config_text(written_config(manifest), manifest["question"])
    return _render(
        "report.html",
        outcome,
        opening=_opening(outcome.plan, manifest["question"]),
        verdict=outcome.summary["verdict"][0] if len(outcome.cells) == 1 else None,
        tables=tables,
        glossary=glossary(tables),
        explorer=build_explorer(outcome),
        pictures=pictures,
        drawing_warnings=drawing_warnings,
        methods=methods(outcome, manifest["versions"]),
        config=config if len(config) <= _LONGEST_CONFIG else None,
        fold_config=len(config) > _LONGEST_UNFOLDED_CONFIG,
        manifest=manifest,
    )


def notebook_html(outcome: Outcome) -> str:
    table = shortened(main_table(outcome), _MOST_NOTEBOOK_ROWS)
    return _render("notebook.html", outcome, title=outcome.plan.title, table=table)


def _opening(plan: Plan, comment: str | None) -> Opening:
    """A comment is split after its first question. One without a question is all background."""
    text = " ".join((comment or "").split())
    title = plan.title or "A random-walk Metropolis study"
    if end := _END_OF_QUESTION.search(text):
        return Opening(title, text[: end.end()], text[end.end() :].strip())
    return Opening(title, _question(plan), text)


def _question(plan: Plan) -> str:
    if varied_axes(plan) or (plan.scale_formulas and plan.axes):
        axes = [f"the {axis}" if axis in ("family", "target") else axis for axis in plan.axes]
        return f"How do the chains change with {listed(axes)}?"
    steps = f"{listed([proposal.label for proposal in plan.proposals])} steps"
    if plan.is_model and plan.scale_count == 1:
        return "What are the model's parameters, and can the draws be trusted?"
    if plan.scale_count == 1:
        return f"How well do {steps} explore this target?"
    if plan.target_acc:
        return f"At which scale do {steps} have acceptance {plan.target_acc:g}, and which scale is most efficient?"
    return f"How does the scale of {steps} change the chain?"


def _render(template: str, outcome: Outcome, **values: Any) -> str:
    sentences = {"findings": _first_few(outcome.findings), "warnings": _first_few(outcome.warnings)}
    lines = {"alarm": alarm(outcome), "study_line": describe_study(outcome)}
    return _environment().get_template(template).render(**lines, **sentences, **values)


def _first_few(sentences: list[str]) -> list[str]:
    left_out = len(sentences) - _MOST_SENTENCES
    if left_out <= 1:
        return sentences
    return [*sentences[:_MOST_SENTENCES], f"{left_out:,} more are not shown."]


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("rwmh_cli.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
