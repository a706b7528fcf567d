"""Selective prediction: the quality of `p_correct`, of the `max_error` guarantee and of `estimate`."""
