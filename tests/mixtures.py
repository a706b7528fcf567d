"""Samples for the drift tests: vectors from a Gaussian mixture whose first six components are in-domain."""

import numpy as np
from support import FILMS

SHUFFLED_FILMS = np.random.default_rng(1).permutation(FILMS).tolist()  # the file is sorted
CLASS_NAMES = np.array(list("abcdef"))
SKEWED_WEIGHTS = [0.5, 0.1, 0.1, 0.1, 0.1, 0.1]
_CENTRES = 2 * np.random.default_rng(7).normal(size=(9, 32))


def sample_classes(row_count, seed, weights=None):
    """Return the class indices of `sample_in_domain` with the same arguments."""
    return np.random.default_rng([seed, 1]).choice(6, row_count, p=weights)


def sample_in_domain(row_count, seed, weights=None):
    return _sample_components(sample_classes(row_count, seed, weights), seed)


def sample_topic(row_count, seed, component=6):
    return _sample_components([component] * row_count, seed + 100 * component)


def sample_scattered_ood(row_count, seed=0):
    """Return OOD rows that form no cluster."""
    return 3 * np.random.default_rng([seed, 3]).normal(size=(row_count, 32))


def sample_groups(group_count, group_size, seed):
    """Return in-domain rows that are close to the others of their group, and each row's group."""
    rows = np.repeat(sample_in_domain(group_count, seed), group_size, axis=0)
    noise = 0.4 * np.random.default_rng([seed, 6]).normal(size=rows.shape)
    return rows + noise, np.repeat(range(group_count), group_size)


def add_retries(rows, seed):
    """Repeat each of `rows` two or three times."""
    return np.repeat(rows, np.random.default_rng([seed, 4]).integers(2, 4, len(rows)), axis=0)


def add_frequent_duplicate(rows, seed, fraction=0.1):
    """Replace about `fraction` of `rows` by one fixed vector."""
    rows = rows.copy()
    rows[np.random.default_rng([seed, 5]).random(len(rows)) < fraction] = _CENTRES[8]
    return rows


def _sample_components(components, seed):
    return _CENTRES[components] + np.random.default_rng([seed, 2]).normal(size=(len(components), 32))
