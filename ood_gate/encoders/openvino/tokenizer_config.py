"""Whether `tokenizer.json` alone tokenizes as transformers does, which also applies `tokenizer_config.json`."""

from collections.abc import Mapping
from typing import Any

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

# The classes that keep the normalization and the vocabulary of `tokenizer.json`.
_PASSTHROUGH_CLASSES = {"PreTrainedTokenizer", "TokenizersBackend", "XLMRobertaTokenizer"}


def matches_tokenizer(config: Mapping[str, Any], tokenizer: Tokenizer) -> bool:
    """Return whether applying `config`, the content of `tokenizer_config.json`, leaves `tokenizer` unchanged."""
    added_tokens = {token.content for token in tokenizer.get_added_tokens_decoder().values()}
    if config.get("split_special_tokens") or not _list_added_tokens(config) <= added_tokens:
        return False
    class_name = (config.get("tokenizer_class") or "BertTokenizer").removesuffix("Fast")
    if class_name == "BertTokenizer":
        return _matches_bert_tokenizer(config, tokenizer)
    return class_name in _PASSTHROUGH_CLASSES and config.get("add_prefix_space") is not False


def _list_added_tokens(config: Mapping[str, Any]) -> set[str]:
    """Return the tokens that `config` excludes from splitting. Each is stored as a string or as a dict."""
    tokens = [value for key, value in config.items() if key.endswith("_token") and isinstance(value, str | dict)]
    for key in ("added_tokens_decoder", "additional_special_tokens", "extra_special_tokens"):
        entries = config.get(key) or []
        tokens += entries.values() if isinstance(entries, dict) else entries
    return {token["content"] if isinstance(token, dict) else token for token in tokens}


def _matches_bert_tokenizer(config: Mapping[str, Any], tokenizer: Tokenizer) -> bool:
    """Compare with `BertTokenizer`, which takes the vocabulary from `tokenizer.json` and the rest from `config`."""
    normalizer = tokenizer.normalizer
    return (
        isinstance(tokenizer.model, models.WordPiece)
        and tokenizer.model.continuing_subword_prefix == "##"
        and isinstance(tokenizer.pre_tokenizer, pre_tokenizers.BertPreTokenizer)
        and isinstance(normalizer, normalizers.BertNormalizer)
        and normalizer.clean_text
        and normalizer.lowercase == config.get("do_lower_case", True)
        and normalizer.handle_chinese_chars == config.get("tokenize_chinese_chars", True)
        and normalizer.strip_accents == config.get("strip_accents")
    )
