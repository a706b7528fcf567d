"""The privacy rule for words and n-grams: a gate stores only those that at least three independent rows share."""

from dataclasses import dataclass

import numpy as np

MIN_INDEPENDENT_ROWS = 3
_MIN_TEMPLATE_ROWS = 32  # this many near-duplicates from different groups are a template, not one user's text


@dataclass(frozen=True)
class Provenance:
    """Ids for a list of distinct texts. Two texts are independent if they differ in both ids.

    Attributes:
        group_ids: (rows,) equal within one of the user's groups.
        near_duplicate_ids: (rows,) equal for versions of one text.
    """

    group_ids: np.ndarray
    near_duplicate_ids: np.ndarray

    def select_shared(self, items: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the sorted, distinct `items` that enough independent rows have. `rows` has each item's row.

        >>> provenance = Provenance(group_ids=np.arange(4), near_duplicate_ids=np.array([0, 0, 1, 2]))
        >>> provenance.select_shared(np.array([7, 7, 7, 9, 9, 9]), rows=np.array([0, 1, 2, 1, 2, 3])).tolist()
        [9]
        """
        distinct, item_indices = np.unique(items, return_inverse=True)

        def count_distinct(ids: np.ndarray) -> np.ndarray:
            codes = np.unique(ids, return_inverse=True)[1]
            pairs = np.sort(item_indices << 32 | codes[rows])
            return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=len(distinct))

        group_counts = count_distinct(self.group_ids)
        independent_counts = np.minimum(group_counts, count_distinct(self.near_duplicate_ids))
        return distinct[(independent_counts >= MIN_INDEPENDENT_ROWS) | (group_counts >= _MIN_TEMPLATE_ROWS)]
