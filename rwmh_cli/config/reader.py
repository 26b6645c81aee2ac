"""YAML text to plain values, remembering the line of each.

PyYAML parses; the values are built here, because its YAML 1.1 rules read 1e-3 as text, 010 as 8 and 1:10 as 70.
No tag is ever constructed.
"""

import re
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import yaml

from rwmh_cli.errors import InputError

LARGEST_CONFIG = 1 << 20  # bytes
MOST_VALUES = 200_000  # with aliases expanded
DEEPEST_NESTING = 20

Place = tuple[str | int, ...]

_INTEGER = re.compile(r"[-+]?[0-9][0-9_]{0,99}")
_FLOAT = re.compile(r"[-+]?(?:[0-9][0-9_]*(?:\.[0-9_]*)?|\.[0-9][0-9_]*)(?:[eE][-+]?[0-9]+)?")
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False, "yes": True, "no": False, "off": False}
_WORDS_FOR_NUMBERS = {".inf": "inf", "+.inf": "inf", "-.inf": "-inf", "inf": "inf", "-inf": "-inf", ".nan": "nan"}
_TEXT_KEYS = ("title", "logpdf", "model", "python", "by", "report", "columns", "exact_labels", "expect")
_SHORT_FORMS = {"target": "name", "proposal": "family", "independent": "name"}  # the key that a lone word stands for
_PASTED = {
    re.compile(rb"(?m)^ *(?:\w+:)?\xc2\xa0"): "this has a no-break space, as copied text can. Type a plain one.",
    re.compile(rb"(?m)^```"): "the ``` lines around copied text are not part of it. Remove them.",
}
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass
class Document:
    """Settings, and where each came from: a line of a file, a flag, or neither."""

    values: dict[str, Any]
    name: str | None = None
    folder: Path = field(default_factory=Path)
    question: str | None = None  # the comment that the file opens with
    lines: dict[Place, int] = field(default_factory=dict)
    text_lines: dict[Place, int] = field(default_factory=dict)  # where a text itself begins
    flags: dict[Place, str] = field(default_factory=dict)
    chosen: dict[Place, Place] = field(default_factory=dict)  # in a variant, where each varied value was written

    def error(self, place: Place, problem: str) -> InputError:
        key = ".".join(part for part in place if isinstance(part, str))
        return InputError(": ".join(filter(None, (self.origin(place), key, problem.strip()))))

    def origin(self, place: Place) -> str | None:
        written = self.written_at(place)
        line = next((self.lines[prefix] for prefix in _prefixes(written) if prefix in self.lines), None)
        return self.flag_for(place) or (f"{self.name}, line {line}" if line else self.name)

    def flag_for(self, place: Place) -> str | None:
        return next((self.flags[prefix] for prefix in _prefixes(self.written_at(place)) if prefix in self.flags), None)

    def written_at(self, place: Place) -> Place:
        """Where the user put what this document has at a place."""
        # A keyword that is varied goes to every entry of a list, and a lone entry counts as a list of one.
        for own in (place, _without_position(place)):
            if varied := next((prefix for prefix in _prefixes(own) if prefix in self.chosen), None):
                return self.chosen[varied] + self._as_written(own)[len(varied) :]
        return self._as_written(place)

    def _as_written(self, place: Place) -> Place:
        is_listed = bool(place) and isinstance(self.values.get(str(place[0])), list)
        return place if is_listed else _without_position(place)

    def override(self, key: str, value: Any, flag: str) -> None:
        """Sets a dotted key, such as target.scale. If the key was varied, it no longer is."""
        place = place_of(key)
        self._set(place, value)
        self.flags[place] = flag
        if len(place) > 1 and isinstance(listed := self.values[str(place[0])], list):
            self.flags |= {(place[0], index, *place[1:]): flag for index in range(len(listed))}
        if isinstance(varied := self.values.get("vary"), dict):
            self.values["vary"] = {name: values for name, values in varied.items() if name != key}

    def variant(self, choices: list[tuple[str, Any, Place]]) -> "Document":
        """A document without vary. Each choice is a dotted key, its value, and where that was written."""
        variant = replace(self, values=self.values | {"vary": None}, chosen={})
        for key, value, written in sorted(choices, key=lambda choice: choice[0].count(".")):  # target, then target.df
            variant._set(place_of(key), value)
            variant.chosen[place_of(key)] = written
        return variant

    def _set(self, place: Place, value: Any) -> None:
        """A keyword of the target or the proposal goes to each one of a list."""
        key, within = str(place[0]), place[1:]
        given = self.values.get(key)
        if within and key == "moves":
            self.values[key] = _with_move_keyword(given, within, value)
            return
        if not within or key not in _SHORT_FORMS:
            self.values[key] = _with_value(given, within, value)
            return
        entries = given if isinstance(given, list) else [given or "normal"]
        sections = [entry if isinstance(entry, dict) else {_SHORT_FORMS[key]: entry} for entry in entries]
        changed = [_with_value(section, within, value) for section in sections]
        self.values[key] = changed if isinstance(given, list) else changed[0]


