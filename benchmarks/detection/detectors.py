"""The gate's configurations and its peers. Each is fitted on a problem, and returns a score function.

torch and the peers are imported on demand, so that the gate can be measured without them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain
from typing import Any

import numpy as np

from benchmarks.detection.evaluation import ScoreFunction, score_with_gate
from benchmarks.detection.problem import DetectionProblem
from benchmarks.provenance import RequestedPrecision
from benchmarks.study.profiles import MPNET, TrainingConfig
from benchmarks.study.sources import Row
from ood_gate import OODGate, encoders
from ood_gate.numerics.linalg import l2_normalize
from ood_gate.utils.samples import Text, join_text

ALPHA = 0.05
_MAX_MINILM_TOKENS = 254  # the window of sentence-transformers, less the two special tokens
_CLASSIFIER_STEP_COUNT = 1500
_CLASSIFIER_BATCH_SIZE = 32
_CLASSIFIER_MAX_LENGTH = 64
_peer_embeddings: dict[tuple[str, str], np.ndarray] = {}  # by model and text


@dataclass(frozen=True)
class DetectorSpec:
    """How to fit a detector, and what its provenance records. See `Measurement` for `packages` and `precision`."""

    fit: Callable[[DetectionProblem], ScoreFunction]
    packages: tuple[str, ...] = ()
    precision: RequestedPrecision | None = "int8"
    requires_labels: bool = False


def _fit_gate(
    problem: DetectionProblem, *, uses_labels: bool, fine_tune: bool = False, encoder: str | None = None
) -> ScoreFunction:
    gate = OODGate(encoder=encoder).fit(problem.train, problem.labels if uses_labels else None, fine_tune=fine_tune)
    return partial(score_with_gate, gate)


def _fit_gate_with_hidden_states(problem: DetectionProblem) -> ScoreFunction:
    gate = OODGate(_get_classifier(problem), hidden_states=True)
    return partial(score_with_gate, gate.fit(problem.train, problem.labels, calibration=problem.calibration))


def _fit_pyod(problem: DetectionProblem, *, quality: str, model: str) -> ScoreFunction:
    import transformers
    from pyod.models.embedding import EmbeddingOD

    transformers.set_seed(0)
    detector = EmbeddingOD.for_text(quality, encoder=lambda texts: _embed_for_peer(model, texts), contamination=ALPHA)
    detector.fit([join_text(text) for text in problem.train])

    def score_texts(texts: list[Text]) -> tuple[Any, Any]:
        scores = detector.decision_function([join_text(text) for text in texts])
        return scores, scores > detector.threshold_

    return score_texts


def _fit_cleanlab(problem: DetectionProblem) -> ScoreFunction:
    """Fit cleanlab, whose scores are low for outliers. The threshold is the `ALPHA` quantile of the training scores."""
    from cleanlab.outlier import OutOfDistribution

    detector = OutOfDistribution()
    train_scores = detector.fit_score(features=_embed_for_peer("minilm", problem.train), verbose=False)
    threshold = np.quantile(train_scores, ALPHA)

    def score_texts(texts: list[Text]) -> tuple[Any, Any]:
        scores = detector.score(features=_embed_for_peer("minilm", texts))
        return -scores, scores < threshold

    return score_texts


def _fit_softmax(problem: DetectionProblem) -> ScoreFunction:
    """Fit the maximum-softmax-probability baseline, with a threshold from the calibration rows."""
    classifier = _get_classifier(problem)

    def compute_uncertainty(texts: list[Text]) -> np.ndarray:
        outputs = classifier(texts, truncation=True, batch_size=_CLASSIFIER_BATCH_SIZE)
        return np.array([1 - output["score"] for output in outputs])

    threshold = np.quantile(compute_uncertainty(problem.calibration), 1 - ALPHA)
    return lambda texts: (scores := compute_uncertainty(texts), scores > threshold)


def _embed_for_peer(model: str, texts: list[Text]) -> np.ndarray:
    """Return the embeddings of sentence-transformers, which truncates each text to the model's window.

    To save hours, they are computed in bf16 where the processor supports it, and shared between the peers.
    """
    strings = [join_text(text) for text in texts]
    if missing := [text for text in dict.fromkeys(strings) if (model, text) not in _peer_embeddings]:
        if model == "mpnet":
            vectors = _load_mpnet().encode(missing, batch_size=16)
        else:
            encoder: Any = encoders.load(encoders.ENGLISH)
            truncated = [[*chain(*encoder.split_texts([text]).contents)][:_MAX_MINILM_TOKENS] for text in missing]
            vectors = l2_normalize(encoder.encode_windows(truncated))
        _peer_embeddings.update({(model, text): vector for text, vector in zip(missing, vectors, strict=True)})
    return np.array([_peer_embeddings[model, text] for text in strings], np.float32)


@cache
def _load_mpnet() -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(MPNET)


def _get_classifier(problem: DetectionProblem) -> Any:
    assert problem.labels
    pairs = zip(problem.train, problem.labels, strict=True)
    return _fine_tune_classifier(tuple(Row(join_text(text), label=label) for text, label in pairs))


@cache
def _fine_tune_classifier(rows: tuple[Row, ...]) -> Any:
    """Return a pipeline of MiniLM fine-tuned on `rows`, which represents the user's own model."""
    import transformers

    from benchmarks.study.heads import ClassificationHead
    from benchmarks.study.training import fine_tune

    transformers.set_seed(0)
    head = ClassificationHead(encoders.ENGLISH, _CLASSIFIER_MAX_LENGTH, class_count=max(row.label for row in rows) + 1)
    epoch_count = min(4, max(2, round(_CLASSIFIER_STEP_COUNT * _CLASSIFIER_BATCH_SIZE / len(rows))))
    config = TrainingConfig(len(rows), 0, _CLASSIFIER_MAX_LENGTH, 3e-4, _CLASSIFIER_BATCH_SIZE, epoch_count)
    fine_tune(head, rows, config, seed=0, name="the classifier")
    head.tokenizer.model_max_length = _CLASSIFIER_MAX_LENGTH
    return transformers.pipeline("text-classification", head.model.eval(), tokenizer=head.tokenizer)


DETECTORS = {
    "gate": DetectorSpec(partial(_fit_gate, uses_labels=False)),
    "gate+labels": DetectorSpec(partial(_fit_gate, uses_labels=True), requires_labels=True),
    "gate+fine-tune": DetectorSpec(
        partial(_fit_gate, uses_labels=True, fine_tune=True), ("torch",), requires_labels=True
    ),
    "fast": DetectorSpec(partial(_fit_gate, uses_labels=False, encoder="fast"), precision=None),
    "fast+labels": DetectorSpec(
        partial(_fit_gate, uses_labels=True, encoder="fast"), precision=None, requires_labels=True
    ),
    "mpnet+labels": DetectorSpec(
        partial(_fit_gate, uses_labels=True, encoder=MPNET), ("sentence-transformers",), "float", requires_labels=True
    ),
    "gate+model": DetectorSpec(_fit_gate_with_hidden_states, ("transformers",), requires_labels=True),
    "cleanlab": DetectorSpec(_fit_cleanlab, ("cleanlab",), "float"),
    "pyod-fast": DetectorSpec(partial(_fit_pyod, quality="fast", model="minilm"), ("pyod",), "float"),
    "pyod-default": DetectorSpec(
        partial(_fit_pyod, quality="balanced", model="mpnet"), ("pyod", "sentence-transformers"), "float"
    ),
    "softmax": DetectorSpec(_fit_softmax, ("transformers",), "float", requires_labels=True),
}
