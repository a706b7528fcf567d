"""A tree-based scan statistic (Kulldorff, Fang and Walsh, 2003) for clusters with an excess of batch rows.

The rows of the batch and of the reference with higher OOD z-scores are pooled and clustered. Under no shift, every
node of the tree has about the same proportion of the two samples.
"""

from functools import cached_property

import numpy as np

from ood_gate.drift.dataset import Points, ScoredDataset
from ood_gate.drift.geometry import WardTree, Whitener
from ood_gate.drift.observations import Observations
from ood_gate.stats.permutation import compute_p_value, iter_permutations
from ood_gate.stats.proportions import compute_log_likelihood_ratio, run_fisher_test

MIN_CLUSTER_SIZE = 5

_MAX_BATCH_ROWS = 4_000
_MIN_Z_SCORE = -0.25  # keeps the farther 60% of the rows, which finds as many topics as all rows do
_SIGNIFICANCE_LEVEL = 0.05
_FLAGGED_Z_SCORE = 2.3  # p = 0.01
_FLAGGED_SIGNIFICANCE_LEVEL = 0.005
_MIN_SEED_DENSITY_RATIO = 3.0  # a seed's batch rows over the number that its reference rows predict
_MIN_SEED_LOG_LIKELIHOOD_RATIO = 3.0  # low, since the region that is fitted from a seed is tested later


class TreeScan:
    """A sample of `observations`, pooled with the reference of `dataset`.

    Attributes:
        indices: (batch points,) the sample's dataset indices.
        batch: The sample's points.
        reference: The reference's points.
        pooled: `batch`, followed by `reference`.
        in_batch: (pooled points,) a mask of `batch`.
        size_ratio: The number of batch points per reference point.
    """

    def __init__(self, dataset: ScoredDataset, observations: Observations, rng: np.random.Generator) -> None:
        self.indices = observations.sample_indices(_MAX_BATCH_ROWS, rng)
        self.batch = dataset.get_points(self.indices)
        self.reference = dataset.reference_points
        self.pooled = Points.concatenate([self.batch, self.reference])
        self.in_batch = np.arange(len(self.pooled)) < len(self.batch)
        self.size_ratio = len(self.batch) / len(self.reference)
        self._leaves = np.flatnonzero(self.pooled.z_scores >= _MIN_Z_SCORE)  # the pooled index of each tree leaf

    def run_permutation_test(self, permutation_count: int, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        """Return the p-value of the largest node statistic, and the dataset indices of that node's batch rows.

        A node's statistic is its binomial log-likelihood ratio, minus the log of the number of disjoint nodes of its
        size, so that the many small nodes do not mask the few large ones. Walther (2010) likewise gives each window
        size its own threshold.
        """
        if len(self._leaves) < MIN_CLUSTER_SIZE:
            return 1.0, self.indices[:1]
        tree = self._tree
        nodes = np.flatnonzero(tree.sizes >= MIN_CLUSTER_SIZE)
        sizes = tree.sizes[nodes]

        def compute_statistics(splits: np.ndarray) -> np.ndarray:
            counts = tree.sum_by_node(splits[..., self._leaves], nodes).astype(np.int64)
            log_ratios = compute_log_likelihood_ratio(counts, sizes, len(self.batch) - counts, len(self.pooled) - sizes)
            return log_ratios - np.log(len(self._leaves) / sizes)

        split_batches = iter_permutations(self.in_batch, permutation_count, rng)
        maxima = np.concatenate([compute_statistics(splits).max(axis=1) for splits in split_batches])
        members = self._leaves[tree.get_leaves(nodes[compute_statistics(self.in_batch).argmax()])]
        return compute_p_value(maxima[0], maxima[1:]), np.unique(self.indices[members[self.in_batch[members]]])

    def find_seeds(self) -> list[np.ndarray]:
        """Return the indices into `batch` of disjoint nodes with an excess of batch rows, largest excess first."""
        if len(self._leaves) < MIN_CLUSTER_SIZE:
            return []
        tree = self._tree
        counts = tree.sum_by_node(self.in_batch[self._leaves], np.arange(len(tree.sizes)))
        reference_counts = tree.sizes - counts
        excess = counts - _MIN_SEED_DENSITY_RATIO * self.size_ratio * reference_counts
        log_ratios = compute_log_likelihood_ratio(counts, len(self.batch), reference_counts, len(self.reference))
        nodes = np.flatnonzero(
            (counts >= MIN_CLUSTER_SIZE) & (excess >= 0) & (log_ratios >= _MIN_SEED_LOG_LIKELIHOOD_RATIO)
        )

        seeds = []
        is_taken = np.zeros(len(self.pooled), bool)
        for node in nodes[np.argsort(-excess[nodes], kind="stable")]:
            members = self._leaves[tree.get_leaves(node)]
            if not is_taken[members].any():
                is_taken[members] = True
                seeds.append(members[self.in_batch[members]])
        return seeds

    def is_significant(self, count: int, reference_count: int, mean_z_score: float, growth_factor: float) -> bool:
        """Run Fisher's test on a cluster, corrected for the number of disjoint clusters of its size in the tree.

        Args:
            count: The cluster's batch rows.
            reference_count: Its reference rows.
            mean_z_score: Of its batch rows. If they are individually flagged, a stricter level replaces the correction.
            growth_factor: By how much the cluster's proportion may have grown under the null hypothesis.
        """
        p_value = float(run_fisher_test(count, growth_factor * len(self.batch), reference_count, len(self.reference)))
        if mean_z_score >= _FLAGGED_Z_SCORE and p_value <= _FLAGGED_SIGNIFICANCE_LEVEL:
            return True
        return p_value * len(self._leaves) / (count + reference_count) <= _SIGNIFICANCE_LEVEL

    @cached_property
    def whitener(self) -> Whitener:
        """Fitted on `pooled`, to favour neither sample."""
        return Whitener.fit(self.pooled.coordinates)

    @cached_property
    def directions(self) -> np.ndarray:
        """(pooled points, dimensions + 1) whitened unit vectors."""
        return self.whitener.transform(self.pooled.coordinates)

    @cached_property
    def _tree(self) -> WardTree:
        return WardTree(self.pooled.coordinates[self._leaves])
