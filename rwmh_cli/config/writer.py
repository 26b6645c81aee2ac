"""A study's settings as YAML that `reader` reads back unchanged."""

from typing import Any

import yaml

from rwmh_cli.config.reader import plain_value


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    style = None
    if not text.replace("\n", "").isprintable():
        style = '"'
    elif "\n" in text:
        style = "|"
    elif plain_value(text) != text:
        style = "'"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _represent_text)


def config_text(config: dict[str, Any], question: str | None = None) -> str:
    """`question` becomes the comment that the file opens with."""
    comment = "".join(f"# {line}".rstrip() + "\n" for line in question.split("\n")) if question else ""
    keys = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)
    return comment + keys
