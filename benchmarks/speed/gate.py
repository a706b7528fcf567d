"""Time from text to verdict, against `SentenceTransformer.encode`, which only embeds."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
import transformers
from sentence_transformers import SentenceTransformer

from benchmarks.speed.timing import Fixtures, Timing, time_call, time_interleaved, wrap_in_batches
from benchmarks.study.training import get_compute_dtype
from ood_gate import OODGate, encoders
from ood_gate.encoders.model_files import load_tokenizer

_SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_CHAT_DATASET = "dialogues/buses"
_ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
_MAX_WINDOW_TOKENS = 254


def time_batch(fixtures: Fixtures) -> Iterator[Timing]:
    encode = fixtures.peer_encoder.encode
    seconds, fast_seconds, peer_seconds = time_interleaved(
        fixtures.queries, fixtures.gate.check, fixtures.fast_gate.check, encode
    )
    yield Timing("`check`, 1,650 short texts", seconds, peer_seconds)
    yield Timing('`check`, 1,650 short texts, `encoder="fast"`', fast_seconds, peer_seconds)

    texts = fixtures.load_texts("ood/hwu64", "train")[:3333]
    durations = time_interleaved(
        texts, lambda texts: fixtures.gate.check(_add_repeats(texts)), lambda texts: encode(_add_repeats(texts))
    )
    yield Timing("`check`, a Zipf log of 2,000 rows, half of them repeats", *durations)
    durations = time_interleaved(fixtures.load_texts("ood/snips", "train")[:2000], fixtures.gate.classify, encode)
    yield Timing("`classify`, 600 texts", *durations)


def _add_repeats(texts: list[str]) -> list[str]:
    """Return `texts` and as many repeats, shuffled. A text's chance of being a repeat is inverse to its rank."""
    rng, weights = np.random.default_rng(0), 1 / np.arange(1, len(texts) + 1)
    indices = np.concatenate([np.arange(len(texts)), rng.choice(len(texts), len(texts), p=weights / weights.sum())])
    return [texts[index] for index in rng.permutation(indices)]


def time_chats(fixtures: Fixtures) -> Iterator[Timing]:
    """The peer encodes only the last user turn, while the gate also reads the assistant's turn before it."""
    gate = OODGate().fit(fixtures.load_texts(_CHAT_DATASET, "train"))
    chats = [
        chat[: index + 1]
        for chat in fixtures.load_chats(_CHAT_DATASET, "test")
        for index, message in enumerate(chat)
        if message["role"] == "user"
    ]
    durations = time_interleaved(
        chats[:667], gate.check, lambda chats: fixtures.peer_encoder.encode([chat[-1]["content"] for chat in chats])
    )
    yield Timing("`check`, 200 chats", *durations)


def time_long_texts(fixtures: Fixtures) -> Iterator[Timing]:
    """Time reviews that are truncated to one window, so that the gate and the peer encode the same tokens."""
    reviews, labels = fixtures.load_labelled_texts("study/imdb", "test")
    tokenizer = load_tokenizer(encoders.ENGLISH)

    def truncate_text(text: str) -> str:
        _, end = tokenizer.encode(text, add_special_tokens=False).offsets[:_MAX_WINDOW_TOKENS][-1]
        return text[:end]

    texts = [truncate_text(review) for review in reviews[:800]]
    gate = OODGate().fit(texts[400:], labels[400:800])
    durations = time_interleaved(texts[:400], gate.check, fixtures.peer_encoder.encode)
    yield Timing("`check`, 120 long texts, equal tokens", *durations)


def time_small_calls(fixtures: Fixtures) -> Iterator[Timing]:
    texts = fixtures.load_texts("ood/clinc150", "validation")
    functions: list[Callable[[Any], object]] = [fixtures.gate.check, fixtures.peer_encoder.encode]

    # Each round has 320 texts, which is ten calls.
    durations = time_interleaved(texts[:1067], *(wrap_in_batches(function, 32) for function in functions))
    yield Timing("`check`, 32 texts a call", *(seconds / 10 for seconds in durations))

    # Each function gets runs of 100 texts in turn. The first run is a warm-up.
    timed = [*functions, fixtures.fast_gate.check]
    runs = [
        [[time_call(function, text) for text in texts[start : start + 100]] for function in timed]
        for start in range(1100, 2200, 100)
    ]
    for percentile in (50, 99):
        seconds, peer_seconds, fast_seconds = np.percentile(runs[1:], percentile, axis=(0, 2))
        yield Timing(f"`check`, one text, p{percentile}", seconds, peer_seconds)
        yield Timing(f'`check`, one text, p{percentile}, `encoder="fast"`', fast_seconds, peer_seconds)

    with ThreadPoolExecutor(16) as executor:
        durations = time_interleaved(
            texts[2200:],
            lambda texts: list(executor.map(fixtures.gate.check, texts)),
            lambda texts: list(executor.map(fixtures.peer_encoder.encode, texts)),
        )
    yield Timing("`check`, 240 texts from 16 threads, one a call", *durations)


def time_multilingual(fixtures: Fixtures) -> Iterator[Timing]:
    train, labels = fixtures.load_labelled_texts("ood/sib200_multilingual", "train")
    gate = OODGate().fit(train[:600], labels[:600])
    texts = fixtures.load_texts("ood/sib200_multilingual", "test")[:700]
    durations = time_interleaved(texts, gate.check, SentenceTransformer(encoders.MULTILINGUAL).encode)
    yield Timing("`check`, 210 sentences in nine languages", *durations)


def time_other_runtimes(fixtures: Fixtures) -> Iterator[Timing]:
    import fastembed
    from fastembed.common.model_description import ModelSource, PoolingType

    fastembed.TextEmbedding.add_custom_model(_ONNX_MODEL, PoolingType.MEAN, True, ModelSource(hf=_ONNX_MODEL), 384)
    onnx_model = fastembed.TextEmbedding(_ONNX_MODEL)
    peers: dict[str, Callable[[Any], Any]] = {"fastembed": lambda texts: list(onnx_model.embed(texts))}
    if get_compute_dtype() == torch.bfloat16:  # emulated bf16 is slower than f32
        peers["sentence-transformers in bf16"] = SentenceTransformer(encoders.ENGLISH).to(torch.bfloat16).encode
    seconds, *peer_durations = time_interleaved(fixtures.queries, fixtures.gate.check, *peers.values())
    for name, peer_seconds in zip(peers, peer_durations, strict=True):
        yield Timing(f"`check`, 1,650 short texts, against {name}", seconds, peer_seconds)


def time_pipeline(fixtures: Fixtures) -> Iterator[Timing]:
    pipeline = transformers.pipeline("text-classification", _SENTIMENT_MODEL)
    gate = OODGate(pipeline).fit(*fixtures.load_labelled_texts("study/sst2", "train"))
    validation, labels = fixtures.load_labelled_texts("study/sst2", "validation")
    gate.fit_trust(validation[:200], labels[:200])
    texts = fixtures.load_texts("study/sst2", "test")

    durations = time_interleaved(texts[:200], gate, pipeline)
    yield Timing("DistilBERT with `p_correct`, 60 texts in a list, against the bare pipeline", *durations)
    durations = time_interleaved(texts[200:400], wrap_in_batches(gate, 1), wrap_in_batches(pipeline, 1))
    name = "DistilBERT with `p_correct`, one text a call, against the bare pipeline"
    yield Timing(name, *(seconds / 60 for seconds in durations))
