"""The interface of all backends. A text is never truncated: it is split into windows, and each is encoded."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from ood_gate.encoders.prompts import ROLES, Role
from ood_gate.encoders.windows import Windows
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.numerics.linalg import l2_normalize
from ood_gate.utils.progress import track_progress
from ood_gate.utils.samples import Text, join_text

_CHUNK_CHARACTERS = 50_000  # Bounds the latency of progress and cancellation: about 5 seconds on two Zen 1 cores.
_MIN_PROGRESS_CHARACTERS = 5_000


class TokenizedWindows[Content](NamedTuple):
    """The windows of some texts before they are encoded. `contents` include the prompt, and the counts exclude it.

    `window_counts` has an entry for each text, and the other attributes have one for each window.
    """

    contents: list[Content]
    token_counts: list[int]
    unknown_token_counts: list[int]
    window_counts: list[int]

    @classmethod
    def from_token_ids(
        cls, contents: list[Content], token_ids: list[list[int]], window_counts: list[int], unknown_token_id: int
    ) -> TokenizedWindows[Content]:
        return cls(contents, [*map(len, token_ids)], [ids.count(unknown_token_id) for ids in token_ids], window_counts)


class TextEncoder[Content](ABC):
    """Maps texts of any length to unit vectors. Create one with `encoders.load`.

    `Content` is the backend's representation of a window, which `split_texts` returns and `encode_windows` takes.

    Attributes:
        name: The Hub id or the directory; None for an object or a function.
        revision: The Hub commit of the model's files, if any.
        window_size: The model's maximum sequence length in tokens; None if it receives whole texts.
        precision: "f32", "bf16" or "int8"; on the generic backend, also "f16".
        device: The device of a model that torch runs, if that was loaded by name and a device was selected.
        prompts: The prefix of each window, by role.
        default_prompt: The prefix for a role without a prompt.
    """

    name: str | None = None
    revision: str | None = None
    window_size: int | None
    precision: str = "f32"
    device: str | None = None
    prompts: Mapping[str, str]
    default_prompt: str = ""

    def with_prompts(self, prompts: Mapping[str, str]) -> Self:
        """Return an encoder that shares this one's model and uses `prompts`."""
        role_prompts: dict[str, str] = {role: prompts.get(role, self.default_prompt) for role in ROLES}
        if role_prompts == self.prompts:
            return self
        encoder = copy.copy(self)
        encoder.prompts = role_prompts
        return encoder

    def embed(self, texts: list[Text], role: Role = "query") -> np.ndarray:
        """Return one unit vector for each text, with shape (texts, dimensions). Duplicates are encoded once."""
        indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        return self.encode_texts(list(indices), role).pool_vectors()[[indices[text] for text in texts]]

    def encode_texts(self, texts: list[Text], role: Role = "query") -> Windows:
        """Split `texts` into windows, and encode each with the prompt of `role`."""
        if role not in ROLES:
            raise ParameterError(t"{Parameter('role')} must be 'query' or 'document'; got {role!r}.")
        if not len(texts):
            raise ParameterError(t"{Parameter('texts')} is empty. Pass at least one text.")
        strings = [join_text(text) for text in texts]
        if sum(map(len, strings)) < _MIN_PROGRESS_CHARACTERS:
            return self._encode_chunk(strings, role)
        parts = []
        with track_progress(len(strings), "Encoding") as stage:
            for chunk in _iter_chunks(strings):
                parts.append(self._encode_chunk(chunk, role))
                stage.update(len(chunk))
        return Windows.concatenate(parts)

    def warm_up(self) -> None:
        """Do now the one-time work, such as compiling, that later calls would otherwise wait for."""
        self.embed(["A short text.", "A slightly longer text."])

    def with_weights(self, weights: Mapping[str, np.ndarray]) -> Self:
        """Return an encoder whose transformer has the fine-tuned `weights` in place of those of the same names."""
        raise _build_fine_tuning_error()

    def copy_torch_model(self) -> Any:
        """Return the model as a new `SentenceTransformer`, which the caller may train."""
        raise _build_fine_tuning_error()

    @abstractmethod
    def split_texts(self, texts: list[str], role: Role = "query") -> TokenizedWindows[Content]:
        """Return the windows of `texts`, in order."""

    @abstractmethod
    def encode_windows(self, windows: list[Content]) -> np.ndarray:
        """Return unnormalized vectors, with shape (windows, dimensions)."""

    @abstractmethod
    def find_window_spans(self, text: str, role: Role = "query") -> list[tuple[int, int]]:
        """Return the start and end of each window of `text`, in characters."""

    @abstractmethod
    def is_single_token(self, word: str) -> bool:
        """Return whether `word` is tokenized as one token."""

    def _encode_chunk(self, texts: list[str], role: Role) -> Windows:
        windows = self.split_texts(texts, role)
        token_counts = np.maximum(windows.token_counts, 1)
        return Windows(
            vectors=l2_normalize(self.encode_windows(windows.contents)),
            token_counts=token_counts,
            window_counts=np.array(windows.window_counts),
            unknown_fractions=(windows.unknown_token_counts / token_counts).astype(np.float32),
        )


def compute_token_budget(window_size: int, overhead: int) -> int:
    """Return how many tokens of a text fit in a window beside `overhead` prompt tokens and special tokens."""
    token_budget = window_size - overhead
    if token_budget < window_size // 4:
        raise ParameterError(
            t"A prompt in {Parameter('prompts')} takes {overhead} of the encoder's {window_size} tokens, and must "
            t"leave at least {window_size // 4}. Use a shorter one."
        )
    return token_budget


def _build_fine_tuning_error() -> ParameterError:
    return ParameterError(
        t"{Parameter('fine_tune', True)} needs an {Parameter('encoder')} that is a sentence-transformers model with "
        t"one transformer. Pass the Hub id or the directory of one, or omit either argument."
    )


def _iter_chunks(texts: list[str]) -> Iterator[list[str]]:
    start = character_count = 0
    for end, text in enumerate(texts, 1):
        character_count += len(text) + 1
        if character_count >= _CHUNK_CHARACTERS or end == len(texts):
            yield texts[start:end]
            start, character_count = end, 0
