"""The main table as LaTeX and Markdown."""

import re

import pytest
from figure_support import noise, outside

from rwmh_cli import sample
from rwmh_cli.errors import InputError
from rwmh_cli.results.display import main_table
from rwmh_cli.results.escaping import latex_text, markdown_text
from rwmh_cli.results.markup import marked_up_table


@pytest.fixture(scope="module")
def result():
    return sample(title="50% of δ_1 & <b>", scales=[0, 2.4], iterations=500, seed=1)


def test_markdown_has_the_terminals_rows_and_caption(result):
    *lines, blank, caption = result.table("markdown").splitlines()
    headings, rules, *rows = ([field.strip() for field in line.strip("|").split("|")] for line in lines)
    table = main_table(result)
    assert headings == [column.heading for column in table.columns]
    assert rows == [[entry.replace("*", r"\*") for entry in row] for row in table.rows]
    assert re.fullmatch("-+:", rules[0]) and re.fullmatch(":-+", rules[-1]) and not blank
    assert caption.startswith(r"Table: 50% of δ\_1 &amp; &lt;b&gt;. Target: N(0, 1);") and r"\* Not trusted" in caption


def test_latex_has_the_terminals_rows_and_caption(result):
    text, table = result.table("LaTeX"), main_table(result)
    head, body = re.search(r"\\toprule(.*)\\midrule(.*)\\bottomrule", text, re.DOTALL).groups()
    rows = [tuple(field.strip() for field in row.split("&")) for row in body.split("\\\\")[:-1]]
    assert rows == table.rows and r"$\pm$" in head and text.isascii()
    assert rf"\begin{{tabular}}{{{'r' * (len(table.columns) - 1)}l}}" in text
    assert r"\caption{50\% of $\delta$\_1 \& \textless{}b\textgreater{}. Target:" in text


def test_a_latex_row_never_starts_with_an_option_and_numbers_get_minus_signs():
    text = marked_up_table(outside(["[a]", "*b", "c-d"], noise(3, 50) - 9), "latex", "format")
    rows = text.split("\\midrule\n")[1].splitlines()[:3]
    assert [row.split()[0] for row in rows] == ["{}[a]", "{}*b", "c-d"]
    assert all(row.split()[2].startswith("$-$") for row in rows)


@pytest.mark.parametrize(
    ("text", "latex", "markdown"),
    [
        (r"\input{x}$#", r"\textbackslash{}input\{x\}\$\#", r"\\input\{x\}\$#"),
        ("a|b\n~^", r"a\textbar{}b \textasciitilde{}\textasciicircum{}", r"a\|b \~\^"),
        ("[x](http://y)", "[x](http://y)", r"\[x\](http\://y)"),
        ("a--b `c`", r"a-{}-b \`{}c\`{}", r"a--b \`c\`"),
        ("σ² ≠ µΑ", r"$\sigma$\textsuperscript{2} $\neq$ $\mu$A", "σ² ≠ µΑ"),
        ("Rodríguez ß 中", r"Rodr\'{i}guez \ss{} [U+4E2D]", "Rodríguez ß 中"),
    ],
)
def test_users_text_stays_text(text, latex, markdown):
    assert (latex_text(text), markdown_text(text)) == (latex, markdown)


def test_an_unknown_format_is_named(result):
    with pytest.raises(InputError, match=r"format must be latex or markdown\. Found 'html'"):
        result.table("html")
