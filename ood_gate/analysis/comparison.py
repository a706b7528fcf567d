"""Comparison of two samples: the gate's batch drift test, and the four metrics."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Literal

import numpy as np

from ood_gate.analysis.drift import analyze_batch
from ood_gate.analysis.findings import Findings, MetricResults
from ood_gate.analysis.log_chunk import LoggedPredictions
from ood_gate.detector import ScoredBatch
from ood_gate.drift.results import MIN_OBSERVATIONS
from ood_gate.exceptions import ParameterError
from ood_gate.gate import OODGate, get_state
from ood_gate.metrics.distances import METRICS, compute_vector_metric
from ood_gate.metrics.embedding import choose_encoder, embed_samples
from ood_gate.preprocessing.labels import Label
from ood_gate.stats.groups import NO_GROUP, group_pairs_by_shared_text
from ood_gate.utils.parallel import limit_blas_threads
from ood_gate.utils.samples import Samples, join_text
from ood_gate.utils.validation import as_group_ids, as_samples, require_same_kind

type Column = Sequence[object] | None

# A few seconds of encoding. A background thread has no progress bar, and cannot be cancelled.
_MAX_BACKGROUND_CHARACTERS = 300_000
_SAMPLE_NAMES = {"references": "training", "predictions": "the new sample"}  # for the metrics' parameters


def compare_samples(
    train: Samples | OODGate,
    new: Samples,
    alpha: float = 0.05,
    encoder: str | None = None,
    *,
    device: str | None = None,
    ignore: Collection[str] = (),
    labels: Column = None,
    foreign: list[Label] | Samples | Literal[False] | None = None,
    train_groups: Column = None,
    groups: Column = None,
    row_numbers: Sequence[int] | None = None,
    extra_columns: Mapping[str, Sequence[object]] | None = None,
    predictions: LoggedPredictions | None = None,
    with_metrics: bool = True,
) -> Findings:
    """Compare new rows with a training sample, or with a fitted gate.

    Args:
        train: Texts, pairs or vectors; or a gate, whose own `alpha`, `encoder`, labels and groups then apply.
        new: Rows of the same kind.
        alpha: The false-alarm rate.
        encoder: By default, the metrics' encoder, which is sensitive to a change of language.
        device: As for `OODGate`.
        ignore: As for `OODGate`.
        labels: The class of each training row.
        foreign: OOD examples, or the labels that mark them, as for `OODGate.fit`.
        train_groups: A name for each training row, equal for dependent rows.
        groups: The same for the new rows.
        row_numbers: Each new row's number in the user's file.
        extra_columns: The new rows' other columns, to show beside each row.
        predictions: The model's predictions on the new rows, for a gate after `fit_trust`.
        with_metrics: Whether to compute the four metrics.
    """
    new = as_samples(new, "the new sample")

    def analyze_new(gate: OODGate) -> tuple[Findings, ScoredBatch]:
        findings, scored = analyze_batch(gate, new, row_numbers=row_numbers, groups=groups, predictions=predictions)
        return replace(findings, extra_columns=extra_columns or {}), scored

    if isinstance(train, OODGate):
        findings, scored = analyze_new(train)
        return replace(findings, metrics=_compute_gate_metrics(train, scored, groups)) if with_metrics else findings

    train = as_samples(train, "the training sample")
    require_same_kind(new, "the new sample", train, "the training sample")
    chosen_encoder = choose_encoder([train, new], encoder)
    # The gate embeds normalized texts in int8. Its embeddings would move `wasserstein` by up to 0.8% and `jsd` by up
    # to 27% from the values that `evaluate` gives, so the metrics encode the texts again.
    embed_both = partial(embed_samples, [train, new], chosen_encoder, device)
    with ExitStack() as stack:
        if with_metrics and _should_encode_in_background(train, new):
            stack.enter_context(limit_blas_threads())
            get_embeddings = stack.enter_context(ThreadPoolExecutor(1)).submit(embed_both).result
        else:
            get_embeddings = embed_both
        gate_encoder = encoder if "language" in ignore else chosen_encoder
        gate = OODGate(alpha=alpha, encoder=gate_encoder, device=device, ignore=ignore)
        gate.fit(train, labels, groups=train_groups, foreign=foreign)
        findings, _ = analyze_new(gate)
    if not with_metrics:
        return findings
    train_vectors, new_vectors = get_embeddings()
    group_ids = _assign_group_ids(train, train_groups, new, groups)
    return replace(findings, metrics=_compute_vector_metrics(train_vectors, new_vectors, group_ids))


def compute_metrics(train: Samples, new: Samples) -> MetricResults:
    """Compute the metrics that `compare_samples` includes by default, for a caller that shows its findings first."""
    train_vectors, new_vectors = embed_samples([train, new], choose_encoder([train, new]))
    return _compute_vector_metrics(train_vectors, new_vectors, _assign_group_ids(train, None, new, None))


def _should_encode_in_background(train: Samples, new: Samples) -> bool:
    """Return whether the samples are small texts, on which fitting the gate leaves cores idle for the metrics."""
    if isinstance(train, np.ndarray) or isinstance(new, np.ndarray):
        return False
    return sum(len(join_text(text)) for text in chain(train, new)) < _MAX_BACKGROUND_CHARACTERS


def _compute_gate_metrics(gate: OODGate, scored: ScoredBatch, groups: Column) -> MetricResults:
    """Compute the metrics between the gate's drift reference and `scored`, in the gate's embedding space."""
    reference = get_state(gate).detector.drift_reference.embeddings
    note = (
        f"The metrics use the gate's own embeddings, and {len(reference):,} of its training rows. Pass the training "
        "file for the values that the evaluate library gives."
    )
    group_ids = _assign_group_ids(reference, None, scored.samples, groups)
    return _compute_vector_metrics(reference, scored.embeddings, group_ids, [note])


def _assign_group_ids(train: Samples, train_groups: Column, new: Samples, new_groups: Column) -> np.ndarray:
    """Return a group id for each row of `train` and then of `new`. By default, pairs with a common text are a group."""
    row_count = len(train) + len(new)
    group_ids = np.full(row_count, NO_GROUP)
    if isinstance(new, list):
        texts = train + new if isinstance(train, list) else new
        group_ids[-len(texts) :] = group_pairs_by_shared_text(texts, np.arange(len(texts)) < len(texts) - len(new))
    if train_groups is not None:
        group_ids[: len(train)] = row_count + as_group_ids(train_groups, "train_groups", len(train))
    if new_groups is not None:
        group_ids[len(train) :] = 2 * row_count + as_group_ids(new_groups, "groups", len(new))
    return group_ids


def _compute_vector_metrics(
    train: np.ndarray, new: np.ndarray, group_ids: np.ndarray, notes: Sequence[str] = ()
) -> MetricResults:
    """Compute each metric that accepts the two samples, and record why the others were skipped."""
    values: dict[str, float] = {}
    skipped = {}
    for name in METRICS:
        try:
            values |= compute_vector_metric(name, train, new, groups=group_ids)
        except ParameterError as error:  # too few rows, or a zero vector
            skipped[name] = error.render(lambda parameter: _SAMPLE_NAMES.get(parameter.name, str(parameter)))
    notes = [*notes, *(f"{name} was left out. {reason}" for name, reason in skipped.items())]
    if values and min(len(train), len(new)) < MIN_OBSERVATIONS:
        notes.append(f"With fewer than {MIN_OBSERVATIONS} rows in a sample, a large p-value says nothing.")
    if "wasserstein_error" in values:
        notes.append(f"At this size wasserstein is an estimate, within about {values['wasserstein_error']:.3f}.")
    return MetricResults(values, skipped, notes)
