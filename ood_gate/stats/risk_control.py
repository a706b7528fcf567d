"""A score threshold above which the error rate is at most `max_error`, with the probability `CONFIDENCE`.

This is Learn then Test (Angelopoulos, Bates, Candès, Jordan and Lei, 2021) with fixed-sequence testing. A threshold
that accepts n held-out rows, k of them wrong, has the exact p-value P(Binomial(n, max_error) <= k) for the null
hypothesis that its error rate exceeds `max_error`. Thresholds are tested in decreasing order, each at the full level,
until one fails.
"""

import numpy as np
from scipy import special

CONFIDENCE = 0.9
_ROUND_ERROR_RATES = np.concatenate([np.arange(1, 10) / 1000, np.arange(2, 20) / 200, np.arange(10, 100) / 100])


def find_threshold(p_correct: np.ndarray, correct: np.ndarray, max_error: float) -> float | None:
    """Return the lowest `p_correct` to accept, or None if no threshold can guarantee `max_error`.

    Args:
        p_correct: (rows,) each held-out prediction's estimated probability of being correct. If it is poorly
            calibrated, fewer inputs are accepted, but the guarantee holds.
        correct: (rows,) whether each prediction was correct.
        max_error: The highest acceptable error rate among accepted inputs.

    >>> p_correct = np.linspace(1, 0.5, 400)
    >>> round(find_threshold(p_correct, p_correct > 0.7, max_error=0.02), 2)
    0.76
    """
    if not len(p_correct):
        return None
    order = np.argsort(-p_correct)
    scores = p_correct[order]
    allowed_errors = _count_allowed_errors(len(scores), max_error)

    # Test only the smallest set that allows each number of errors. Tied rows are accepted or rejected together.
    is_candidate = np.diff(allowed_errors, prepend=-1) > 0
    is_candidate[-1] = True
    last_rows = np.unique(np.searchsorted(-scores, -scores[is_candidate], side="right") - 1)
    allowed_errors = allowed_errors[last_rows]
    if allowed_errors[-1] < 0:
        return None

    # One error often ends a sequence that starts at the highest threshold. Any start is valid if it does not depend on
    # `correct`, so start where the scores predict the highest probability of passing.
    expected_errors = np.cumsum(1 - scores)[last_rows]
    start = int(np.argmax(special.pdtr(allowed_errors, expected_errors)))

    errors = np.cumsum(~correct[order])[last_rows]
    passes = np.logical_and.accumulate(errors[start:] <= allowed_errors[start:])
    if not passes[0]:
        return None
    return float(scores[last_rows[start:][passes][-1]])


def find_min_max_error(p_correct: np.ndarray, correct: np.ndarray, above: float = 0.0) -> float | None:
    """Return the lowest round `max_error` greater than `above` for which `find_threshold` succeeds, or None."""
    candidates = _ROUND_ERROR_RATES[above < _ROUND_ERROR_RATES].tolist()
    return next((rate for rate in candidates if find_threshold(p_correct, correct, rate) is not None), None)


def get_min_validation_size(max_error: float) -> int:
    """Return the number of rows needed to guarantee `max_error` when all of their predictions are correct."""
    return int(np.ceil(np.log(1 - CONFIDENCE) / np.log1p(-max_error)))


def _count_allowed_errors(row_count: int, max_error: float) -> np.ndarray:
    """For n = 1 to `row_count`, return the largest number of errors that passes the test, or -1 if 0 errors fail.

    This bisects the binomial CDF, since `scipy.stats.binom.ppf` would add half a second of imports to `check`.
    """
    sizes = np.arange(1, row_count + 1)
    passing = np.full(row_count, -1)
    failing = sizes.copy()
    while (failing - passing > 1).any():
        middle = (passing + failing + 1) // 2
        passes = special.bdtr(middle, sizes, max_error) <= 1 - CONFIDENCE
        passing = np.where(passes, middle, passing)
        failing = np.where(passes, failing, middle)
    return passing
