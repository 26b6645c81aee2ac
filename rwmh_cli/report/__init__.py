"""A study as HTML: one self-contained page to hand in, or a fragment for a notebook."""

from rwmh_cli.report.page import notebook_html, report_html

__all__ = ["notebook_html", "report_html"]
