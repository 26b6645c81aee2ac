"""Commands in messages, written so that they can be pasted."""

import os
import re
import shlex

_ON_WINDOWS = os.name == "nt"
_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./\\-]+")  # in both cmd.exe and PowerShell


def command_line(*words: object) -> str:
    quote = _windows_quote if _ON_WINDOWS else shlex.quote
    return " ".join(quote(str(word)) for word in ("rwmh", *words))


def _windows_quote(word: str) -> str:
    """`subprocess.list2cmdline` leaves & | < > and ^ bare, for the shell to act on."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # Backslashes count as escapes only before a quote, which includes the closing one.
    escaped = re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""')
    return f'"{escaped}"'
