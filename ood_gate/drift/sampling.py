"""Selection of the rows to label and of the rows to plot."""

from itertools import zip_longest

import numpy as np

from ood_gate.drift.dataset import UNASSIGNED, ScoredDataset
from ood_gate.drift.geometry import select_diverse_points
from ood_gate.drift.results import MapSample, Topic

_MAX_ROWS_TO_LABEL = 200
_MAX_CANDIDATES_PER_POOL = 600
_MAX_CANDIDATES = 3_000
_MAX_MAP_ROWS = 2_000
_MAX_MAP_TOPIC_ROWS = 1_000
_MAX_MAP_REFERENCE_ROWS = 1_000


def select_rows_to_label(
    dataset: ScoredDataset, topics: list[Topic], is_ood: np.ndarray, topic_indices: np.ndarray
) -> list[int]:
    """Return row indices, taken round-robin from each topic and from the other flagged rows, without near-duplicates.

    A topic's pool is its most typical row followed by a random sample. The other rows are in descending distance.
    `is_ood` and `topic_indices` are (rows,).
    """

    def drop_near_duplicates(indices: np.ndarray) -> np.ndarray:
        return indices[select_diverse_points(dataset.get_points(indices).coordinates, _MAX_ROWS_TO_LABEL)]

    pool_size = max(1, min(_MAX_CANDIDATES_PER_POOL, _MAX_CANDIDATES // (len(topics) + 1)))
    pools = [
        np.concatenate([topic.rows[:1], dataset.sample_distinct(np.array(topic.rows), pool_size)]) for topic in topics
    ]
    others = dataset.sample_distinct(np.flatnonzero(is_ood & ~dataset.is_blank & (topic_indices == UNASSIGNED)))
    pools.append(others[np.argsort(-dataset.distances[others], kind="stable")[:pool_size]])
    # Deduplicate each pool first, or one with many near-duplicates would be under-represented.
    rounds = zip_longest(*map(drop_near_duplicates, pools))
    interleaved = np.array([index for indices in rounds for index in indices if index is not None], np.int64)
    return drop_near_duplicates(interleaved).tolist()


def build_map_sample(dataset: ScoredDataset, topics: list[Topic], rng: np.random.Generator) -> MapSample:
    """Sample distinct rows of `dataset` and of its reference. Oversample `topics`, so that small ones are visible."""
    uniform_sample = dataset.sample_distinct(np.flatnonzero(~dataset.is_blank), _MAX_MAP_ROWS)
    topic_samples = [
        dataset.sample_distinct(np.array(topic.rows), 1 + _MAX_MAP_TOPIC_ROWS // len(topics)) for topic in topics
    ]
    indices = dataset.sample_distinct(np.unique(np.concatenate([uniform_sample, *topic_samples])))
    reference_coordinates = rng.permutation(dataset.reference_points.coordinates)[:_MAX_MAP_REFERENCE_ROWS]
    return MapSample(indices, dataset.get_points(indices).coordinates, reference_coordinates)
