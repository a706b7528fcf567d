"""`RegionFinder` against a direct float64 implementation of the formulas in its module's docstring."""

from dataclasses import replace

import numpy as np
import pytest
from support import make_normal_vectors

from ood_gate import OODGate
from ood_gate.drift.dataset import ScoredDataset
from ood_gate.drift.observations import Observations
from ood_gate.drift.topics.regions import RegionConfig, RegionFinder
from ood_gate.drift.topics.scan import TreeScan
from ood_gate.gate import get_state

PLANTED_TOPICS = [range(50), range(50, 80)]
DIMENSION_COUNT = 48


@pytest.fixture(scope="module")
def scan():
    """A scan of 300 rows. Its two topics are close enough to the reference that their thresholds matter."""
    state = get_state(OODGate().fit(make_normal_vectors(400, DIMENSION_COUNT, 0)))
    batch = make_normal_vectors(300, DIMENSION_COUNT, 1)
    for seed, indices in enumerate(PLANTED_TOPICS, 2):
        batch[indices] = 0.8 * make_normal_vectors(1, DIMENSION_COUNT, seed) + 0.8 * batch[indices]
    dataset = ScoredDataset.from_chunks(state.detector, [state.score(batch)], len(batch))
    observations = Observations.select(dataset, np.arange(len(batch)), None, 0.05)
    return TreeScan(dataset, observations, np.random.default_rng(0))


def fit_reference_region(scan, config, weights, is_member):
    """Return the (pooled points,) similarities and margins of one region, with one leave-one-out sum for each point."""
    directions = scan.directions.astype(np.float64)
    terms = weights[:, None] * directions
    products = np.array([np.delete(terms, index, axis=0).sum(axis=0) @ x for index, x in enumerate(directions)])
    similarities = (products - products[~scan.in_batch].mean()) / products[~scan.in_batch].std()

    scores = similarities + config.z_score_weight * scan.pooled.z_scores
    is_similar = similarities >= config.min_similarity_fraction * np.median(similarities[is_member]) - 1e-3
    scores[~is_similar] = -np.inf
    min_score = config.min_score_fraction * np.median(scores[is_member & is_similar]) - 1e-3
    levels = [*sorted(scores[scores >= min_score], reverse=True), min_score]
    thresholds = np.convolve(levels, [0.5, 0.5], "valid")
    batch_counts = np.array([np.sum(scores[scan.in_batch] > threshold) for threshold in thresholds])
    reference_counts = np.array([np.sum(scores[~scan.in_batch] > threshold) for threshold in thresholds])
    excess = batch_counts - config.min_density_ratio * scan.size_ratio * reference_counts
    return similarities, scores - np.average(thresholds, weights=np.exp(excess / config.threshold_temperature))


def refine_reference_regions(scan, config, clusters):
    """Return the (regions, pooled points) similarities and margins after `config.refit_count` iterations."""
    members = np.array([np.isin(np.arange(len(scan.pooled)), cluster) for cluster in clusters])
    weights = members.astype(np.float64)
    for _ in range(1 + config.refit_count):
        fits = [fit_reference_region(scan, config, *region) for region in zip(weights, members, strict=True)]
        similarities, margins = map(np.array, zip(*fits, strict=True))
        members = (margins >= 0) & scan.in_batch
        likelihoods = np.exp(config.assignment_sharpness * similarities)
        weights = likelihoods / likelihoods.sum(axis=0) / (1 + np.exp(-margins / config.membership_temperature))
        weights[:, ~scan.in_batch] *= -scan.size_ratio
    return similarities, margins


@pytest.mark.parametrize(
    "config",
    [
        RegionConfig(),
        RegionConfig(
            z_score_weight=0.5,
            min_density_ratio=3.0,
            threshold_temperature=4.0,
            min_score_fraction=0.4,
            min_similarity_fraction=0.5,
            refit_count=1,
            membership_temperature=1.5,
            assignment_sharpness=0.7,
        ),
    ],
    ids=["default", "custom"],
)
def test_refinement_matches_reference_implementation(scan, config):
    seeds = scan.find_seeds()
    assert len(seeds) >= 2
    expected_similarities, expected_margins = refine_reference_regions(scan, config, seeds)
    regions = RegionFinder(scan, config)._refine_regions(seeds)
    assert regions.pooled_similarities == pytest.approx(expected_similarities, abs=1e-3)
    margins = regions.compute_margins(regions.pooled_similarities, scan.pooled.z_scores)
    assert margins == pytest.approx(expected_margins, abs=1e-3)


def test_regions_recover_planted_topics(scan):
    regions = RegionFinder(scan).find_regions()
    region_indices = regions.assign_pooled(scan.pooled)[scan.in_batch]
    clusters = sorted((set(scan.indices[region_indices == index]) for index in range(len(regions))), key=len)
    for cluster, planted in zip(clusters[::-1], map(set, PLANTED_TOPICS), strict=True):
        assert len(cluster & planted) / len(cluster | planted) >= 0.9


@pytest.mark.parametrize("changes", [{"min_coherence": 0.9}, {"min_z_score": 4.0, "min_isolated_z_score": 4.0}])
def test_config_can_reject_all_regions(scan, changes):
    assert len(RegionFinder(scan, replace(RegionConfig(), **changes)).find_regions()) == 0
