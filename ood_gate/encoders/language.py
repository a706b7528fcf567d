"""A heuristic test for English text, which selects the default encoder."""

import re

from tokenizers import Tokenizer

from ood_gate.utils.samples import Text, join_text

_MAX_SAMPLED_TEXTS = 500
_PREFIX_CHARACTERS = 300
_MAX_NON_ENGLISH_FRACTION = 0.1
_MAX_TOKENS_PER_WORD = 1.5
_WORD = re.compile(r"[^\W\d_]+")
_LAST_LATIN_LETTER = "\u024f"
_FUNCTION_WORD = re.compile(
    r"the|of|and|to|is|that|it|for|with|you|my|this|are|be|have|what|how|not|from|at|by|can|were|which|his|or|i|its"
)


def is_english(texts: list[Text], english_tokenizer: Tokenizer) -> bool:
    """Return whether at least 90% of a systematic sample of `texts` is English. Their order has no effect."""
    prefixes = sorted({join_text(text)[:_PREFIX_CHARACTERS].lower() for text in texts})
    sampled_prefixes = prefixes[:: len(prefixes) // _MAX_SAMPLED_TEXTS + 1]
    word_lists = [words for prefix in sampled_prefixes if (words := _WORD.findall(prefix))]
    non_english_count = sum(_is_non_english(words, english_tokenizer) for words in word_lists)
    return non_english_count <= _MAX_NON_ENGLISH_FRACTION * len(word_lists)


def _is_non_english(words: list[str], english_tokenizer: Tokenizer) -> bool:
    letters = "".join(words)
    if sum(letter > _LAST_LATIN_LETTER for letter in letters) > len(letters) / 3:
        return True
    if len(words) < 3 or sum(bool(_FUNCTION_WORD.fullmatch(word)) for word in words) >= len(words) / 12:
        return False
    # Without function words, decide by fertility: the English vocabulary splits other languages' words into subwords.
    token_count = len(english_tokenizer.encode(" ".join(words), add_special_tokens=False).ids)
    return token_count > _MAX_TOKENS_PER_WORD * len(words)
