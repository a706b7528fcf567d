"""The generic backend: any sentence-transformers model, on any device, or the user's object or function."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import groupby
from typing import Any, NamedTuple, Protocol, Self, cast

import numpy as np

from ood_gate.encoders.base import TextEncoder, TokenizedWindows, compute_token_budget
from ood_gate.encoders.devices import choose_cuda_dtype, is_accelerator
from ood_gate.encoders.hub import ModelFiles
from ood_gate.encoders.model_files import require_complete_model
from ood_gate.encoders.prompts import ROLES, Role, resolve_prompts
from ood_gate.encoders.windows import split_character_spans, split_token_ranges
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.fork_safety import ForkSafeLock
from ood_gate.utils.imports import import_optional
from ood_gate.utils.progress import is_stderr_interactive
from ood_gate.utils.validation import as_samples

_RETOKENIZATION_MARGIN = 4  # Tokens. A window that starts or ends inside a word can gain a few when tokenized again.
_USER_BATCH_SIZE = 64  # Small enough for a service that limits the size of a request.
_CPU_BATCH_SIZE = 16
_ACCELERATOR_BATCH_TOKENS = 32_768
_TORCH_PRECISIONS = {"torch.bfloat16": "bf16", "torch.float16": "f16"}

# A transformers tokenizer mutates its settings on each call, so it is not thread-safe.
_tokenizer_lock = ForkSafeLock()


class SupportsEncode(Protocol):
    def encode(self, texts: list[str], /) -> object: ...


class SupportsEmbedDocuments(Protocol):
    def embed_documents(self, texts: list[str], /) -> object: ...


UserEncoder = SupportsEncode | SupportsEmbedDocuments | Callable[[list[str]], object]


class PromptedText(NamedTuple):
    prompt: str
    text: str
    role: Role


class GenericEncoder(TextEncoder[PromptedText]):
    """Passes texts to `model`: window by window if it has a tokenizer that reports offsets, and otherwise whole."""

    def __init__(self, model: UserEncoder) -> None:
        self._model = cast(Any, model)  # Its optional attributes are detected at run time.
        self._encode = _get_encode_function(model)
        self._tokenizer: Any = getattr(model, "tokenizer", None)
        self.window_size = _get_window_size(model)
        self.precision = _TORCH_PRECISIONS.get(str(getattr(model, "dtype", "")), "f32")

        self._is_sentence_transformer = all(hasattr(model, name) for name in ("prompts", "default_prompt_name"))
        if self._is_sentence_transformer:
            self.default_prompt = self._model.prompts.get(self._model.default_prompt_name) or ""
        self._set_model_prompts(getattr(self._tokenizer, "name_or_path", None))
        self._routes = _find_routes(model) if self._is_sentence_transformer else {}

    @classmethod
    def from_files(cls, files: ModelFiles, device: str | None) -> GenericEncoder:
        """Load `files` with sentence-transformers."""
        model = load_torch_model(files, device)
        if device and device.startswith("cuda") and getattr(model, "transformers_model", None) is not None:
            model.to(choose_cuda_dtype(device, model.transformers_model.config.model_type))
        encoder = cls(model)
        tokenizer = encoder._tokenizer
        # Without a vocabulary file, transformers 5 creates a tokenizer that maps every word to the unknown token.
        if hasattr(tokenizer, "all_special_ids") and len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
            raise FileNotFoundError("its tokenizer has no vocabulary")
        encoder.name = files.name
        encoder.revision = files.commit
        encoder.device = device
        encoder._set_model_prompts(files.name)
        return encoder

    def copy_without_routes(self) -> Self:
        """Return an encoder that shares the model, and takes a Router's default route for both roles."""
        if not self._routes:
            return self
        encoder = copy.copy(self)
        encoder._routes = {}
        return encoder

    def with_weights(self, weights: Mapping[str, np.ndarray]) -> Self:
        import torch

        encoder = copy.copy(self)
        encoder._model = self.copy_torch_model()
        encoder._encode = encoder._model.encode
        tensors = {name: torch.tensor(array) for name, array in weights.items()}
        encoder._model.transformers_model.load_state_dict(tensors, strict=False)
        return encoder

    def copy_torch_model(self) -> Any:
        if getattr(self._model, "transformers_model", None) is None or self._routes:
            return super().copy_torch_model()
        with _tokenizer_lock:
            return copy.deepcopy(self._model)

    def split_texts(self, texts: list[str], role: Role = "query") -> TokenizedWindows[PromptedText]:
        prompt = self.prompts[role]
        tokenizer, window_size = self._get_tokenization(role)
        if not window_size:
            ones = [1] * len(texts)
            return TokenizedWindows([PromptedText(prompt, text, role) for text in texts], ones, [0] * len(texts), ones)
        token_budget = self._get_token_budget(role, window_size)
        tokenized = self._tokenize_texts(texts, role)
        contents, window_ids, window_counts = [], [], []
        for text, token_ids, offsets in zip(texts, tokenized["input_ids"], tokenized["offset_mapping"], strict=True):
            max_tokens = _get_max_window_tokens(len(token_ids), token_budget)
            spans = split_character_spans(text, offsets, max_tokens)
            contents += [PromptedText(prompt, text[start:end], role) for start, end in spans]
            window_ids += [token_ids[start:end] for start, end in split_token_ranges(len(token_ids), max_tokens)]
            window_counts.append(len(spans))
        unknown_token_id = getattr(tokenizer, "unk_token_id", -1)
        return TokenizedWindows.from_token_ids(contents, window_ids, window_counts, unknown_token_id)

    def find_window_spans(self, text: str, role: Role = "query") -> list[tuple[int, int]]:
        _, window_size = self._get_tokenization(role)
        if not window_size:
            return [(0, len(text))]
        (offsets,) = self._tokenize_texts([text], role)["offset_mapping"]
        max_tokens = _get_max_window_tokens(len(offsets), self._get_token_budget(role, window_size))
        return split_character_spans(text, offsets, max_tokens)

    def is_single_token(self, word: str) -> bool:
        _, window_size = self._get_tokenization("query")
        return not window_size or len(self._tokenize_texts([word], "query")["input_ids"][0]) == 1

    def encode_windows(self, windows: list[PromptedText]) -> np.ndarray:
        parts = []
        for (prompt, role), group in groupby(windows, lambda window: (window.prompt, window.role)):
            texts = [window.text for window in group]
            # sentence-transformers batches by length itself.
            batch_size = len(texts) if self._is_sentence_transformer else _USER_BATCH_SIZE
            parts += [self._encode_batch(prompt, texts[batch], role) for batch in iter_slices(len(texts), batch_size)]
        return np.concatenate(parts)

    def _encode_batch(self, prompt: str, texts: list[str], role: Role) -> np.ndarray:
        options: dict[str, object] = {}
        if self.name is not None:  # a user's own object keeps its defaults
            options = {"batch_size": self._choose_batch_size(prompt, texts), "show_progress_bar": False}
        if not self._is_sentence_transformer:
            texts = [prompt + text for text in texts]
        elif prompt != self.default_prompt:
            options = options | {"prompt": prompt}
        if role in self._routes:
            options = options | {"task": role}
        # A function or a client runs without the lock: it may make a slow request, or call this library itself.
        with _tokenizer_lock if hasattr(self._model, "encode") else nullcontext():
            output = self._encode(texts, **options)
        vectors = as_samples(output, "the encoder's output")
        if not isinstance(vectors, np.ndarray) or len(vectors) != len(texts):
            kind = "rows" if isinstance(vectors, np.ndarray) else "texts"
            raise ParameterError(
                t"{Parameter('encoder')} returned {len(vectors)} {kind} for {len(texts)} texts. "
                t"It must take a list of texts and return one vector for each."
            )
        return vectors.astype(np.float32)

    def _choose_batch_size(self, prompt: str, texts: list[str]) -> int:
        """Bound the tokens of a batch on an accelerator. A window has at most one token for each byte."""
        if not is_accelerator(self.device):
            return _CPU_BATCH_SIZE
        byte_count = max(len(f"{prompt} {text} ".encode()) for text in texts)
        return max(1, _ACCELERATOR_BATCH_TOKENS // min(byte_count, self.window_size or byte_count))

    def _set_model_prompts(self, model_name: str | None) -> None:
        if self._is_sentence_transformer:
            self.prompts = resolve_prompts(model_name, self._model.prompts, self.default_prompt)
        else:  # The user's code may add its own prefix.
            self.prompts = dict.fromkeys(ROLES, "")

    def _get_tokenization(self, role: Role) -> tuple[Any, int | None]:
        """Return the tokenizer and the window size for `role`. Each route of a Router model has its own."""
        if role not in self._routes:
            return self._tokenizer, self.window_size
        return getattr(self._routes[role], "tokenizer", None), _get_window_size(self._routes[role])

    def _get_token_budget(self, role: Role, window_size: int) -> int:
        tokenizer, _ = self._get_tokenization(role)
        with _tokenizer_lock:
            overhead = len(tokenizer(self.prompts[role], verbose=False)["input_ids"])
        return compute_token_budget(window_size, overhead)

    def _tokenize_texts(self, texts: list[str], role: Role) -> dict[str, list[Any]]:
        tokenizer, _ = self._get_tokenization(role)
        with _tokenizer_lock:
            return tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)


