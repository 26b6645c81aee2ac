"""What the values of an axis are called, in tables and in the names of files."""

import re
from typing import Any

from rwmh_cli.config.inputs import INPUTS_FOLDER

Label = int | float | str

_LONGEST_LABEL = 48  # characters, so that a table with one still fits a terminal
_LONGEST_WORD, _LONGEST_TAG = 24, 72  # of a file's name; Windows allows a whole path 260 characters
_NAMING_KEYS = ("name", "family")  # whose value is the name of the whole mapping
_LEADING_KEYS = ("logpdf", "python")  # whose value needs no key before it


def labels_of(key: str, values: list[Any]) -> list[Label]:
    """Numbers of one type if all the values are numbers, and otherwise short texts, no two alike."""
    if all(type(value) is int and abs(value) < 2**63 for value in values):
        return list(values)
    if all(type(value) in (int, float) and abs(value) <= 2**53 for value in values):
        return [float(value) for value in values]
    texts = [described(value) for value in values]
    if max(map(len, texts)) > _LONGEST_LABEL or any(isinstance(own, str) and "\n" in own.strip() for own in values):
        texts = [described(part) or text for part, text in zip(_telling_parts(values), texts, strict=True)]
    noun = key.rpartition(".")[2]
    labels = [_short(text, value, noun, k + 1) for k, (text, value) in enumerate(zip(texts, values, strict=True))]
    if len(set(labels)) < len(labels):
        return [f"{label} #{k + 1}" for k, label in enumerate(labels)]
    return list(labels)


def described(value: Any) -> str:
    """On one line, as t(df=5), independent(cauchy) or [walk, delayed]."""
    if isinstance(value, dict):
        return _mapping(value)
    if isinstance(value, list):
        return f"[{', '.join(map(described, value))}]"
    if isinstance(value, str):
        lines = ("".join(filter(str.isprintable, " ".join(line.split()))) for line in value.splitlines())
        return "; ".join(filter(None, lines)).removeprefix(f"{INPUTS_FOLDER}/")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        return repr(value).removesuffix(".0")
    if value is None:
        return "default"
    return getattr(value, "__name__", "function" if callable(value) else "…")


def _mapping(value: dict[Any, Any]) -> str:
    head = next((key for key in (*_NAMING_KEYS, *_LEADING_KEYS) if key in value), None)
    rest = [f"{described(key)}={described(own)}" for key, own in value.items() if key != head]
    if head in _NAMING_KEYS:
        return f"{described(value[head])}({', '.join(rest)})" if rest else described(value[head])
    if head:
        return f"{head}({', '.join([described(value[head]), *rest])})"
    if len(value) == 1 and isinstance(inner := next(iter(value.values())), dict):
        return f"{described(next(iter(value)))}({described(inner)})"
    return ", ".join(rest)


def _telling_parts(values: list[Any]) -> list[Any]:
    """Without the lines or the entries that all the values have."""
    if all(isinstance(value, str) for value in values):
        lines = [[line.strip() for line in value.splitlines()] for value in values]
        shared = set.intersection(*map(set, lines))
        return ["\n".join(line for line in own if line not in shared) for own in lines]
    if all(isinstance(value, dict) for value in values):
        shared = set.intersection(*({(key, described(own)) for key, own in value.items()} for value in values))
        return [
            {key: own for key, own in value.items() if key in _NAMING_KEYS or (key, described(own)) not in shared}
            for value in values
        ]
    return values


def _short(text: str, value: Any, noun: str, number: int) -> str:
    if isinstance(value, dict) and "model" in value:
        data = value.get("data")
        text = f"model {number} ({described(data)})" if isinstance(data, str) else f"model {number}"
    elif not text or (noun == "data" and isinstance(value, dict)):
        text = f"{noun} {number}"
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def file_words(key: str, labels: list[Label]) -> list[str]:
    """Each label's part of a file's name. They differ even on a disk that ignores case."""
    words = [_word(label) if isinstance(label, str) else described(label) for label in labels]
    if not all(words) or len(set(words)) < len(words):
        words = [f"{k + 1}-{word}".rstrip("-") for k, word in enumerate(words)]
    return [f"_{_word(key)}_{word}" for word in words]


def file_tag(words: list[list[str]], choice: tuple[int, ...]) -> str:
    """What a variant adds to its files' names, given each axis's words. Where those are too long, positions do."""
    if sum(max(map(len, own)) for own in words) > _LONGEST_TAG:
        return "_v" + "-".join(str(k + 1) for k, own in zip(choice, words, strict=True) if len(own) > 1)
    return "".join(own[k] for own, k in zip(words, choice, strict=True))


def file_name_of(proposal: str) -> str:
    """A proposal's label, with only what any disk allows in a file's name."""
    return re.sub(r"[^\w.+-]+", "-", proposal).strip("-.") or "steps"


def _word(text: str) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", text.lower()).lstrip("-.")[:_LONGEST_WORD].rstrip("-.")
