"""A pool of texts from which a training set, batches and streams are sampled."""

from collections.abc import Iterator
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks import data
from ood_gate import OODGate, encoders

DATASETS = ("clinc150", "banking77_oos", "ag_news")
BATCH_SIZES = (50, 100, 200)
NO_SHIFT = "no shift"
_TRAIN_ROW_COUNT = 1_000
_MAX_IN_DOMAIN_ROWS = 6_000
_SHARED_POOL_COUNT = 10


class TextPool:
    """A dataset's training split, shuffled with `seed`, followed by its OOD test rows.

    Attributes:
        texts: (rows,) all texts. The `_indices` attributes index it.
        train_indices: The rows on which detectors are fitted.
        in_domain_indices: The other rows of the training split.
        ood_indices: The OOD rows.
        oversampled_indices: The in-domain rows of a random fifth of the classes.
    """

    def __init__(self, dataset_directory: Path, seed: int) -> None:
        records = data.load_records(dataset_directory, "train", seed)[:_MAX_IN_DOMAIN_ROWS]
        ood_texts = data.load_texts(dataset_directory, "ood_test")
        self._rng = np.random.default_rng(seed)
        self.texts = np.array([record["text"] for record in records] + ood_texts, object)
        self.train_indices = np.arange(_TRAIN_ROW_COUNT)
        self.in_domain_indices = np.arange(_TRAIN_ROW_COUNT, len(records))
        self.ood_indices = np.arange(len(records), len(self.texts))
        oversampled_classes = set(self._rng.permutation(sorted({record["label"] for record in records}))[::5])
        self.oversampled_indices = np.array(
            [index for index in self.in_domain_indices if records[index]["label"] in oversampled_classes]
        )

    @cached_property
    def gate(self) -> OODGate:
        return OODGate().fit(self.texts[self.train_indices])

    @cached_property
    def distances(self) -> np.ndarray:
        return np.array([verdict.distance for verdict in self.gate.check(self.texts)])

    @cached_property
    def embeddings(self) -> np.ndarray:
        return encoders.load(encoders.ENGLISH).embed(self.texts.tolist())

    def iter_batches(self, shifted_count: int, unshifted_count: int) -> Iterator[tuple[str, np.ndarray]]:
        """Yield the case name and the row indices of each batch, with these counts for each size and kind of shift."""
        shifts = [("10% foreign", self.ood_indices, 0.1), ("changed mix", self.oversampled_indices, 0.4)]
        cases = shifts * shifted_count + [(NO_SHIFT, self.ood_indices, 0)] * unshifted_count
        for size, (shift, source_indices, fraction) in product(BATCH_SIZES, cases):
            shifted = self._rng.choice(source_indices, round(fraction * size), replace=False)
            others = self._rng.choice(np.setdiff1d(self.in_domain_indices, shifted), size - len(shifted), replace=False)
            yield f"{size} rows, {shift}", np.concatenate([shifted, others])

    def sample_index(self, ood_fraction: float) -> int:
        """Return the index of a random row, which is OOD with probability `ood_fraction`."""
        is_ood = self._rng.random() < ood_fraction
        return int(self._rng.choice(self.ood_indices if is_ood else self.in_domain_indices))


@cache
def load_shared_pools(dataset_directory: Path) -> list[TextPool]:
    """Return ten pools, whose gates and embeddings the measurements of one process share."""
    return [TextPool(dataset_directory, seed) for seed in range(_SHARED_POOL_COUNT)]
