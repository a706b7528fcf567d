"""The one definition of an independent observation, which every statistical test assumes.

- The copies of a text are one observation, since they may be retries of one request.
- A frequent duplicate, which has more copies than retries explain, is several observations (`count_observations`).
- The rows of a dependency group, such as a conversation, are one independent unit.

A test that treats single rows as independent mistakes retries and groups for a shift. There are two remedies:

- `TextCounts` weights the rows of a sample against a reference sample, and `select_observations` reduces weighted rows
  to rows that can be treated as independent and equally weighted. Drift and selective prediction use these.
- `PooledObservations` keeps all rows of two samples, and permutes whole units between them. The metrics use this, since
  they report the distance between the samples as given.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ood_gate.stats.groups import NO_GROUP, assign_singleton_groups
from ood_gate.stats.proportions import compute_log_likelihood_ratio
from ood_gate.utils.hashing import mix_bits

MAX_RETRIES = 5  # clients commonly give up after three to five attempts
MAX_BURST = 2 * MAX_RETRIES  # up to this many copies of one text are never evidence of a frequency spike
_MIN_TEXTS_FOR_MEDIAN = 20
# With n reference rows and m batch rows, a text that the reference lacks seldom has over 2 m / n independent copies.
_MAX_UNSEEN_RATE = 2


def estimate_typical_count(counts: np.ndarray) -> float:
    """Return the median of `counts`, the copies of each distinct text, or 1 if there are too few texts."""
    return float(np.median(counts)) if len(counts) >= _MIN_TEXTS_FOR_MEDIAN else 1.0


def count_observations(counts: np.ndarray) -> np.ndarray:
    """Convert `counts`, the copies of each distinct text, to observations. Only a frequent duplicate has over 1.

    >>> count_observations(np.array([1, 5, 9])).tolist()
    [1, 1, 9]
    """
    relative_counts = np.round(counts / estimate_typical_count(counts)).astype(np.int64)
    return np.where(relative_counts > MAX_RETRIES, relative_counts, 1)


def compute_design_effect(sizes: np.ndarray, cluster_counts: np.ndarray | int = 1) -> float:
    """Return Kish's design effect for `cluster_counts` clusters of each of `sizes`: the size worth one observation."""
    totals = sizes * cluster_counts
    total = totals.sum()
    return float(totals @ sizes / total) if total else 1.0


