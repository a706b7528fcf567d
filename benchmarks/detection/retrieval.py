"""Detection of questions that no indexed passage covers, compared with the top cosine similarity."""

import random
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.detection.evaluation import Metrics, compute_auroc, compute_percentage, score_with_gate
from ood_gate import OODGate, encoders
from ood_gate.utils.samples import Text

ENCODERS = (encoders.ENGLISH, "intfloat/e5-small-v2")
_PASSAGE_COUNT = 600
_QUESTION_COUNT = 1000


def measure_retrieval(data_directory: Path, split: str, encoder_names: Sequence[str] = ENCODERS) -> dict[str, Metrics]:
    """Return the metrics of the gate and of the top cosine similarity, for each encoder.

    SQuAD's first passages are indexed. The OOD questions are about the articles at the end of the file.
    """
    file_name = "validation.jsonl.gz" if split == "test" else "train.jsonl.gz"
    records = data.read_records(data_directory / "study/squad" / file_name)
    contexts = list(dict.fromkeys(record["context"] for record in records))
    passages = contexts[:_PASSAGE_COUNT]

    def select_questions(selected_contexts: set[str]) -> list[Text]:
        questions = [record["question"] for record in records if record["context"] in selected_contexts]
        return random.Random(0).sample(questions, len(questions))

    covered = select_questions(set(passages))
    calibration, in_domain = covered[: _QUESTION_COUNT // 2], covered[-_QUESTION_COUNT:]
    ood = select_questions(set(contexts[2 * _PASSAGE_COUNT :]))[:_QUESTION_COUNT]
    metrics = {}
    for name in encoder_names:
        gate = OODGate(encoder=name).fit(passages, calibration=calibration)
        in_domain_distances, in_domain_flags = score_with_gate(gate, in_domain)
        ood_distances, _ = score_with_gate(gate, ood)
        metrics[f"{name}, gate"] = _compute_metrics(in_domain_distances, ood_distances)
        metrics[f"{name}, gate"]["at_alpha"] = compute_percentage(in_domain_flags)

        encoder = encoders.load(name)
        passage_vectors = encoder.embed([*passages], "document")
        scores = [-(encoder.embed(questions) @ passage_vectors.T).max(axis=1) for questions in (in_domain, ood)]
        metrics[f"{name}, top cosine"] = _compute_metrics(*scores)
    return metrics


def _compute_metrics(in_domain_scores: np.ndarray, ood_scores: np.ndarray) -> Metrics:
    """Return "auroc", and "caught_at_5": the recall at the threshold that flags 5% of the in-domain rows."""
    recall = compute_percentage(ood_scores > np.quantile(in_domain_scores, 0.95))
    return {"auroc": compute_auroc(in_domain_scores, ood_scores), "caught_at_5": recall}
