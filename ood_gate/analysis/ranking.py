"""The order in which rows are listed for review."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import ArrayLike


def rank_by_distance(
    distances: ArrayLike, keys: Sequence[Hashable | None], is_blank: ArrayLike, *, drop_repeats: bool = False
) -> list[int]:
    """Return row indices by decreasing distance, with repeats and then blanks last, where they displace no other row.

    Args:
        distances: (rows,). Ties keep their order.
        keys: A row is a repeat if a higher-ranked row has an equal key. A key of None is never a repeat.
        is_blank: (rows,) mask.
        drop_repeats: Whether to omit repeats, repeated blanks included.

    >>> rank_by_distance([9, 5, 5, 1], ["", "a", "a", "b"], [True, False, False, False])
    [1, 3, 2, 0]
    """
    blank_mask = np.asarray(is_blank, bool)
    seen_keys = set()
    distinct, repeats, blanks = [], [], []
    for index in np.argsort(-np.asarray(distances), kind="stable").tolist():
        is_repeat = keys[index] is not None and keys[index] in seen_keys
        seen_keys.add(keys[index])
        if is_repeat and drop_repeats:
            continue
        if blank_mask[index]:
            blanks.append(index)
        elif is_repeat:
            repeats.append(index)
        else:
            distinct.append(index)
    return distinct + repeats + blanks
