"""What this package needs of a tokenizer. A Hugging Face fast tokenizer has all of it."""

from collections.abc import Mapping
from typing import Any, Protocol


class Tokenizer(Protocol):
    bos_token_id: int | None
    unk_token_id: int | None

    def __call__(
        self, text: str, *, add_special_tokens: bool, return_offsets_mapping: bool, verbose: bool
    ) -> Mapping[str, Any]: ...

    def decode(self, token_ids: list[int], *, clean_up_tokenization_spaces: bool) -> str: ...

    def __len__(self) -> int: ...


def ids_of(text: str, tokenizer: Tokenizer) -> tuple[int, ...]:
    """The tokens of `text`, with nothing added and nothing cut."""
    found = tokenizer(text, add_special_tokens=False, return_offsets_mapping=False, verbose=False)
    return tuple(found["input_ids"])


def token_ends(text: str, tokenizer: Tokenizer) -> list[int]:
    """For each token of `text`, the offset just past its last character."""
    found = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return [end for _, end in found["offset_mapping"]]


def text_of(ids: tuple[int, ...], tokenizer: Tokenizer, *, opening: bool = False) -> str:
    """The text that `ids` spell in the middle of a text, or at its `opening`."""
    # SentencePiece drops the space of a text's first token, so decode after another token.
    before = [] if opening else list(ids_of("a", tokenizer))
    skipped = len(tokenizer.decode(before, clean_up_tokenization_spaces=False))
    return tokenizer.decode([*before, *ids], clean_up_tokenization_spaces=False)[skipped:]


def ids_after(context: str, text: str, tokenizer: Tokenizer) -> tuple[int, ...]:
    """The tokens that spell `text` once the model has read the tokens of `context`."""
    # The two can merge (" 17" and "00" are " 1700"). Encoded alone, the text would gain a space
    # under SentencePiece, so it is tried at the start of a line first.
    for before in (context, "\n"):
        head, whole = ids_of(before, tokenizer), ids_of(before + text, tokenizer)
        if whole[: len(head)] == head:
            return whole[len(head) :]
    return ids_of(text, tokenizer)
