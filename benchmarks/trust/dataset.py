"""Labelled predictions with the gate's features, from which validation sets and traffic are sampled."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.study.analysis import StudyResults, list_cells
from benchmarks.study.sources import OPTION_COUNT, SOURCES
from benchmarks.trust.models import Probabilities
from benchmarks.trust.problems import TrustProblem
from ood_gate import OODGate
from ood_gate.adapters import Predictions
from ood_gate.gate import get_state
from ood_gate.selective.correctness import CorrectnessModel
from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.selective.predictor import SelectivePredictor

_MIN_CORRECT_F1 = 0.5
# A QA model chooses among very many spans, so a guess is almost never correct.
_STUDY_CLASS_COUNTS = {"sentiment": 2, "nli": 2, "choice": OPTION_COUNT, "qa": 100}


@dataclass(frozen=True)
class PredictionDataset:
    """A classifier's predictions on labelled rows.

    Attributes:
        features: The gate's features of each row.
        classes: The labels that the classifier can predict.
        labels: (rows,) the true labels.
        predicted_labels: (rows,).
        confidences: (rows,) the probability of the predicted label.
        probabilities: (rows, classes), or None if only the confidences were stored.
        subsets: (rows,) the name of each row's subset.
    """

    features: CorrectnessFeatures
    classes: list[str]
    labels: np.ndarray
    predicted_labels: np.ndarray
    confidences: np.ndarray
    probabilities: np.ndarray | None
    subsets: np.ndarray

    @classmethod
    def from_problem(
        cls, problem: TrustProblem, features: CorrectnessFeatures, probabilities_by_subset: Probabilities
    ) -> PredictionDataset:
        probabilities = np.concatenate([probabilities_by_subset[name] for name in problem.subsets])
        return cls(
            features,
            problem.classes,
            labels=np.array([record["label"] for records in problem.subsets.values() for record in records]),
            predicted_labels=np.array(problem.classes)[probabilities.argmax(axis=1)],
            confidences=probabilities.max(axis=1).astype(float),
            probabilities=probabilities,
            subsets=np.array([name for name, records in problem.subsets.items() for _ in records]),
        )

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def is_correct(self) -> np.ndarray:
        return self.labels == self.predicted_labels

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.predicted_labels.tolist(), self.confidences)

    def take(self, indices: np.ndarray) -> PredictionDataset:
        return PredictionDataset(
            self.features.take(indices),
            self.classes,
            self.labels[indices],
            self.predicted_labels[indices],
            self.confidences[indices],
            None if self.probabilities is None else self.probabilities[indices],
            self.subsets[indices],
        )

    def select_subsets(self, *names: str) -> PredictionDataset:
        return self.take(np.flatnonzero(np.isin(self.subsets, names)))

    def shuffle_indices(self, subset: str, rng: np.random.Generator) -> np.ndarray:
        """Return the indices of the rows of `subset`, in random order."""
        return rng.permutation(np.flatnonzero(self.subsets == subset))

    def fit_predictor(self) -> SelectivePredictor:
        """Return what `fit_trust` fits when these are its validation rows."""
        return SelectivePredictor(CorrectnessModel.fit(self.features, self.predictions, self.labels, self.classes))


def extract_gate_features(problem: TrustProblem, *, uses_labels: bool) -> CorrectnessFeatures:
    """Return a default gate's features of all unseen rows. They do not depend on the classifier or on the sample."""
    labels = [record["label"] for record in problem.train] if uses_labels else None
    state = get_state(OODGate().fit([record["text"] for record in problem.train], labels))
    texts = [record["text"] for records in problem.subsets.values() for record in records]
    return CorrectnessFeatures.concatenate([state.extract_features(scored) for scored in state.score_in_chunks(texts)])


def iter_study_datasets(study: StudyResults) -> Iterator[tuple[str, PredictionDataset]]:
    """Yield each model of the study that beats chance, with its three test sets as subsets.

    The study stores only each row's score, confidence and distance, so the labels are placeholders.
    """
    gate_cells = study.read_cells("gate")
    for name in study.models_above_chance:
        cells = list_cells(study.performance, name)
        scores = np.concatenate([study.cells[cell]["scores"] for cell in cells])
        other_classes = [f"other {number}" for number in range(2, _STUDY_CLASS_COUNTS[SOURCES[name].task])]
        dataset = PredictionDataset(
            CorrectnessFeatures(np.concatenate([gate_cells[cell]["distances"] for cell in cells])),
            classes=["predicted", "other", *other_classes],
            labels=np.where(scores >= _MIN_CORRECT_F1, "predicted", "other"),
            predicted_labels=np.full(len(scores), "predicted"),
            confidences=np.concatenate([study.cells[cell]["confidences"] for cell in cells]),
            probabilities=None,
            subsets=np.concatenate([[cell[1]] * len(study.cells[cell]["scores"]) for cell in cells]),
        )
        yield name, dataset
