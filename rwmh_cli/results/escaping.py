"""Any text, written so that LaTeX or Markdown shows it as it is."""

import re
import unicodedata

_MARKDOWN_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}  # not every dialect lets a backslash escape these
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]{}|~^$@]|:(?=//)|(?<=www)\.")  # the last two would make links

_GREEK_NAMES = {
    "αβγδεϵζηθϑικ": "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa",
    "λμνξπϖρϱσςτυ": "lambda mu nu xi pi varpi rho varrho sigma varsigma tau upsilon",
    "φϕχψωΓΔΘΛΞΠΣΥΦΨΩ": "varphi phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega",
}
_SIGN_NAMES = {
    "±×÷·≤≥≠≈∼∝∞∈→←∂∑√ℓ": "pm times div cdot leq geq neq approx sim propto infty in to gets partial sum surd ell"
}
_LETTER_NAMES = {"ßæÆœŒøØłŁı§†…": "ss ae AE oe OE o O l L i S dag dots"}


def _commands(names: dict[str, str], form: str) -> dict[str, str]:
    pairs = (zip(characters, words.split(), strict=True) for characters, words in names.items())
    return {character: form % word for own in pairs for character, word in own}


# Only what pdflatex has with no package, in its default font encoding.
_LATEX = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    **_commands(_GREEK_NAMES | _SIGN_NAMES, "$\\%s$"),
    **_commands(_LETTER_NAMES, "\\%s{}"),
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True)),  # TeX has no commands for these
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "°": r"$^\circ$",
    "£": r"\pounds{}",
    "€": r"\texteuro{}",
    "–": "--",
    "—": "---",
    "‘": "`",
    "’": "'",
    "“": "``",
    "”": "''",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0323", "`'^~=u.\"rHvcd", strict=True)
)
_SCRIPTS = {"<super>": "textsuperscript", "<sub>": "textsubscript"}
_LIGATURE = re.compile(r"([-'])(?=\1)")  # -- would be a dash, and '' a quotation mark


def one_line(text: str) -> str:
    """Without line breaks or control characters, which have no glyph and are not allowed in SVG."""
    spaced = "".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFC", text))
    return " ".join(spaced.split())


def markdown_text(text: str) -> str:
    """For a table's field, or for a line after its first word."""
    marked = _MARKDOWN_MARKS.sub(r"\\\g<0>", one_line(text))
    return marked.translate(str.maketrans(_MARKDOWN_ENTITIES))


def latex_text(text: str) -> str:
    """In ASCII. A character that pdflatex cannot set is given by its code, as in [U+4E2D]."""
    letters: list[str] = []
    for character in unicodedata.normalize("NFD", one_line(text)).replace("=\u0338", "≠"):
        if character in _ACCENTS and letters:
            letters[-1] = f"\\{_ACCENTS[character]}{{{letters[-1]}}}"
        else:
            if letters and _LIGATURE.match(letters[-1] + character):
                letters[-1] += "{}"
            letters.append(_latex_character(character))
    return "".join(letters)


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    plain = unicodedata.normalize("NFKC", character)  # as 2 is of ², and μ of the micro sign
    if plain == character:
        return f"[U+{ord(character):04X}]"
    script = _SCRIPTS.get(unicodedata.decomposition(character).partition(" ")[0])
    return f"\\{script}{{{latex_text(plain)}}}" if script else latex_text(plain)
