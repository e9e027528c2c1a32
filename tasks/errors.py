"""The errors of this package, and their hints for a misspelled name."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

MISSPELLED = 0.82
"""The likeness from which a field is taken for a misspelling of another."""


class TaskError(ValueError):
    """A task or a file cannot be used. The message names the cause and the place."""


class UnusableError(TaskError):
    """One prompt cannot be used. The rest go on."""


def nearest(name: str, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """The choice that is most like `name`, in any letter case, if one is alike enough."""
    known = {choice.casefold(): choice for choice in choices}
    found = get_close_matches(name.casefold(), known, 1, likeness)
    return known[found[0]] if found else None


def refuse_misnamed(
    place: str, missing: str, fields: Collection[str], synonyms: Iterable[str] = ()
) -> None:
    """Under another name an optional field would be passed over, and another question answered."""
    synonym = next((name for name in synonyms if name in fields), None)
    if near := nearest(missing, fields, MISSPELLED) or synonym:
        raise TaskError(
            f"{place}: there is no {missing!r}. Rename {near!r} to {missing!r}, or to something "
            "unlike it if it means something else"
        )
