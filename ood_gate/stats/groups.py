"""Dependency groups: rows that are not independent of each other, such as the questions on one context."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ood_gate.utils.samples import Text, has_pairs

NO_GROUP = -1
"""The group id of a row that is independent of all others."""

_MAX_SHARED_TEXT_FRACTION = 0.2  # of the distinct pairs; five such groups or fewer cannot reach a p-value of 0.05


def group_pairs_by_shared_text(
    texts: Sequence[Text], in_first: np.ndarray | None = None, *, max_group_fraction: float = 1.0
) -> np.ndarray:
    """Return (rows,) group ids from 0 for the pairs that share a side with another pair, and `NO_GROUP` elsewhere.

    A pair joins the group of its more frequent side. A side that occurs in both samples, or in over 20% of the distinct
    pairs, is a template, such as a system prompt, and forms no group.

    Args:
        texts: One sample, or two pooled samples.
        in_first: (rows,) a mask of the first of two pooled samples.
        max_group_fraction: A group with a larger fraction of the rows is also treated as a template.

    >>> pairs = [("Who?", "A tale."), ("When?", "A tale."), *((f"Why {n}?", f"Since {n}.") for n in range(8))]
    >>> group_pairs_by_shared_text(pairs)[:4]
    array([ 0,  0, -1, -1])
    """
    sample_ids = [True] * len(texts) if in_first is None else in_first.tolist()
    pairs = {(text, sample) for text, sample in zip(texts, sample_ids, strict=True) if isinstance(text, tuple)}
    occurrences = {(side, sample) for pair, sample in pairs for side in pair}
    pair_counts = Counter(side for pair, _ in pairs for side in set(pair))
    shared_sides = [
        side
        for side, count in pair_counts.items()
        if 1 < count <= _MAX_SHARED_TEXT_FRACTION * len(pairs) and not {(side, True), (side, False)} <= occurrences
    ]
    ranks = {side: rank for rank, side in enumerate(sorted(shared_sides, key=lambda side: (pair_counts[side], side)))}
    groups = np.array(
        [max(ranks.get(side, NO_GROUP) for side in text) if isinstance(text, tuple) else NO_GROUP for text in texts]
    )
    _, group_indices, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.where(sizes[group_indices] > max_group_fraction * len(texts), NO_GROUP, groups)


def infer_pair_groups(texts: list[Text] | None) -> np.ndarray | None:
    """Return `group_pairs_by_shared_text` with a unique id for each ungrouped row, or None if there is no group."""
    if texts is None or not has_pairs(texts):
        return None
    groups = group_pairs_by_shared_text(texts)
    return None if (groups == NO_GROUP).all() else assign_singleton_groups(groups)


def assign_singleton_groups(groups: np.ndarray) -> np.ndarray:
    """Replace each `NO_GROUP` in `groups` with a unique id above all the others.

    >>> assign_singleton_groups(np.array([NO_GROUP, 0, 0, NO_GROUP])).tolist()
    [1, 0, 0, 4]
    """
    return np.where(groups == NO_GROUP, groups.max() + 1 + np.arange(len(groups)), groups)
