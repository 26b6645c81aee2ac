"""The errors that users see, and the wording that they share."""

import re
from collections.abc import Iterable

_MOST_CHOICES_LISTED = 24
_LETTERS_FOR_ONE_SLIP, _LETTERS_FOR_TWO_SLIPS = 4, 9  # the shortest words that so many slips still leave plain
_LONGEST_COMPARED = 100  # characters; the comparison of a whole line of text would be slow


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
    word = word[:_LONGEST_COMPARED]
    typed, slips = _letters(word), {}
    for choice in choices:
        letters, allowed = _letters(choice), _slips_allowed(word, choice)
        if sorted(typed) == sorted(letters):
            allowed = max(allowed, 1)
        elif typed[:1] != letters[:1] or _marks(word) != _marks(choice):
            continue  # asin is not sin, nor x2 x1, nor mu_a mu_b
        if enough := [count for count in range(allowed + 1) if _is_within(typed, letters, count)]:
            slips[choice] = enough[0]
    return min(slips, key=slips.__getitem__, default=None)


def _slips_allowed(word: str, choice: str) -> int:
    """Parts that two names share earn no second slip: weibull_max is not weibull_min."""
    parts = [re.split(r"[\W_]", name.casefold()) for name in (word, choice)]
    shared = sum(map(len, set(parts[0]) & set(parts[1])))
    length = max(len(_letters(word)), len(_letters(choice)))
    if length - shared >= _LETTERS_FOR_TWO_SLIPS:
        return 2
    return 1 if length >= _LETTERS_FOR_ONE_SLIP else 0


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