@dataclass(frozen=True)
class TextCounts:
    """A sample's `counts`: the number of copies of each distinct text.

    Against a reference sample, every row weighs 1 / (its copies in the reference, counting the row itself). Each
    distinct text of the reference then weighs 1, and a new sample from the same distribution has the same expected
    weights, whatever the two sizes: for a Poisson count c with mean l, E[l / (c + 1)] = P(c >= 1). The weights discard
    a text's frequency, so `test_frequency_spikes` tests that separately.
    """

    counts: np.ndarray

    @cached_property
    def row_count(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def typical_count(self) -> float:
        return estimate_typical_count(self.counts)

    @cached_property
    def retry_design_effect(self) -> float:
        """The factor by which retries may inflate the variance of a count of rows."""
        return compute_design_effect(self.counts[count_observations(self.counts) == 1])

    def compute_discounts(self, known_counts: np.ndarray, counts: np.ndarray | None = None) -> np.ndarray:
        """Return the weight of one row of each text, of which this reference sample has `known_counts` copies.

        The `counts` of a whole batch show whether it was sampled from the reference's own rows, which count themselves
        already: it then has fewer unseen rows than the Good-Turing estimate.

        >>> TextCounts(np.array([1, 1, 3])).compute_discounts(np.array([0, 1, 3])).tolist()
        [1.0, 0.5, 0.25]
        """
        new_fraction = 1.0
        if counts is not None and self._expected_unseen_fraction:
            new_fraction = min(1, counts[known_counts == 0].sum() / counts.sum() / self._expected_unseen_fraction)
        return 1 / np.maximum(np.ceil(known_counts / self.typical_count) + new_fraction, 1)

    def compute_weights(self, discounts: np.ndarray, reference: TextCounts) -> np.ndarray:
        """Return each text's total weight from its `discounts`, capped at what a text absent from `reference` has."""
        size_ratio = (self.row_count / self.typical_count) / (reference.row_count / reference.typical_count)
        weights = np.maximum(self.counts / self.typical_count, 1) * discounts
        return np.minimum(weights, max(1, _MAX_UNSEEN_RATE * size_ratio))

    def test_frequency_spikes(self, counts: np.ndarray, known_counts: np.ndarray, reference: TextCounts) -> np.ndarray:
        """Return p-values for the alternative that `counts` are more frequent here than `known_counts` in `reference`.

        Each is the Chernoff bound of a binomial likelihood ratio, times the number of texts that could be as frequent.
        """
        design_effect = max(self.retry_design_effect, reference.retry_design_effect)
        excess_counts = np.maximum(counts - MAX_BURST * self.typical_count, 0)
        log_ratios = compute_log_likelihood_ratio(excess_counts, self.row_count, known_counts, reference.row_count)
        return (np.exp(-log_ratios / design_effect) * self.row_count / counts).clip(np.finfo(float).tiny, 1)

    @cached_property
    def _expected_unseen_fraction(self) -> float:
        return float(self.counts[self.counts <= self.typical_count].sum() / self.row_count)


def select_observations(keys: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
    """Select a systematic sample of the effective sample size, with probability proportional to `weights`.

    The sample depends on the rows' content and not on their order. Distinct, ungrouped rows of equal weight are all
    selected once.

    Args:
        keys: (rows,) int64 hashes, equal for the copies of a text.
        weights: (rows,) positive.
        groups: (rows,) integers, equal within a dependency group, without `NO_GROUP`. By default, the copies of a text
            are a group.

    Returns:
        (observations,) row indices. A row whose weight exceeds the design effect can occur more than once.

    >>> len(select_observations(np.arange(12), np.ones(12), groups=np.arange(12) // 3))
    4
    """
    if not len(keys):
        return np.zeros(0, np.int64)
    hashes = mix_bits(keys)
    group_ids = _number_values(keys if groups is None else groups)
    group_hashes = mix_bits(_sum_hashes(hashes, group_ids))[group_ids]
    order = np.lexsort((mix_bits(hashes ^ group_hashes), group_hashes))
    boundaries = weights[order].cumsum()
    count = round(boundaries[-1] / compute_design_effect(np.bincount(group_ids, weights)))
    return order[np.searchsorted(boundaries, (np.arange(count) + 0.5) * boundaries[-1] / count)]


@dataclass(frozen=True)
class PooledObservations:
    """The observations of two samples, each in one exchangeable unit: its dependency group, or itself.

    A split is an array of shape (2, distinct rows), with the number of copies of each distinct row in each sample.

    Attributes:
        rows: (observations,) the id of the distinct row.
        copies: (observations,) its number of copies, retries included.
        in_first: (observations,) a mask of the first sample.
        unit_ids: (observations,) consecutive integers from 0.

    >>> observations = PooledObservations.from_rows(rows=np.array([0, 1, 2, 2, 2]), in_first=np.arange(5) < 2)
    >>> observations.get_observed_split()
    array([[1., 1., 0.],
           [0., 0., 3.]])
    >>> int(next(observations.iter_random_splits(np.random.default_rng(0)))[1].max())  # the retries stay in sample 2
    3
    """

    rows: np.ndarray
    copies: np.ndarray
    in_first: np.ndarray
    unit_ids: np.ndarray

    @classmethod
    def from_rows(cls, rows: np.ndarray, in_first: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Merge the retries among pooled rows. The result does not depend on the rows' order or the groups' ids.

        Args:
            rows: (rows,) ids from `number_distinct_vectors`.
            in_first: (rows,) a mask of the first sample.
            groups: (rows,) non-negative group ids, or `NO_GROUP`.
        """
        groups = np.full(len(rows), NO_GROUP) if groups is None else _canonicalize_groups(groups, rows, in_first)
        keys, counts = np.unique(np.column_stack([in_first, groups, rows]), axis=0, return_counts=True)
        in_first, groups, rows = keys[:, 0].astype(bool), keys[:, 1], keys[:, 2]

        observation_counts = np.empty_like(counts)
        for in_sample in (in_first, ~in_first):
            observation_counts[in_sample] = count_observations(counts[in_sample])

        # A frequent duplicate's copies are divided evenly among its observations.
        key_indices = np.repeat(np.arange(len(keys)), observation_counts)
        ranks_within_key = np.arange(len(key_indices)) - np.searchsorted(key_indices, key_indices)
        copies = (counts[key_indices] + ranks_within_key) // observation_counts[key_indices]
        unit_ids = _number_values(assign_singleton_groups(groups[key_indices]))
        return cls(rows[key_indices], copies, in_first[key_indices], unit_ids)

    def get_observed_split(self) -> np.ndarray:
        """Return the split into the two original samples."""
        return self._build_split(self.in_first, self.copies)

    def iter_random_splits(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Yield an infinite sequence of splits that are as likely as the observed one under the null hypothesis.

        Units are permuted between the samples. Each sample keeps its own retry counts, which are reassigned to the
        observations that it receives: more retries in one sample are no evidence of different content.
        """
        unit_in_first = np.zeros(self.unit_ids.max() + 1, bool)
        unit_in_first[self.unit_ids] = self.in_first
        copies_by_sample = [self.copies[self.in_first], self.copies[~self.in_first]]
        has_retries = self.copies.max() > 1
        copies = self.copies.copy()
        while True:
            in_first = rng.permutation(unit_in_first)[self.unit_ids]
            if has_retries:
                for in_sample, sample_copies in zip((in_first, ~in_first), copies_by_sample, strict=True):
                    copies[in_sample] = np.resize(rng.permutation(sample_copies), in_sample.sum())
            yield self._build_split(in_first, copies)

    def subsample(self, max_count: int, rng: np.random.Generator) -> tuple[Self, np.ndarray]:
        """Keep up to `max_count` random observations, dropping those of the larger sample first.

        Returns:
            The subsample, whose distinct rows are renumbered from 0, and the original id of each of those rows.
        """
        smaller, larger = sorted((np.flatnonzero(self.in_first), np.flatnonzero(~self.in_first)), key=len)
        smaller = rng.permutation(smaller)[: max_count // 2]
        larger = rng.permutation(larger)[: max_count - len(smaller)]
        kept = np.sort(np.concatenate([smaller, larger]))
        original_rows, rows = np.unique(self.rows[kept], return_inverse=True)
        unit_ids = _number_values(self.unit_ids[kept])
        return type(self)(rows, self.copies[kept], self.in_first[kept], unit_ids), original_rows

    def _build_split(self, in_first: np.ndarray, copies: np.ndarray) -> np.ndarray:
        row_count = self.rows.max() + 1
        return np.bincount(self.rows + row_count * ~in_first, copies, 2 * row_count).reshape(2, row_count)


def _canonicalize_groups(groups: np.ndarray, rows: np.ndarray, in_first: np.ndarray) -> np.ndarray:
    """Split each group that spans both samples, and renumber the groups by a hash of their `rows`."""
    group_ids = _number_values(2 * groups + in_first)
    row_hashes = np.random.default_rng(0).integers(2**63, size=rows.max() + 1, dtype=np.uint64)
    ranks = np.argsort(np.argsort(_sum_hashes(row_hashes[rows], group_ids), kind="stable"))
    return np.where(groups == NO_GROUP, NO_GROUP, ranks[group_ids])


def _sum_hashes(hashes: np.ndarray, group_ids: np.ndarray) -> np.ndarray:
    """Return (groups,) order-independent hashes: the sum of each group's uint64 `hashes`, modulo 2^64."""
    sums = np.zeros(group_ids.max() + 1, np.uint64)
    np.add.at(sums, group_ids, hashes)
    return sums


def _number_values(values: np.ndarray) -> np.ndarray:
    """Replace each of `values` by its index among the sorted distinct values."""
    return np.unique(values, return_inverse=True)[1]
