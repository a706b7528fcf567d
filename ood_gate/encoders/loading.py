"""Select the backend, precision and device of an encoder, and cache the models that are loaded by name."""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

from ood_gate.encoders.base import TextEncoder
from ood_gate.encoders.devices import is_accelerator, parse_device, resolve_device
from ood_gate.encoders.generic import GenericEncoder, UserEncoder
from ood_gate.encoders.hub import HubOptions, ModelFiles, locate_model
from ood_gate.encoders.language import is_english
from ood_gate.encoders.legacy import requires_generic_backend
from ood_gate.encoders.model_files import get_modification_time, load_tokenizer, normalize_name, wrap_load_errors
from ood_gate.encoders.openvino.bert_model import read_bert_model
from ood_gate.encoders.static import INPUT_EMBEDDINGS_PREFIX, StaticEncoder
from ood_gate.utils.fork_safety import ForkSafeLock, delay_fork
from ood_gate.utils.samples import Text

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
FAST = "minishlab/potion-base-32M"  # `encoder="fast"`
_BERT = "google-bert/bert-base-uncased"
STATIC_BERT = INPUT_EMBEDDINGS_PREFIX + _BERT  # the default of the metrics' "paper" configuration
# Their weights are final and the backends are tested on them, so a cached copy is used without a request.
_DEFAULT_MODELS = (ENGLISH, MULTILINGUAL, FAST, _BERT)

Encoder = str | os.PathLike[str] | UserEncoder
"""The type of every `encoder` parameter."""

_load_lock = ForkSafeLock()


def choose_default_encoder(texts: list[Text]) -> str:
    """Return `ENGLISH` if at least 90% of `texts` are English, and otherwise `MULTILINGUAL`.

    >>> choose_default_encoder(["Where is my card?"]) == ENGLISH
    True
    """
    return ENGLISH if is_english(texts, load_tokenizer(ENGLISH)) else MULTILINGUAL


def load(
    encoder: Encoder,
    *,
    prompts: Mapping[str, str] | None = None,
    precision: str = "float",
    device: object = None,
    revision: str | None = None,
    hub_options: HubOptions | None = None,
    refresh: bool = True,
    legacy: bool = False,
) -> TextEncoder:
    """Return a `TextEncoder` for `encoder`. A model that is given by name is loaded once per process.

    Args:
        encoder: "fast", a Hub id, a directory, a function from a list of texts to their vectors, or an object with
            such a method, named `encode` or `embed_documents`. "static:" before a transformer's name selects the mean
            of its input embeddings.
        prompts: The prefixes for the roles "query" and "document"; by default, the model's own. With `{}`, texts are
            encoded as by `SentenceTransformer.encode` without options.
        precision: "float", or "int8" to allow int8 where it is faster. The result's `precision` is the one in use.
        device: Where a named transformer runs, such as "cpu" or "cuda:1". By default, on a GPU if torch has one.
        revision: A branch, tag or commit of a Hub model.
        hub_options: The token, the cache directory, and whether to stay offline.
        refresh: Whether to resolve a branch or tag on the Hub even if it is cached. The default models never are.
        legacy: Whether to reproduce the embeddings of gates saved by 0.3.0 or earlier: the OpenVINO backend ignores
            `tokenizer_config.json`, and a Router model takes its default route for both roles.

    >>> load(ENGLISH).embed(["Where is my card?"]).shape
    (1, 384)
    """
    has_no_prompts, requested_device = prompts == {}, parse_device(device)
    loaded: TextEncoder
    if isinstance(encoder, str | os.PathLike):
        full_name = resolve_name(encoder)
        name = resolve_name(full_name.removeprefix(INPUT_EMBEDDINGS_PREFIX))
        with delay_fork():
            with wrap_load_errors(name):
                files = locate_model(name, revision, hub_options, refresh and name not in _DEFAULT_MODELS)
            read_static = StaticEncoder.read_static_model if name == full_name else StaticEncoder.read_input_embeddings
            with _load_lock:
                static = None if legacy else _load_named_model(read_static, files, get_modification_time(name))
                loaded = static or _load_transformer(name, files, precision, requested_device, has_no_prompts, legacy)
    else:
        loaded = GenericEncoder(encoder)
    if isinstance(loaded, GenericEncoder) and (legacy or has_no_prompts):
        loaded = loaded.copy_without_routes()
    return loaded if prompts is None else loaded.with_prompts(prompts)


def resolve_name(encoder: str | os.PathLike[str]) -> str:
    """Return the Hub id or the absolute directory that `encoder` denotes. A directory named "fast" is "./fast"."""
    return FAST if encoder == "fast" else normalize_name(encoder)


def _load_transformer(
    name: str, files: ModelFiles, precision: str, requested_device: str | None, has_no_prompts: bool, legacy: bool
) -> TextEncoder:
    """Load `files` on the OpenVINO backend if possible, and otherwise on the generic one."""
    device, modification_time = resolve_device(requested_device), get_modification_time(name)
    with wrap_load_errors(name):
        needs_torch = is_accelerator(device) or (has_no_prompts and requires_generic_backend(name, files))
    if not needs_torch and find_spec("openvino"):
        from ood_gate.encoders.openvino.precision import choose_precision

        options = choose_precision(precision), not legacy and files.name not in _DEFAULT_MODELS
        if encoder := _load_named_model(_read_openvino_model, files, modification_time, *options):
            return encoder
    return _load_named_model(GenericEncoder.from_files, files, modification_time, device)


def _read_openvino_model(files: ModelFiles, precision: str, check_overrides: bool) -> TextEncoder | None:
    if (model := read_bert_model(files, check_overrides)) is None:
        return None
    from ood_gate.encoders.openvino.encoder import OpenVINOEncoder

    return OpenVINOEncoder(model, precision)


@lru_cache(maxsize=8)  # a model has an entry for each backend that was tried
def _load_named_model(
    read_model: Callable[..., Any], files: ModelFiles, modification_time: float, *options: Any
) -> Any:
    """Return `read_model(files, *options)`. `modification_time` is only part of the cache key."""
    with wrap_load_errors(files.name):
        return read_model(files, *options)