def _prefixes(place: Place) -> list[Place]:
    """The longest first."""
    return [place[:length] for length in range(len(place), 0, -1)]


def _without_position(place: Place) -> Place:
    return (place[0], *place[2:]) if len(place) > 1 and isinstance(place[1], int) else place


def read_file(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            raw = file.read(LARGEST_CONFIG + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. 'rwmh new' writes a config to start from.") from None
    if len(raw) > LARGEST_CONFIG:
        raise InputError(f"{path}: a config may have at most {LARGEST_CONFIG >> 20} MiB. Put data in a CSV file.")
    document = Document({}, str(path), path.parent)
    values = _Builder(document).read(raw)
    if not isinstance(values, dict):
        raise InputError(f"{path}: a config is lines of 'key: value', such as 'target: normal'. This file has none.")
    lines = raw.decode("utf-8-sig", errors="replace").splitlines()
    opening = [line.lstrip("# ").rstrip() for line in takewhile(lambda line: line.startswith("#"), lines)]
    document.values = values
    document.question = (
        "\n".join(line for line in opening if not line.startswith("yaml-language-server"))[:2000] or None
    )
    return document


def read_value(text: str, flag: str, key: str) -> Any:
    """A value typed on the command line, as it would be in a config."""
    if key.rpartition(".")[2] in ("title", "logpdf", "model") and text[:1] not in "'\"" and not key.startswith("vary."):
        return text
    return _Builder(Document({}, flag)).read(text.encode(errors="replace"), place_of(key))


def place_of(key: str) -> Place:
    """Under vary, a dotted key is one name."""
    return tuple(key.split(".", 1 if key.startswith("vary.") else -1))


def _as_if_alone(place: Place) -> Place:
    """Where a varied value, or one of several targets or proposals, would be in a config that had no other."""
    if place[:1] == ("vary",) and len(place) > 2:
        place = (*str(place[1]).split("."), *place[3:])
    return _without_position(place) if place[:1] in (("target",), ("proposal",)) else place


def _with_value(holder: Any, place: Place, value: Any) -> Any:
    """A copy, since variants share whatever they do not change."""
    if not place:
        return value
    entries = holder if isinstance(holder, dict) else {}
    return entries | {place[0]: _with_value(entries.get(place[0]), place[1:], value)}


def _with_move_keyword(given: Any, place: Place, value: Any) -> Any:
    """It goes to each move of the name that the place begins with. If there is none, that move is the only one."""
    name = str(place[0])

    def is_named(entry: Any) -> bool:
        return entry == name or (isinstance(entry, dict) and name in entry)

    def changed(entry: Any) -> Any:
        options = entry.get(name) if isinstance(entry, dict) else None
        if isinstance(options, str) and name in _SHORT_FORMS:
            options = {_SHORT_FORMS[name]: options}
        return _with_value({name: options}, place, value)

    if isinstance(given, list) and any(map(is_named, given)):
        return [changed(entry) if is_named(entry) else entry for entry in given]
    return changed(given)


def _is_unclosed(text: Any) -> bool:
    return isinstance(text, str) and text.count("(") > text.count(")")


def _with_whole_formulas(items: list[yaml.Node]) -> list[yaml.Node]:
    """Inside [ ], YAML cuts max(dim, 2) at its comma."""
    whole: list[yaml.Node] = []
    for item in items:
        last = whole[-1] if whole else None
        are_unquoted = all(isinstance(own, yaml.ScalarNode) and not own.style for own in (last, item))
        if last and are_unquoted and _is_unclosed(last.value):
            whole[-1] = yaml.ScalarNode(last.tag, f"{last.value}, {item.value}", last.start_mark, item.end_mark)
        else:
            whole.append(item)
    return whole


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document, self._count = document, 0

    def read(self, raw: bytes, place: Place = ()) -> Any:
        for pattern, cure in _PASTED.items():
            if found := pattern.search(raw):
                line = raw.count(b"\n", 0, found.start()) + 1
                raise InputError(f"{self._document.name}, line {line}: {cure}")
        try:
            self._check_size(raw)
            roots = [root for root in yaml.compose_all(raw, _Loader) if root.value != ""]
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error, raw) from None
        except yaml.YAMLError:
            raise InputError(f"{self._document.name}: this is not plain UTF-8 text. Save it as UTF-8.") from None
        if len(roots) > 1:
            raise self._error(roots[1], "a file holds one study. Put this one in a file of its own.")
        return self._value(roots[0], place) if roots else None

    def _check_size(self, raw: bytes) -> None:
        """Counts events first, because building the tree recurses."""
        depth = 0
        for count, event in enumerate(yaml.parse(raw, _Loader)):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            self._check_limits(event, depth, count)
            if getattr(event, "tag", None):
                raise self._error(event, "YAML tags are not allowed. Remove the word that starts with !.")

    def _check_limits(self, node: Any, depth: int, count: int) -> None:
        if depth > DEEPEST_NESTING or count > MOST_VALUES:
            limits = f"{MOST_VALUES:,} values, aliases included, nested {DEEPEST_NESTING} deep"
            raise self._error(node, f"a config may hold at most {limits}. Put data in a CSV file.")

    def _error(self, node: Any, problem: str) -> InputError:
        return InputError(f"{self._document.name}, line {node.start_mark.line + 1}: {problem}")

    def _syntax_error(self, error: yaml.MarkedYAMLError, raw: bytes) -> InputError:
        unclosed = any(word in (error.context or "") for word in ("flow", "quoted", "simple key"))
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        number = mark.line if mark else 0
        line = [*raw.splitlines(), b""][min(number, len(raw.splitlines()))]
        if b"\t" in line:
            cure = "Use spaces, not tabs."
        elif unclosed:
            cure = "Close every bracket and quote, put a space after each colon, and put quotes around a formula."
        else:
            cure = "Line up the keys of one level, and put quotes around text that has ': ' or starts with a symbol."
        return InputError(f"{self._document.name}, line {number + 1}: this is not valid YAML ({error.problem}). {cure}")

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self._count += 1
        self._check_limits(node, len(place), self._count)
        self._document.lines.setdefault(place, node.start_mark.line + 1)
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if isinstance(node, yaml.SequenceNode):
            self._check_commas(node)
            if node.flow_style and place[:1] in (("scales",), ("vary",), ("expect",)):
                node.value = _with_whole_formulas(node.value)
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        assert isinstance(node, yaml.ScalarNode)
        self._document.text_lines[place] = node.start_mark.line + 1 + (node.style in ("|", ">"))
        place = _as_if_alone(place)
        is_text = any(key in _TEXT_KEYS for key in place[:2]) or place[3:] == ("by",)
        is_text |= place[:2] == ("target", "data") and node.value.lower() in ("yes", "no", "off")  # labels, like NO
        return (
            node.value if node.style or (is_text and node.value not in ("", "~", "null")) else plain_value(node.value)
        )

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        values: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self._error(key, "a key must be a plain name.")
            if key.value in values:
                first = self._document.lines[(*place, key.value)]
                raise self._error(key, f"'{key.value}' is repeated; it is first on line {first}. Keep one.")
            if node.flow_style and value.value == "":
                self._refuse_bare_key(key, values)
            if key.value == "<<" and isinstance(value, yaml.MappingNode):
                merged = self._value(value, (*place, "<<"))
                continue
            self._document.lines[(*place, key.value)] = key.start_mark.line + 1
            values[key.value] = self._value(value, (*place, key.value))
        return merged | values

    def _refuse_bare_key(self, key: yaml.Node, before: dict[str, Any]) -> None:
        if before and ([*before][-1] in _TEXT_KEYS or _is_unclosed([*before.values()][-1])):
            raise self._error(key, "inside { }, YAML cuts text at each comma. Put quotes around the formula.")
        cure = "Put a space after the colon." if ":" in key.value else "Write 'key: value', with a point for decimals."
        raise self._error(key, f"'{key.value}' has no value. {cure}")

    def _check_commas(self, node: yaml.SequenceNode) -> None:
        """Refuses [1,000] and [0,5, 1], where a comma may be part of a number."""
        pairs = [
            (a, b, b.start_mark.index - a.end_mark.index) for a, b in zip(node.value, node.value[1:], strict=False)
        ]
        spaced = any(gap > 1 for *_, gap in pairs)
        for a, b, gap in pairs:
            joined = gap == 1 and all(isinstance(n.value, str) and n.value.lstrip("-").isdigit() for n in (a, b))
            if joined and ((len(b.value) > 1 and b.value[0] == "0") or (spaced and a.value.lstrip("-") == "0")):
                cure = "Write numbers like 1000 or 0.5, and put a space after each comma between them."
                raise self._error(a, f"'{a.value},{b.value}' could be one number or two. {cure}")


def plain_value(text: str) -> Any:
    """What an unquoted word means."""
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text) or text.lower() in _WORDS_FOR_NUMBERS:
        return float(_WORDS_FOR_NUMBERS.get(text.lower(), text.replace("_", "")))
    return _WORDS.get(text.lower(), text)
