"""The base class of the backends that tokenize texts themselves."""

from collections.abc import Mapping
from itertools import chain
from typing import Any, ClassVar

from tokenizers import Tokenizer, normalizers, pre_tokenizers

from ood_gate.encoders.base import TextEncoder, TokenizedWindows, compute_token_budget
from ood_gate.encoders.hub import ModelFiles
from ood_gate.encoders.prompts import Role, resolve_prompts
from ood_gate.encoders.windows import split_character_spans, split_token_ranges
from ood_gate.utils.fork_safety import delay_fork
from ood_gate.utils.word_cache import WordCache


class TokenIdEncoder(TextEncoder[list[int]]):
    """An encoder whose window is a list of token ids, without the special tokens.

    Attributes:
        special_token_count: The number of tokens that the backend adds to each window.
    """

    special_token_count: ClassVar[int] = 0
    window_size: int

    def __init__(self, files: ModelFiles, tokenizer: Tokenizer, window_size: int, settings: Mapping[str, Any]) -> None:
        self.name = files.name
        self.revision = files.commit
        self.window_size = window_size
        named_prompts = settings.get("prompts") or {}
        self.default_prompt = named_prompts.get(settings.get("default_prompt_name")) or ""
        self.prompts = resolve_prompts(self.name, named_prompts, self.default_prompt)
        self._tokenizer = tokenizer
        self._token_cache = WordCache(lambda word: tokenizer.encode(word, add_special_tokens=False).ids)
        self._splits_at_spaces = _splits_at_spaces(tokenizer)
        # A SentencePiece model has no `unk_token` attribute. Its unknown token is always "<unk>".
        unknown_token_id = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")
        self._unknown_token_id = -1 if unknown_token_id is None else unknown_token_id

    def split_texts(self, texts: list[str], role: Role = "query") -> TokenizedWindows[list[int]]:
        prompt_ids, max_tokens = self._tokenize_prompt(role)
        windows = self._tokenize_texts(texts)
        window_counts = [1] * len(texts)
        if max(map(len, windows)) > max_tokens:
            ranges = [split_token_ranges(len(token_ids), max_tokens) for token_ids in windows]
            windows = [ids[start:end] for ids, pairs in zip(windows, ranges, strict=True) for start, end in pairs]
            window_counts = [*map(len, ranges)]
        contents = [prompt_ids + window for window in windows] if prompt_ids else windows
        return TokenizedWindows.from_token_ids(contents, windows, window_counts, self._unknown_token_id)

    def find_window_spans(self, text: str, role: Role = "query") -> list[tuple[int, int]]:
        _, max_tokens = self._tokenize_prompt(role)
        return split_character_spans(text, self._tokenizer.encode(text, add_special_tokens=False).offsets, max_tokens)

    def is_single_token(self, word: str) -> bool:
        return len(self._token_cache[word]) == 1

    def _tokenize_texts(self, texts: list[str]) -> list[list[int]]:
        if self._splits_at_spaces:  # a cached word needs no call of the tokenizer
            get_token_ids = self._token_cache.__getitem__
            return [[*chain.from_iterable(map(get_token_ids, text.split(" ")))] for text in texts]
        with delay_fork():
            return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def _tokenize_prompt(self, role: Role) -> tuple[list[int], int]:
        """Return the prompt's token ids, and the number of a text's tokens that fit in a window beside them."""
        # If the tokenizer keeps spaces, a prompt's trailing space belongs to the text's first token.
        prompt = self.prompts[role].rstrip()
        prompt_ids = self._tokenizer.encode(prompt, add_special_tokens=False).ids if prompt else []
        return prompt_ids, compute_token_budget(self.window_size, len(prompt_ids) + self.special_token_count)


def _splits_at_spaces(tokenizer: Tokenizer) -> bool:
    """Return whether the tokens of a text are certainly those of its space-separated parts."""
    return (
        isinstance(tokenizer.normalizer, normalizers.BertNormalizer)
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and not any(" " in token.content for token in tokenizer.get_added_tokens_decoder().values())
    )
