"""A question put to a language model, as text and as tokens."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Prompt:
    prompt: str
    counterfactual: str | None = None
    answers: tuple[str, ...] = ()
    foils: tuple[str, ...] = ()
    covariates: dict[str, Any] = field(default_factory=dict)
    marks: dict[str, int] = field(default_factory=dict)
    """Named positions (IO, S2), each as the offset of a character of that token in `prompt`."""
    problem: str | None = None
    """Why the record cannot be used, where that shows before it is tokenized."""


@dataclass(frozen=True, slots=True)
class Task:
    name: str
    prompts: list[Prompt]
    outcome: Literal["answer", "effect"] = "effect"
    """The default for its prompts that have an answer."""


@dataclass(frozen=True, slots=True)
class Encoded:
    """Token ids, BOS included. The answer and the foils are judged after the last of `tokens`."""

    tokens: tuple[int, ...]
    counterfactual: tuple[int, ...] | None
    answers: tuple[int, ...]
    foils: tuple[int, ...]
    positions: dict[str, int] = field(default_factory=dict)
