"""The encoder settings that a gate saves, with a probe embedding that verifies the encoder after loading."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from ood_gate.encoders import loading
from ood_gate.encoders.base import TextEncoder
from ood_gate.encoders.devices import is_accelerator, resolve_device
from ood_gate.encoders.hub import HubOptions
from ood_gate.encoders.loading import Encoder
from ood_gate.encoders.prompts import validate_prompts
from ood_gate.exceptions import Parameter, ParameterError, StructuredMessage
from ood_gate.utils.fork_safety import delay_fork

_PROBE_TEXT = "A probe that tells one encoder from another."
# By precision. For the same model, the cosine to the f32 vector is 0.9999 in bf16 and 0.999 in int8.
_MIN_PROBE_COSINES = {"float": 0.995, "int8": 0.99}


class EncoderNotFoundError(StructuredMessage, FileNotFoundError):
    """The encoder directory that a saved gate refers to does not exist."""


@dataclass
class EncoderConfig:
    """Everything that determines a gate's embeddings. A named model is held by name, so a pickle stays small.

    Attributes:
        source: The Hub id, the directory, or the user's object or function.
        revision: The Hub commit, if known.
        window_size: The model's maximum sequence length in tokens.
        prompts: The prompt of each role. Empty for gates that were saved without prompts.
        precision: "float", or "int8", which falls back to float where the OpenVINO backend does not use int8.
        probe_text: A fixed text.
        probe_vector: The embedding of `probe_text` when the gate was fitted.
        legacy: Whether the gate was fitted by 0.3.0 or earlier. See `encoders.load`.
        tuned_weights: The weights that fine-tuning changed, by name.
        device: The requested device, or None to select one in each process. It is not saved.

    >>> config = EncoderConfig.create(loading.ENGLISH)
    >>> EncoderConfig.from_json(config.to_json()).load().embed(["Where is my card?"]).shape
    (1, 384)
    """

    source: Encoder
    revision: str | None
    window_size: int | None
    prompts: dict[str, str]
    precision: str
    probe_text: str
    probe_vector: list[float] = field(repr=False)
    legacy: bool = False
    tuned_weights: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False, compare=False)
    hub_options: HubOptions = field(default_factory=HubOptions, compare=False)
    device: str | None = field(default=None, compare=False)
    _encoder: TextEncoder | None = field(default=None, repr=False, compare=False)

    @classmethod
    def create(
        cls, encoder: Encoder, prompts: Mapping[str, str] | None = None, device: str | None = None
    ) -> EncoderConfig:
        """Configure `encoder` for a new gate, in int8 where that is faster. `prompts` overrides the model's by role."""
        prompt_overrides = {} if prompts is None else validate_prompts(prompts)
        loaded = loading.load(encoder, precision="int8", device=device)
        loaded = loaded.with_prompts({**loaded.prompts, **prompt_overrides})
        return cls(
            source=loaded.name or encoder,
            revision=loaded.revision,
            window_size=loaded.window_size,
            prompts=dict(loaded.prompts),
            precision="int8" if loaded.precision == "int8" else "float",
            probe_text=_PROBE_TEXT,
            probe_vector=_embed_probe(loaded),
            device=device,
            _encoder=loaded,
        )

    @classmethod
    def from_json(
        cls,
        saved: Mapping[str, Any],
        override: Encoder | None = None,
        tuned_weights: Mapping[str, np.ndarray] | None = None,
        device: str | None = None,
        **hub_options: Any,
    ) -> EncoderConfig:
        """Restore a configuration, and load and verify its encoder.

        Args:
            saved: The result of `to_json`.
            override: The same encoder from another source. Required for an object or a function.
            tuned_weights: The attribute of that name, which is too large for JSON.
            device: The attribute of that name.
            hub_options: `token`, `local_files_only` and `cache_dir`, for a model on the Hub.
        """
        name = saved["name"]
        if override is None and name is None:
            raise ParameterError(
                t"This gate was fitted with an encoder object. Pass the same one as {Parameter('encoder')}."
            )
        if override is None and _is_absolute_path(name) and not os.path.isdir(name):
            raise EncoderNotFoundError(
                t"This gate was fitted with the encoder in the directory {name!r}, which does not exist. "
                t"If the encoder has moved, pass its new directory as {Parameter('encoder')}."
            )
        source = name if override is None else override
        if isinstance(source, str | os.PathLike):
            source = loading.resolve_name(source)
        config = cls(
            source=source,
            revision=saved["revision"] if source == name else None,
            window_size=saved["window"],
            prompts=validate_prompts(saved["prompts"]),
            precision=saved["precision"],
            probe_text=saved["probe"],
            probe_vector=saved["probe_vector"],
            legacy=saved.get("legacy", True),
            tuned_weights=tuned_weights or {},
            hub_options=HubOptions(**hub_options),
            device=device,
        )
        config.load()
        return config

    @property
    def name(self) -> str | None:
        """The Hub id or the directory; None for an object or a function."""
        return self.source if isinstance(self.source, str) else None

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "revision": self.revision,
            "window": self.window_size,
            "prompts": dict(self.prompts),
            "precision": self.precision,
            "probe": self.probe_text,
            "probe_vector": list(self.probe_vector),
            "legacy": self.legacy,
        }

    def fine_tune(self, texts: list[str], embeddings: np.ndarray, targets: np.ndarray, seed: int) -> EncoderConfig:
        """Return the configuration of a fine-tuned copy of the encoder. See `fine_tune_model` for the arguments."""
        pretrained = self.load()
        with delay_fork():
            model = pretrained.copy_torch_model()
            from ood_gate.encoders.fine_tuning import fine_tune_model

        weights = fine_tune_model(
            model, [pretrained.prompts["query"] + text for text in texts], embeddings, targets, seed
        )
        encoder = pretrained.with_weights(weights)
        return replace(self, tuned_weights=weights, probe_vector=_embed_probe(encoder), _encoder=encoder)

    def load(self) -> TextEncoder:
        """Return the encoder. It is loaded and verified on the first call, and again after a fork that lost CUDA."""
        loaded_device = self._encoder.device if self._encoder else None
        if self._encoder is None or (is_accelerator(loaded_device) and resolve_device(self.device) != loaded_device):
            try:
                encoder = self._load_revision(self.revision)
            except OSError:
                if self.revision is None:
                    raise
                # Most commits change only the model card, and a mirror or a cache may hold only the latest commit.
                encoder = self._load_revision(None)
            if self.tuned_weights and encoder.window_size == self.window_size:
                encoder = encoder.with_weights(self.tuned_weights)
            self._verify_encoder(encoder)
            self._encoder = encoder
        return self._encoder

    def _load_revision(self, revision: str | None) -> TextEncoder:
        return loading.load(
            self.source,
            prompts=self.prompts,
            precision=self.precision,
            device=self.device,
            revision=revision,
            hub_options=self.hub_options,
            refresh=False,
            legacy=self.legacy,
        )

    def _verify_encoder(self, encoder: TextEncoder) -> None:
        actual = encoder.embed([self.probe_text])[0]
        expected = np.array(self.probe_vector)
        has_same_sizes = encoder.window_size == self.window_size and len(actual) == len(expected)
        if not has_same_sizes or actual @ expected < _MIN_PROBE_COSINES[self.precision]:
            raise ParameterError(
                t"This encoder ({encoder.name or 'an object'}) differs from the one that the gate was fitted with. "
                t"Pass that one as {Parameter('encoder')}, or fit the gate again."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Exclude the loaded model and the Hub token from a pickle."""
        return vars(self) | {"_encoder": None, "hub_options": replace(self.hub_options, token=None)}


def _embed_probe(encoder: TextEncoder) -> list[float]:
    return [round(value, 5) for value in encoder.embed([_PROBE_TEXT])[0].tolist()]


def _is_absolute_path(name: str) -> bool:
    """Accept both POSIX and Windows paths, since the gate may have been saved on another operating system."""
    return bool(PureWindowsPath(name).anchor)
