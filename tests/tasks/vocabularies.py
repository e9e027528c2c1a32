"""Small real tokenizers with chosen vocabularies, so that tests need no download."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors
from transformers import PreTrainedTokenizerFast

BOS = "<s>"


def byte_level(*pieces: str):
    """As GPT-2's: each of `pieces` is a token, and any other text is spelled byte by byte."""
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    words = [spelling.pre_tokenize_str(piece)[0][0] for piece in pieces]
    core = _unigram([*sorted(pre_tokenizers.ByteLevel.alphabet()), *words])
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.post_processor = processors.ByteLevel(trim_offsets=True)
    return PreTrainedTokenizerFast(tokenizer_object=core, bos_token=BOS)


def sentencepiece(*pieces: str):
    """As Llama 2's: it puts a space before a text, and by default a BOS before that."""
    letters = [chr(code) for code in range(33, 127)]
    core = _unigram(["▁", "\n", *letters, *(piece.replace(" ", "▁") for piece in pieces)])
    core.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    core.decoder = decoders.Metaspace(prepend_scheme="first")
    core.post_processor = processors.TemplateProcessing(
        single=f"{BOS} $A", special_tokens=[(BOS, 1)]
    )
    return PreTrainedTokenizerFast(tokenizer_object=core, bos_token=BOS, unk_token="<unk>")


def _unigram(pieces):
    vocabulary = dict.fromkeys(["<unk>", BOS, *pieces], -1.0)
    return Tokenizer(models.Unigram(list(vocabulary.items()), unk_id=0))


def split(ids, tokenizer):
    return [
        piece.replace("Ġ", " ").replace("▁", " ")
        for piece in tokenizer.convert_ids_to_tokens(list(ids))
    ]