def load_torch_model(files: ModelFiles, device: str | None) -> Any:
    """Return a new `SentenceTransformer` for `files`."""
    require_complete_model(files)
    sentence_transformers = import_optional("sentence_transformers", "torch")
    # Pass the Hub id, never the cache directory: sentence-transformers runs the code that a local model names.
    with _hide_transformers_progress():
        return sentence_transformers.SentenceTransformer(
            files.name, device=device, revision=files.commit, cache_folder=files.cache_dir, local_files_only=True
        )


def _get_max_window_tokens(token_count: int, token_budget: int) -> int:
    """Return `token_budget`, less a margin if a text of `token_count` tokens must be split."""
    return token_budget if token_count <= token_budget else token_budget - _RETOKENIZATION_MARGIN


def _get_window_size(module: object) -> int | None:
    """Return the max token count of `module`, or None if its tokenizer has no offsets at which to split a text."""
    has_offsets = getattr(getattr(module, "tokenizer", None), "is_fast", False)
    return getattr(module, "max_seq_length", None) if has_offsets else None


def _find_routes(model: Any) -> dict[Role, Any]:
    """Return the module that tokenizes for each role that a Router in `model` has a route for."""
    routes: dict[Role, Any] = {}
    for index, module in enumerate(model.children() if hasattr(model, "children") else []):
        sub_modules = getattr(module, "sub_modules", {})
        mapped_routes = {task: route for (task, _), route in getattr(module, "route_mappings", {}).items()}
        for role in ROLES:
            route = mapped_routes.get(role, role)
            if route in sub_modules:
                routes.setdefault(role, sub_modules[route][0] if index == 0 else model)
    return routes


def _get_encode_function(model: UserEncoder) -> Callable[..., object]:
    if not isinstance(model, type):
        for function in (getattr(model, "encode", None), getattr(model, "embed_documents", None), model):
            if callable(function):
                return function
    raise ParameterTypeError(
        t"{Parameter('encoder')} is {model!r}. Pass a Hub id, a directory, a function from a list of texts to their "
        t"vectors, or an object with an `embed_documents` or `encode` method."
    )


@contextmanager
def _hide_transformers_progress() -> Iterator[None]:
    """Disable the progress bar of transformers 5 unless stderr is interactive. It would otherwise write to logs."""
    from transformers.utils import logging

    should_hide = logging.is_progress_bar_enabled() and not is_stderr_interactive()
    if should_hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        if should_hide:
            logging.enable_progress_bar()
