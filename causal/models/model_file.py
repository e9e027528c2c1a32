"""The layout of a structural model, as JSON, TOML or a Python dictionary."""

import json
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator

from causal.errors import InputError, unknown
from causal.models.expression import LARGEST

MOST_COPIES = 1_000_000
BINARY = (0, 1)


def as_value(given: Any) -> int | str:
    """A string, or a whole number of any type as an `int`."""
    if isinstance(given, str):
        return given
    if not hasattr(given, "__index__") and not (isinstance(given, float) and given.is_integer()):
        raise ValueError(f"a value is an integer or a string, not {given!r}")
    if abs(given) > LARGEST:
        raise ValueError("the number is too large: the limit is 2**60")
    return int(given)


Value = Annotated[int | str, PlainValidator(as_value)]
Values = Annotated[tuple[Value, ...], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        section = given if isinstance(given, dict) else cls.expand(given)
        for key in section:
            if key not in cls.model_fields:
                raise unknown("key", str(key), cls.model_fields)
        return section

    @classmethod
    def expand(cls, short: Any) -> dict[str, Any]:
        """The section that a bare value stands for."""
        raise ValueError("expected an object with the keys inputs, equations and outcome")


class InputSection(Section):
    domain: Values
    actual: Value | None = None
    prior: tuple[float, ...] | None = None
    copies: Annotated[int, Field(ge=1, le=MOST_COPIES)] | None = None
    description: str | None = None

    @classmethod
    def expand(cls, short: Any) -> dict[str, Any]:
        return {"domain": BINARY, "actual": short}


class EquationSection(Section):
    domain: Values
    expr: str
    description: str | None = None

    @classmethod
    def expand(cls, short: Any) -> dict[str, Any]:
        return {"domain": BINARY, "expr": short}


class ModelFile(Section):
    name: str = "model"
    description: str | None = None
    story: str | None = None
    inputs: Annotated[dict[str, InputSection], Field(min_length=1)]
    equations: dict[str, EquationSection] = {}
    facts: dict[str, Value] = {}
    outcome: str | None = None


def validate(given: Any) -> ModelFile:
    try:
        return ModelFile.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Tuple", "List")
        problem = problem.replace("valid tuple", "list").replace("Field required", "it is missing")
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {problem}" if place else problem) from None


def read(path: Path) -> Any:
    """TOML if the name ends in .toml, and JSON otherwise."""
    try:
        if path.suffix.lower() == ".toml":
            return tomllib.loads(path.read_text(encoding="utf-8-sig"))
        return json.loads(path.read_bytes(), object_pairs_hook=_without_duplicates)
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text") from None
    except RecursionError:
        raise InputError("the file is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error}") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}") from None
    except ValueError as error:
        raise InputError(str(error)) from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    section = dict(pairs)
    if len(section) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"duplicate key {key!r}")
    return section
