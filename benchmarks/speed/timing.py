"""Timers and fixtures for the speed jobs. A job times oodsim and a peer on texts that neither has processed before."""

import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sentence_transformers import SentenceTransformer

from benchmarks import data
from ood_gate import OODGate, encoders
from ood_gate.utils.batching import iter_slices

ROUND_COUNT = 3


class Timing(NamedTuple):
    """The duration of one operation in oodsim and in its peer."""

    name: str
    seconds: float
    peer_seconds: float


class Fixtures:
    """The datasets, the sentence-transformers model that is the default peer, and a gate for short texts."""

    def __init__(self, data_directory: Path, openvino_python: Path | None) -> None:
        self.openvino_python = openvino_python
        self._data_directory = data_directory
        self.peer_encoder = SentenceTransformer(encoders.ENGLISH)

    def load_texts(self, dataset: str, split: str) -> list[str]:
        return data.load_texts(self._data_directory / dataset, split)

    def load_chats(self, dataset: str, split: str) -> list[list[data.Record]]:
        return [record["messages"] for record in data.load_records(self._data_directory / dataset, split)]

    def load_labelled_texts(self, dataset: str, split: str) -> tuple[list[str], list[Any]]:
        labels = [record["label"] for record in data.load_records(self._data_directory / dataset, split)]
        return self.load_texts(dataset, split), labels

    @cached_property
    def gate(self) -> OODGate:
        """A gate fitted on CLINC150's 15,000 training rows and their labels."""
        return OODGate().fit(*self.load_labelled_texts("ood/clinc150", "train"))

    @cached_property
    def fast_gate(self) -> OODGate:
        return OODGate(encoder="fast").fit(*self.load_labelled_texts("ood/clinc150", "train"))

    @cached_property
    def queries(self) -> list[str]:
        """CLINC150's in-scope and out-of-scope test rows, shuffled."""
        queries = self.load_texts("ood/clinc150", "test") + self.load_texts("ood/clinc150", "ood_test")
        return np.random.default_rng(0).permutation(queries).tolist()


def time_call(function: Callable[..., object], *args: Any, **kwargs: Any) -> float:
    """Return the wall time of `function(*args, **kwargs)` in seconds."""
    start = time.perf_counter()
    function(*args, **kwargs)
    return time.perf_counter() - start


def time_interleaved(inputs: list[Any], *functions: Callable[[Any], object]) -> list[float]:
    """Return the median seconds of each function over three rounds, each on a different 30% of `inputs`.

    The first 10% of `inputs` are a warm-up. The functions alternate, so that a change in load affects all of them.
    """
    warm_up, timed = inputs[: len(inputs) // 10], inputs[len(inputs) // 10 :]
    for function in functions:
        function(warm_up)
    rounds = [
        [time_call(function, timed[index::ROUND_COUNT]) for function in functions] for index in range(ROUND_COUNT)
    ]
    return np.median(rounds, axis=0).tolist()


def wrap_in_batches(function: Callable[[Any], object], batch_size: int) -> Callable[[list[Any]], object]:
    """Return a function that passes its inputs to `function` in calls of `batch_size`."""
    return lambda inputs: [function(inputs[batch]) for batch in iter_slices(len(inputs), batch_size)]
