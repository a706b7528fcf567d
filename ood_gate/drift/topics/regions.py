"""Regions of embedding space in which a batch is much denser than the reference.

The rows of a new topic may not be flagged individually, but they cluster where the reference has almost no rows.

1. A tree scan finds seeds: clusters with an excess of batch rows.
2. Each seed is refined into a region, as in expectation-maximization. With x a row's whitened direction and z its OOD
   z-score, a region holds the rows whose

       score = similarity + z_score_weight * z,    where similarity = w . x, standardized over the reference,

   reaches a threshold, below which the batch is less than `min_density_ratio` times as dense as the reference. w is
   the sum of x over the region's batch rows, minus the sum that its reference rows predict. That estimates the sum
   over the new rows alone, so a region does not converge to a neighbouring in-domain class.
3. Overlapping regions are merged, a region with two subjects is split, and step 2 is repeated.
4. A region is a new topic if it is significant and coherent, and is not an in-domain class that grew.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, softmax

from ood_gate.drift.dataset import UNASSIGNED, Points
from ood_gate.drift.geometry import WardTree
from ood_gate.drift.topics.scan import MIN_CLUSTER_SIZE, TreeScan
from ood_gate.numerics.linalg import compute_squared_distances

_TOLERANCE = 1e-3  # keeps rounding errors from excluding a row that lies on a bound


@dataclass(frozen=True)
class RegionConfig:
    """The hyperparameters of `RegionFinder`.

    The defaults were chosen on class hold-outs of the training and validation rows of CLINC150, BANKING77,
    20 Newsgroups and AG News.

    Attributes:
        z_score_weight: The weight of a row's OOD z-score in its score.
        min_density_ratio: The ratio of batch density to reference density at a region's threshold.
        threshold_temperature: In rows, of the softmax that averages the candidate thresholds by their excess rows.
        min_score_fraction: A threshold is at least this fraction of the members' median score. This and
            `min_similarity_fraction` exclude unrelated rows where the reference is sparse.
        min_similarity_fraction: A member has at least this fraction of the members' median similarity.
        refit_count: The iterations of each refinement.
        membership_temperature: In score units, of the sigmoid by which a row's weight in w decays at the threshold.
        assignment_sharpness: The inverse temperature of the softmax that divides a row's weight among the regions.
        regroup_count: The rounds of merging, splitting and refinement.
        min_merge_overlap: A region is merged into a larger one that holds this fraction of its rows.
        max_split_cosine: A cluster is split if the centroids of its two parts have a lower cosine.
        min_split_size: The rows that each part of a split needs.
        min_coherence: The mean cosine between OOD rows on unrelated subjects, which a topic must reach.
        coherence_margin: Divided by a region's row count and added to `min_coherence`, for sampling error.
        neighborhood_size: The reference rows around a region over which in-domain growth is measured.
        max_neighborhood_z_score: Only rows below this z-score count as in-domain neighbours.
        core_quantile: A region's core is the ball around its centroid that holds this fraction of its batch rows.
        min_z_score: The mean z-score that a topic needs if its core has reference rows.
        min_isolated_z_score: The mean z-score that it needs otherwise.
    """

    z_score_weight: float = 1.1
    min_density_ratio: float = 2.0
    threshold_temperature: float = 1.5
    min_score_fraction: float = 0.65
    min_similarity_fraction: float = 0.3

    refit_count: int = 2
    membership_temperature: float = 0.6
    assignment_sharpness: float = 2.0

    regroup_count: int = 2
    min_merge_overlap: float = 0.5
    max_split_cosine: float = 0.4
    min_split_size: int = 15

    min_coherence: float = 0.12
    coherence_margin: float = 0.5
    neighborhood_size: int = 20
    max_neighborhood_z_score: float = 1.0
    core_quantile: float = 0.75
    min_z_score: float = 0.6
    min_isolated_z_score: float = -0.3


@dataclass(frozen=True)
class Regions:
    """Spherical caps of whitened directions, which are wider for rows with a higher OOD z-score.

    Attributes:
        axes: (regions, dimensions + 1) each w, scaled so that w . x has a standard deviation of 1 over the reference.
        offsets: (regions,) the mean of w . x over the reference.
        min_similarities: (regions,) the lowest similarity of a member.
        thresholds: (regions,) the lowest score of a member.
        pooled_similarities: (regions, pooled points) the similarities of the points that the regions were fitted on.
            Each point is left out of w for its own similarity, which would otherwise be biased upwards.
        z_score_weight: As in `RegionConfig`.
    """

    axes: np.ndarray
    offsets: np.ndarray
    min_similarities: np.ndarray
    thresholds: np.ndarray
    pooled_similarities: np.ndarray
    z_score_weight: float

    def __len__(self) -> int:
        return len(self.thresholds)

    def take(self, mask: np.ndarray) -> Self:
        """Return the regions that the (regions,) `mask` selects."""
        return type(self)(
            self.axes[mask],
            self.offsets[mask],
            self.min_similarities[mask],
            self.thresholds[mask],
            self.pooled_similarities[mask],
            self.z_score_weight,
        )

    def compute_similarities(self, directions: np.ndarray) -> np.ndarray:
        """Return the (regions, rows) similarities of `directions` that the regions were not fitted on."""
        return self.axes @ directions.T - self.offsets[:, None]

    def compute_margins(self, similarities: np.ndarray, z_scores: np.ndarray) -> np.ndarray:
        """Return (regions, rows) scores minus thresholds. A region holds the rows with a margin of at least 0."""
        scores = _compute_scores(similarities, self.z_score_weight * z_scores, self.min_similarities)
        return scores - self.thresholds[:, None]

    def assign_rows(self, similarities: np.ndarray, z_scores: np.ndarray) -> np.ndarray:
        """Return (rows,) the index of the most similar region that holds each row, or `UNASSIGNED`."""
        if not len(self):
            return np.full(len(z_scores), UNASSIGNED)
        is_member = self.compute_margins(similarities, z_scores) >= 0
        return np.where(is_member.any(axis=0), np.where(is_member, similarities, -np.inf).argmax(axis=0), UNASSIGNED)

    def assign_pooled(self, pooled: Points) -> np.ndarray:
        """Return `assign_rows` for the `pooled` points that the regions were fitted on."""
        return self.assign_rows(self.pooled_similarities, pooled.z_scores)


@dataclass(frozen=True)
class RegionFinder:
    """Finds the regions of new topics among the points of `scan`. A cluster is an array of indices into its batch."""

    scan: TreeScan
    config: RegionConfig = RegionConfig()

    def find_regions(self) -> Regions:
        """Return the regions that are new topics."""
        regions = self._refine_regions(self.scan.find_seeds())
        for _ in range(self.config.regroup_count):
            clusters = [part for cluster in self._merge_regions(regions) for part in self._split_cluster(cluster)]
            regions = self._refine_regions(clusters)
        region_indices = regions.assign_pooled(self.scan.pooled)
        is_new = [
            self._is_new_topic(region_indices == index, similarities)
            for index, similarities in enumerate(regions.pooled_similarities)
        ]
        return regions.take(np.array(is_new, bool))

    def _refine_regions(self, clusters: list[np.ndarray]) -> Regions:
        """Fit a region to each of `clusters`, then alternate between soft assignment of the points and refitting."""
        scan, config = self.scan, self.config
        members = np.zeros((len(clusters), len(scan.pooled)), bool)
        for is_member, cluster in zip(members, clusters, strict=True):
            is_member[cluster] = True
        regions = self._fit_regions(members, members)
        signs = np.where(scan.in_batch, 1, -scan.size_ratio)
        for _ in range(config.refit_count if clusters else 0):
            margins = regions.compute_margins(regions.pooled_similarities, scan.pooled.z_scores)
            new_members = (margins >= 0) & scan.in_batch
            members = np.where(new_members.any(axis=1, keepdims=True), new_members, members)
            responsibilities = softmax(config.assignment_sharpness * regions.pooled_similarities, axis=0)
            weights = expit(margins / config.membership_temperature) * responsibilities
            regions = self._fit_regions(weights * signs, members)
        return regions

    def _fit_regions(self, weights: np.ndarray, members: np.ndarray) -> Regions:
        """Fit each w as the sum of the directions times `weights`, and the bounds on the mask `members`.

        Both arrays are (regions, pooled points).
        """
        scan, config = self.scan, self.config
        weights = weights.astype(np.float32)
        sums = weights @ scan.directions
        products = sums @ scan.directions.T - weights  # leave-one-out, since x . x = 1
        reference_products = products[:, ~scan.in_batch]
        stds = reference_products.std(axis=1, keepdims=True) + 1e-6
        offsets = reference_products.mean(axis=1, keepdims=True) / stds
        similarities = products / stds - offsets

        min_similarities = np.array(
            [
                _compute_lower_bound(values[is_member], config.min_similarity_fraction)
                for values, is_member in zip(similarities, members, strict=True)
            ]
        )
        scores = _compute_scores(similarities, config.z_score_weight * scan.pooled.z_scores, min_similarities)
        thresholds = np.array(
            [self._fit_threshold(values, is_member) for values, is_member in zip(scores, members, strict=True)]
        )
        return Regions(sums / stds, offsets[:, 0], min_similarities, thresholds, similarities, config.z_score_weight)

    def _fit_threshold(self, scores: np.ndarray, is_member: np.ndarray) -> float:
        """Return the soft argmax, over thresholds on (pooled points,) `scores`, of the excess of batch rows above."""
        scan, config = self.scan, self.config
        min_score = _compute_lower_bound(scores[is_member & np.isfinite(scores)], config.min_score_fraction)
        is_candidate = scores >= min_score
        negated_levels, level_indices = np.unique(-scores[is_candidate], return_inverse=True)  # ties stay together
        row_gains = np.where(scan.in_batch[is_candidate], 1, -config.min_density_ratio * scan.size_ratio)
        excess = np.bincount(level_indices, row_gains).cumsum()
        levels = np.append(-negated_levels, min_score)
        thresholds = (levels[:-1] + levels[1:]) / 2
        return float(softmax(excess / config.threshold_temperature) @ thresholds)

    def _merge_regions(self, regions: Regions) -> list[np.ndarray]:
        """Return the cluster of each region, after merging every region into a larger one that it overlaps."""
        similarities, z_scores = regions.pooled_similarities[:, self.scan.in_batch], self.scan.batch.z_scores
        members = regions.compute_margins(similarities, z_scores) >= 0
        merged: dict[int, list[int]] = {}
        for region in np.argsort(-members.sum(axis=1), kind="stable").tolist():
            overlaps = members[:, members[region]].sum(axis=1)
            targets = (other for other in merged if overlaps[other] >= self.config.min_merge_overlap * overlaps[region])
            merged.setdefault(next(targets, region), []).append(region)
        region_indices = regions.assign_rows(similarities, z_scores)
        clusters = (np.flatnonzero(np.isin(region_indices, group)) for group in merged.values())
        return [cluster for cluster in clusters if len(cluster) >= MIN_CLUSTER_SIZE]

    def _split_cluster(self, cluster: np.ndarray) -> list[np.ndarray]:
        """Bisect `cluster` recursively while its parts lie in different directions from the reference's mean."""
        coordinates, config = self.scan.batch.coordinates, self.config
        if len(cluster) < 2 * config.min_split_size:
            return [cluster]
        parts = [cluster[part] for part in WardTree(coordinates[cluster]).cut(2)]
        if min(map(len, parts)) < config.min_split_size:
            return [cluster]
        first, second = (coordinates[part] for part in parts)
        within_products = _compute_mean_product(first) + _compute_mean_product(second)
        if first.mean(axis=0) @ second.mean(axis=0) >= config.max_split_cosine * within_products / 2:
            return [cluster]
        return [subcluster for part in parts for subcluster in self._split_cluster(part)]

    def _is_new_topic(self, is_member: np.ndarray, similarities: np.ndarray) -> bool:
        """Return whether a region is a new topic, from its (pooled points,) `is_member` and `similarities`."""
        scan, config = self.scan, self.config
        is_batch_member, is_reference_member = is_member & scan.in_batch, is_member & ~scan.in_batch
        coordinates = scan.pooled.coordinates[is_batch_member]
        count = len(coordinates)
        if count < MIN_CLUSTER_SIZE:
            return False
        if _compute_coherence(coordinates) < config.min_coherence + config.coherence_margin / count:
            return False
        mean_z_score = float(scan.pooled.z_scores[is_batch_member].mean())
        growth_factor = self._estimate_neighborhood_growth(is_member, similarities)
        if not scan.is_significant(count, is_reference_member.sum(), mean_z_score, growth_factor):
            return False
        # An in-domain class that grew has reference rows in its core, with z-scores like those of its batch rows.
        core_z_scores = scan.reference.z_scores[self._compute_core_mask(coordinates)]
        if not len(core_z_scores):
            return mean_z_score >= config.min_isolated_z_score
        core_z_score = core_z_scores.sum() / (len(core_z_scores) + 1)  # shrunk to 0, since the rows are few
        return mean_z_score >= config.min_z_score + max(0, core_z_score) / 2

    def _estimate_neighborhood_growth(self, is_member: np.ndarray, similarities: np.ndarray) -> float:
        """Return the growth factor, at least 1, of the in-domain rows that are nearest to a region.

        Any subset of a class that grew has an excess of batch rows, so a region is tested against this factor.
        """
        scan, config = self.scan, self.config
        neighbors = np.flatnonzero(~is_member & (scan.pooled.z_scores < config.max_neighborhood_z_score))
        in_batch = scan.in_batch[neighbors[np.argsort(-similarities[neighbors])]]
        in_batch = in_batch[(~in_batch).cumsum() <= config.neighborhood_size]
        return max(1.0, in_batch.sum() / (config.neighborhood_size * scan.size_ratio))

    def _compute_core_mask(self, coordinates: np.ndarray) -> np.ndarray:
        """Return a (reference points,) mask of the core of the batch rows at `coordinates`."""
        centroid = coordinates.mean(axis=0, keepdims=True)
        leave_one_out_factor = (len(coordinates) / (len(coordinates) - 1)) ** 2
        squared_distances = compute_squared_distances(coordinates, centroid) * leave_one_out_factor
        squared_radius = np.quantile(squared_distances, self.config.core_quantile) + _TOLERANCE
        return compute_squared_distances(self.scan.reference.coordinates, centroid)[:, 0] <= squared_radius


def _compute_scores(
    similarities: np.ndarray, weighted_z_scores: np.ndarray, min_similarities: np.ndarray
) -> np.ndarray:
    """Return (regions, rows) scores, which are minus infinity below a region's entry in `min_similarities`."""
    return np.where(similarities >= min_similarities[:, None], similarities + weighted_z_scores, -np.inf)


def _compute_lower_bound(values: np.ndarray, fraction: float) -> float:
    """Return `fraction` of the median of `values`. The bound is below the median even if that is negative."""
    median = float(np.median(values))
    return min(median, fraction * median) - _TOLERANCE


def _compute_coherence(coordinates: np.ndarray) -> float:
    """Return the approximate mean cosine between rows of `coordinates`, which is near 0 for unrelated rows."""
    return _compute_mean_product(coordinates) / (float(np.vecdot(coordinates, coordinates).mean()) or 1.0)


def _compute_mean_product(coordinates: np.ndarray) -> float:
    """Return the mean dot product of two different rows: an unbiased estimate of their centroid's squared norm."""
    total = coordinates.sum(axis=0)
    pair_count = len(coordinates) * (len(coordinates) - 1)
    return float(total @ total - np.vecdot(coordinates, coordinates).sum()) / pair_count
