"""Compute a metric between two samples of texts or vectors: assign groups, embed, and call `distances`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ood_gate.encoders import Encoder
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.metrics.distances import DEFAULT_PERMUTATIONS, DEFAULT_SEED, compute_vector_metric, validate_options
from ood_gate.metrics.embedding import choose_encoder, embed_samples, number_distinct_rows
from ood_gate.stats.groups import group_pairs_by_shared_text
from ood_gate.utils.samples import Samples, concatenate_samples, take_samples
from ood_gate.utils.validation import as_group_ids, as_rows, require_same_kind


def compute_metric(
    name: str,
    references: Samples,
    predictions: Samples,
    *,
    encoder: Encoder | None = None,
    device: object = None,
    permutations: int = DEFAULT_PERMUTATIONS,
    groups: Iterable[object] | None = None,
    seed: int = DEFAULT_SEED,
    paper: bool = False,
    per_row: bool = False,
) -> dict[str, Any]:
    """Embed two validated samples with `encoder`, and return the result of `compute_vector_metric`.

    `groups` holds group names, in one list for all rows or in one list for each sample. By default, text pairs that
    share a text form a group.

    >>> compute_metric("wasserstein", ["A dull film."], ["A dull film."], permutations=0)
    {'wasserstein': 0.0}
    """
    require_same_kind(predictions, "predictions", references, "references")
    validate_options(name, len(references), len(predictions), permutations, seed, paper)
    if paper and per_row:
        raise ParameterError(
            t"{Parameter('per_row', True)} needs every prediction, but the 'paper' configuration draws 20. Load the "
            t"metric without that configuration."
        )
    encoder = choose_encoder([references, predictions], encoder)
    group_ids = _resolve_group_ids(groups, references, predictions)
    if paper:
        from ood_gate.metrics.distances.paper import sample_row_indices

        pooled = concatenate_samples([references, predictions])
        indices = sample_row_indices(number_distinct_rows(pooled), len(references), seed)
        is_reference = indices < len(references)
        references, predictions = (take_samples(pooled, indices[mask]) for mask in (is_reference, ~is_reference))
        group_ids = None if group_ids is None else group_ids[indices]
    first, second = embed_samples([references, predictions], encoder, device)
    return compute_vector_metric(
        name, first, second, permutations=permutations, groups=group_ids, seed=seed, paper=paper, per_row=per_row
    )


def _resolve_group_ids(groups: Iterable[object] | None, references: Samples, predictions: Samples) -> np.ndarray | None:
    """Return a group id for each reference and then each prediction, or None for vectors without `groups`."""
    row_count = len(references) + len(predictions)
    if groups is None:
        if isinstance(references, list) and isinstance(predictions, list):
            return group_pairs_by_shared_text(references + predictions, np.arange(row_count) < len(references))
        return None
    names = list(as_rows(groups, "groups"))
    has_list_per_sample = len(names) == 2 and not any(np.isscalar(entry) for entry in names)
    if has_list_per_sample:
        reference_ids = as_group_ids(names[0], "`groups[0]`", len(references))
        prediction_ids = as_group_ids(names[1], "`groups[1]`", len(predictions))
        return np.concatenate([reference_ids, prediction_ids + len(references)])
    return as_group_ids(names, "groups", row_count)
