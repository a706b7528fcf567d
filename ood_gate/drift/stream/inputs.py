"""Conversion of the arguments of `Monitor.update` and `Monitor.update_distances` to stream inputs."""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ood_gate.detector import Detector, ScoredBatch
from ood_gate.exceptions import Parameter, ParameterError, ParameterTypeError
from ood_gate.utils.samples import Text
from ood_gate.utils.validation import as_group_ids


class StreamInput(NamedTuple):
    """One input of a stream. One that is known by its distance alone has no p-value, reference count or embedding.

    Attributes:
        key: Equal for exact duplicates.
        distance: As in a verdict.
        is_blank: Whether the text is blank.
        p_value: As in a verdict.
        reference_count: The input's copies in the reference's dataset.
        embedding: (dimensions,).
        group_hash: Equal within a dependency group, or None for an independent input.
    """

    key: int
    distance: float
    is_blank: bool
    p_value: float = 1.0
    reference_count: int | None = None
    embedding: np.ndarray | None = None
    group_hash: int | None = None


def convert_scored_batch(detector: Detector, scored: ScoredBatch) -> list[StreamInput]:
    """Return an input for each row of `scored`. Pairs with the same longer text are a dependency group."""
    rows = zip(
        detector.hash_rows(scored).tolist(),
        scored.distances.tolist(),
        scored.is_blank.tolist(),
        scored.p_values.tolist(),
        detector.drift_reference.count_copies(scored.batch).tolist(),
        (
            embedding if has_topic else None
            for embedding, has_topic in zip(scored.embeddings, scored.has_topic, strict=True)
        ),
        map(_hash_longer_text, scored.texts) if scored.texts else [None] * len(scored),
        strict=True,
    )
    return [StreamInput(*row) for row in rows]


def convert_distances(distances: ArrayLike, blank_distance: float) -> list[StreamInput]:
    """Validate `distances`, and return an input for each. Those equal to `blank_distance` are blank."""
    values = _parse_distances(distances)
    keys = values.view(np.int64).tolist()  # duplicates have equal distances
    is_blank = np.isclose(values, blank_distance, rtol=1e-6, atol=0).tolist()
    return [StreamInput(*row) for row in zip(keys, values.tolist(), is_blank, strict=True)]


def assign_groups(inputs: list[StreamInput], groups: Iterable[object] | None) -> list[StreamInput]:
    """Return `inputs` with the hashes of the names in `groups`, or unchanged if `groups` is None."""
    if groups is None:
        return inputs
    names = [groups] if isinstance(groups, str) else list(groups)
    as_group_ids(names, "groups", len(inputs))  # for validation only: the ids would differ between calls
    hashes = (zlib.crc32(str(name).encode(errors="replace")) for name in names)
    return [item._replace(group_hash=group_hash) for item, group_hash in zip(inputs, hashes, strict=True)]


def _hash_longer_text(text: Text) -> int | None:
    return None if isinstance(text, str) else zlib.crc32(max(text, key=len).encode())


def _parse_distances(distances: ArrayLike) -> np.ndarray:
    try:
        values = np.array(list(distances) if isinstance(distances, Iterable) else [distances], np.float64)
    except TypeError, ValueError:
        values = None
    if values is None or values.ndim != 1:
        raise ParameterTypeError(
            t"{Parameter('distances')} must be numbers, one for each input. Pass each verdict's `distance`."
        )
    if not np.isfinite(values).all():
        index = np.isfinite(values).argmin()
        raise ParameterError(
            t"Row {index} of {Parameter('distances')} is {values[index]}. Pass each verdict's `distance`, or omit it."
        )
    return values
