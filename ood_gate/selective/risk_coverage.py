"""The risk-coverage table: inputs rejected against errors avoided, on the validation rows."""

from typing import TYPE_CHECKING

import numpy as np

from ood_gate.utils.fork_safety import delay_fork

if TYPE_CHECKING:
    import pandas as pd

_STEP_COUNT = 20


def build_risk_coverage_table(p_correct: np.ndarray, confidences: np.ndarray, is_correct: np.ndarray) -> pd.DataFrame:
    """Return the table of `OODGate.tradeoff`, which ranks the rows by `p_correct` and by `confidences`.

    The arguments are (rows,). The table has one row for each 5% of them rejected, lowest scores first.
    """
    with delay_fork():
        import pandas as pd

    row_count = len(is_correct)
    accepted_counts = np.unique(np.ceil(np.arange(1, _STEP_COUNT + 1) * row_count / _STEP_COUNT).astype(int))[::-1]
    errors = compute_cumulative_errors(p_correct, is_correct)[accepted_counts - 1]
    confidence_errors = compute_cumulative_errors(confidences, is_correct)[accepted_counts - 1]
    total_errors = np.sum(~is_correct)
    return pd.DataFrame(
        {
            "answered": accepted_counts / row_count,
            "handed_over": 1 - accepted_counts / row_count,
            "min_p_correct": np.sort(p_correct)[::-1][accepted_counts - 1],
            "error": errors / accepted_counts,
            "confidence_error": confidence_errors / accepted_counts,
            "errors_avoided": (total_errors - errors) / max(total_errors, 1),
            "confidence_errors_avoided": (total_errors - confidence_errors) / max(total_errors, 1),
        }
    )


def compute_cumulative_errors(scores: np.ndarray, is_correct: np.ndarray) -> np.ndarray:
    """Return (rows,): for n = 1 to rows, the error count among the n highest `scores`, interpolated within ties."""
    _, tie_ids, tie_sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    errors = np.bincount(tie_ids, ~is_correct).cumsum()
    return np.interp(np.arange(1, len(scores) + 1), [0, *tie_sizes.cumsum()], [0, *errors])
