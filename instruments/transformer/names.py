"""Components as users name them: `L9H9`, `MLP0`, and at one token `L9H9@14` or `L9H9@END`."""

import re
from collections.abc import Iterable, Mapping, Sequence

from causal.errors import InputError, unknown
from causal.system import Variable

DOTTED = re.compile(r"(\d+)\.(\d+)")


def canonical(
    given: Iterable[str],
    known: Sequence[str],
    positions: Iterable[str] | None,
    longest: int | None = None,
) -> list[str]:
    """The names in causal order, in any letter case, also as `9.9` or with commas between.

    `positions` are the tasks' named positions, or None if variables have no position.
    `longest` is the most tokens that a prompt has.
    """
    order = {name: place for place, name in enumerate(known)}
    marks = {mark.casefold(): mark for mark in positions or ()}
    found = set()
    for name in " ".join(given).replace(",", " ").split():
        component, at, position = name.partition("@")
        component = DOTTED.sub(r"L\1H\2", component).upper()
        if component not in order:
            raise unknown("component", component, known)
        if at and positions is None:
            raise InputError(f"{name} names a position, which needs --granularity position")
        if at and not re.fullmatch(r"-?\d+", position):
            if position.casefold() not in marks:
                raise unknown("position", position, marks.values())
            position = marks[position.casefold()]
        elif at and longest and not -longest <= int(position) < longest:
            raise InputError(f"{name} lies outside every prompt: the longest has {longest} tokens")
        found.add((order[component], component + at + position))
    return [name for _, name in sorted(found)]


def indices(
    names: Iterable[str], variables: Sequence[Variable], marks: Mapping[str, int]
) -> frozenset[int]:
    """The variables of one prompt that canonical `names` cover. `marks` has END."""
    wanted = set()
    for name in names:
        component, at, position = name.partition("@")
        if re.fullmatch(r"-?\d+", position):
            position = str(int(position) + (marks["END"] + 1) * position.startswith("-"))
        wanted.add(component + at + str(marks.get(position, position)))
    return frozenset(
        index
        for index, variable in enumerate(variables)
        if variable.name in wanted or variable.name.partition("@")[0] in wanted
    )
