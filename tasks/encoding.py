"""From a prompt's text to the tokens that are run and judged."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from tasks.errors import TaskError, UnusableError
from tasks.prompt import Encoded, Prompt
from tasks.tokenizer import Tokenizer, ids_after, ids_of, text_of, token_ends

Ids = tuple[int, ...]
MOST_TOKENS_SHOWN = 40
_LONE_TRAILING_SPACE = re.compile(r"(?<! ) \Z")


class Verbatim(str):
    """An answer or a foil that is spelled as it stands: no leading space is ever added to it."""

    __slots__ = ()


def encode(
    prompt: Prompt,
    tokenizer: Tokenizer,
    *,
    bos: bool,
    max_tokens: int | None,
    next_logits: Callable[[Sequence[int]], NDArray[np.floating]],
) -> Encoded:
    """Tokenize `prompt`, or raise `UnusableError` with the reason why it cannot be run.

    `next_logits` gives the model's logits after some tokens. It is called only to learn whether
    an answer that was written with no leading space takes one.
    """
    if prompt.problem:
        raise UnusableError(prompt.problem)
    text = _LONE_TRAILING_SPACE.sub("", prompt.prompt)
    written = ids_of(text, tokenizer)
    body = _without_bos(written, tokenizer)
    if not body:
        raise UnusableError("the prompt is empty")
    start: Ids = ()
    if bos or body != written:
        if tokenizer.bos_token_id is None:
            raise TaskError("this model's tokenizer has no BOS token: use --no-bos")
        start = (tokenizer.bos_token_id,)
    tokens = start + body
    _check_length(tokens, max_tokens)

    other = None
    if prompt.counterfactual is not None:
        other_text = _LONE_TRAILING_SPACE.sub("", prompt.counterfactual)
        other = _without_bos(ids_of(other_text, tokenizer), tokenizer)
        _check_pair(body, other, tokenizer)

    @cache
    def log_probabilities(continuation: Ids) -> NDArray[np.float64]:
        _check_length(tokens + continuation, max_tokens)
        logits = np.asarray(next_logits(tokens + continuation), dtype=np.float64)
        return logits - np.logaddexp.reduce(logits)

    spelled = _spell(prompt, text, tokenizer, log_probabilities)
    shared, answers, foils = _part(
        [spelled[answer] for answer in prompt.answers],
        [spelled[foil] for foil in prompt.foils],
        tokenizer,
    )
    _check_length(tokens + shared, max_tokens)
    positions = _positions(prompt, text, tokenizer, shift=len(tokens) - len(written))
    return Encoded(
        tokens=tokens + shared,
        counterfactual=None if other is None else start + other + shared,
        answers=answers,
        foils=foils,
        positions=positions | {"END": len(tokens + shared) - 1},
    )


def _without_bos(ids: Ids, tokenizer: Tokenizer) -> Ids:
    while ids and ids[0] == tokenizer.bos_token_id:
        ids = ids[1:]
    return ids


def _check_length(tokens: Ids, max_tokens: int | None) -> None:
    if max_tokens is not None and len(tokens) > max_tokens:
        raise UnusableError(
            f"the prompt needs {len(tokens)} tokens, and the model takes at most {max_tokens}"
        )


def _check_pair(actual: Ids, other: Ids, tokenizer: Tokenizer) -> None:
    if actual == other:
        raise UnusableError("the counterfactual has the same tokens as the prompt")
    if len(actual) == len(other):
        return
    first = 0
    if max(len(actual), len(other)) > MOST_TOKENS_SHOWN:
        first = max(0, _shared_length([actual, other]) - 3)

    def split(ids: Ids) -> str:
        last = first + MOST_TOKENS_SHOWN
        pieces = [repr(text_of((token,), tokenizer)) for token in ids[first:last]]
        return " ".join(["..."] * (first > 0) + pieces + ["..."] * (len(ids) > last))

    raise UnusableError(
        f"unequal lengths: the prompt has {len(actual)} tokens ({split(actual)}) "
        f"and the counterfactual has {len(other)} ({split(other)})"
    )


def _shared_length(sequences: list[Ids]) -> int:
    columns = enumerate(zip(*sequences, strict=False))
    return next((i for i, column in columns if len(set(column)) > 1), min(map(len, sequences)))


def _spell(
    prompt: Prompt,
    text: str,
    tokenizer: Tokenizer,
    log_probabilities: Callable[[Ids], NDArray[np.float64]],
) -> dict[str, Ids]:
    """The tokens of each answer and foil after `text`, the prompt less any lone trailing space."""
    words = dict.fromkeys((*prompt.answers, *prompt.foils))
    spelled = {}
    # Words of a kind are spelled alike, or an unlikely foil could lose the space that the answer
    # keeps. Kinds are kept apart, since " Mary" may well be set against ".".
    undecided: dict[tuple[bool, bool], list[str]] = {}
    for word in words:
        gains_space = text != prompt.prompt and not word.startswith(" ")
        spelled[word] = ids_after(text, " " * gains_space + word, tokenizer)
        if not word or not spelled[word]:
            raise UnusableError(f"the answer or foil {word!r} has no tokens")
        settled = isinstance(word, Verbatim) or f" {word}" in words
        if not (settled or word[0].isspace() or prompt.prompt[-1].isspace()):
            undecided.setdefault((word[0].isalpha(), word[0].isdigit()), []).append(word)
    for kind in undecided.values():
        bare = [spelled[word] for word in kind]
        spaced = [ids_after(text, f" {word}", tokenizer) for word in kind]
        if bare != spaced and _likeliest(bare + spaced, log_probabilities) in spaced:
            spelled.update(zip(kind, spaced, strict=True))
    for word, ids in spelled.items():
        # GPT-2's unknown token is also its end of text, which is a fair answer.
        unknown = tokenizer.unk_token_id
        if (
            unknown is not None
            and unknown in ids
            and text_of(ids, tokenizer).strip() != word.strip()
        ):
            raise UnusableError(f"the tokenizer cannot spell {word!r}")
    return spelled


def _likeliest(
    continuations: Iterable[Ids], log_probabilities: Callable[[Ids], NDArray[np.float64]]
) -> Ids:
    """Best first: a further token can only lower a probability, so few are followed to the end."""
    queue = [(0.0, 0, ids) for ids in continuations]
    while True:
        surprisal, read, ids = heapq.heappop(queue)
        if read == len(ids):
            return ids
        heapq.heappush(queue, (surprisal - log_probabilities(ids[:read])[ids[read]], read + 1, ids))


def _part(answers: list[Ids], foils: list[Ids], tokenizer: Tokenizer) -> tuple[Ids, Ids, Ids]:
    """The tokens that all share, then the answers' and the foils' tokens where they part."""
    if not (everything := answers + foils):
        return (), (), ()
    at = min(_shared_length(everything), min(map(len, everything)) - 1)
    if not (answers and foils):
        # With nothing to part from, judge the first token that is more than a space.
        at = next(
            (i for i in range(at) if text_of(everything[0][i : i + 1], tokenizer).strip()), at
        )
    by_answer = {ids[at]: ids for ids in answers}
    by_foil = {ids[at]: ids for ids in foils}
    if same := [ids for ids in answers if ids in foils]:
        raise UnusableError(
            f"no difference between answer and foil: both are {text_of(same[0], tokenizer)!r}"
        )
    for token, answer in by_answer.items():
        if foil := by_foil.get(token):
            why = (
                "one of them ends there"
                if at + 1 in (len(answer), len(foil))
                else "the other answers and foils have parted by then"
            )
            raise UnusableError(
                f"no one token tells the answers from the foils: {text_of(answer, tokenizer)!r} "
                f"and {text_of(foil, tokenizer)!r} both begin with "
                f"{text_of(answer[: at + 1], tokenizer)!r}, and {why}"
            )
    return everything[0][:at], tuple(by_answer), tuple(by_foil)


def _positions(prompt: Prompt, text: str, tokenizer: Tokenizer, shift: int) -> dict[str, int]:
    if not prompt.marks:
        return {}
    for name, offset in prompt.marks.items():
        if not 0 <= offset < len(text):
            raise UnusableError(
                f"the mark {name!r} is at character {offset}, outside the prompt's {len(text)}"
            )
    ends = token_ends(text, tokenizer)
    return {
        name: max(0, min(bisect_right(ends, offset), len(ends) - 1) + shift)
        for name, offset in prompt.marks.items()
    }
