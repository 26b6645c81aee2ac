"""The errors that users see, and the wording that they share."""

import re
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 24
_LETTERS_A_SLIP = (4, 9)  # the shortest words in which one slip, and two, still leave the word plain


class InputError(ValueError):
    """Bad input. The message gives the place and the cure; the command exits with 2."""


class KeywordError(InputError):
    """A bad value for one of a target's keywords, which the config can then point to."""

    def __init__(self, keyword: str, problem: str) -> None:
        super().__init__(problem)
        self.keyword = keyword


class RunError(RuntimeError):
    """A failure while running. The command exits with 1."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the choice that the word is a misspelling of or, failing that, the choices."""
    names = list(dict.fromkeys(choices))
    if meant := nearest(word, names):
        return f"Did you mean '{meant}'?"
    more = ", ..." if len(names) > _MOST_CHOICES_LISTED else ""
    return f"Choose from: {', '.join(names[:_MOST_CHOICES_LISTED])}{more}." if names else ""


def nearest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that the word is a misspelling of, if any. Case and punctuation do not count."""
    typed, best, fewest = _letters(word[:100]), None, len(_LETTERS_A_SLIP) + 1
    for choice in choices:
        letters = _letters(choice)
        allowed = sum(max(len(typed), len(letters)) >= length for length in _LETTERS_A_SLIP)
        if sorted(typed) == sorted(letters):
            allowed = max(allowed, 1)
        elif typed[:1] != letters[:1] or _marks(word) != _marks(choice):
            continue  # asin is not sin, nor x2 x1, nor mu_a mu_b
        for slips in range(min(allowed + 1, fewest)):
            if _is_within(typed, letters, slips):
                best, fewest = choice, slips
                break
    return best


def _letters(word: str) -> str:
    return re.sub(r"[\W_]", "", word.casefold()) or word


def _marks(word: str) -> list[str]:
    """Digits and lone letters, which tell the members of a family of names apart."""
    return re.findall(r"\d|(?<![^\W_])[^\W_](?![^\W_])", word.casefold())


def _is_within(typed: str, meant: str, slips: int) -> bool:
    """Whether so many letters added, left out, changed or swapped with the next make one word of the other."""
    while typed and meant and typed[0] == meant[0]:
        typed, meant = typed[1:], meant[1:]
    if typed == meant or not slips:
        return typed == meant
    rests = [(typed[1:], meant), (typed, meant[1:]), (typed[1:], meant[1:])]
    if typed[:2] == meant[:2][::-1]:
        rests.append((typed[2:], meant[2:]))
    return any(_is_within(*rest, slips - 1) for rest in rests)
