"""Matching of three namings of the classes: the model's labels, the true labels and the training labels."""

import re
import reprlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from scipy.optimize import linear_sum_assignment

_MIN_RENAMING_GAIN = 0.25  # in agreement; a renaming that gains more shows that the names denote other classes
_MIN_MISMATCH_ROWS = 10  # with fewer rows, a mismatch of names is not tested
_MIN_SAME_CLASS_FRACTION = 0.8  # of the rows of two names, which must coincide for the names to denote one class
_MIN_OOD_LABEL_ROWS = 5  # a rarer label may be a class that the model has not predicted yet
_REMEDY = "Write the labels as the model writes them."


@dataclass(frozen=True)
class LabelVocabulary:
    """The labels that a model predicts.

    Attributes:
        names: The labels, as text.
        is_complete: Whether the model lists them, in this order. If not, they are its predictions on validation rows.
        other_names: If `names` is incomplete, the other validation labels, which the model may also predict.
    """

    names: list[str]
    is_complete: bool
    other_names: list[str] = field(default_factory=list)

    def translate_labels(self, labels: list[str], predictions: list[str]) -> list[str]:
        """Return the true `labels` in the model's spelling. A label that the model cannot predict is unchanged.

        If no label matches by name, numbers are read as indices into `names`.
        """
        names = list(dict.fromkeys([*self.names, *predictions]))
        if matches := match_labels(labels, names):
            return [matches.get(label, label) for label in labels]
        if self.is_complete and (matches := match_labels(labels, map(str, range(len(self.names))))):
            translated = [self.names[int(matches[label])] if label in matches else label for label in labels]
            _validate_numbering(labels, translated, predictions)
            return translated
        # One unmatched label on all rows may be an OOD label, such as "other". Several, or a number, are a mismatch.
        if len(set(labels)) > 1 or any(map(_is_number, labels)):
            raise _build_no_match_error(labels, names)
        return labels

    def compute_ood_mask(self, labels: list[str], training_classes: Sequence[str]) -> np.ndarray:
        """Return (rows,): True where the translated label in `labels` is none of the model's classes."""
        known = set(self.names)
        if not self.is_complete:
            known.update(match_labels(labels, training_classes))
            known.update(label for label, count in Counter(labels).items() if count < _MIN_OOD_LABEL_ROWS)
        return np.array([label not in known for label in labels])


def match_labels(labels: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """Map each of `labels` to the one of `names` that is equal, or else equal after normalization, if there is one.

    Example:
        >>> match_labels(["positive", "1.0", "other"], ["POSITIVE", "LABEL_1"])
        {'positive': 'POSITIVE', '1.0': 'LABEL_1'}
    """
    exact = dict.fromkeys(names)
    normalized = {_normalize_label(name): name for name in exact}
    matches = {
        label: label if label in exact else normalized.get(_normalize_label(label)) for label in dict.fromkeys(labels)
    }
    return {label: name for label, name in matches.items() if name is not None}


def validate_label_naming(labels: list[str], translated: list[str], predictions: list[str], names: list[str]) -> None:
    """Raise a ValueError if the validation `labels` appear to name the model's classes, `names`, in another way."""
    if set(translated).isdisjoint(names):
        raise _build_no_match_error(labels, names)
    if any(map(_is_number, labels)):
        _validate_numbering(labels, translated, predictions)

    label_counts = Counter(translated)
    prediction_counts = Counter(predictions)
    for (label, prediction), count in Counter(zip(translated, predictions, strict=True)).items():
        are_unmatched = label not in names and prediction not in label_counts
        max_count = max(label_counts[label], prediction_counts[prediction])
        if are_unmatched and count >= max(_MIN_MISMATCH_ROWS, _MIN_SAME_CLASS_FRACTION * max_count):
            raise ValueError(
                f"The model never predicts {label!r} and no row is labelled {prediction!r}, but the two coincide "
                f"on {count} rows, so they appear to be one class. {_REMEDY}"
            )


def map_labels_to_classes(
    names: list[str], predictions: list[str], predicted_classes: list[str], classes: list[str]
) -> dict[str, str]:
    """Map the model's labels, `names`, to the training `classes`.

    They are matched by name, unless a renaming makes the model's `predictions` agree much better with the detector's
    `predicted_classes` on the same rows.
    """
    by_name = match_labels(names, classes)
    by_agreement = _find_best_renaming(predictions, predicted_classes)
    named_agreement = _compute_agreement([by_name.get(label) for label in predictions], predicted_classes)
    best_agreement = _compute_agreement([by_agreement.get(label) for label in predictions], predicted_classes)
    return by_agreement if best_agreement > named_agreement + _MIN_RENAMING_GAIN else by_name


def _build_no_match_error(labels: list[str], names: list[str]) -> ValueError:
    return ValueError(
        f"No label matches the model's: the labels are {reprlib.repr(sorted(set(labels)))}, but the model predicts "
        f"{reprlib.repr(names)}. {_REMEDY} Rows in none of its classes can share one label, such as 'other'."
    )


def _validate_numbering(labels: list[str], translated: list[str], predictions: list[str]) -> None:
    """Raise a ValueError if a renaming of the numeric `labels` agrees much better with `predictions`."""
    if len(labels) < _MIN_MISMATCH_ROWS:
        return
    # The renaming is fitted on half of the rows and tested on the others, since with many classes it overfits.
    renaming = _find_best_renaming(labels[::2], predictions[::2])
    renamed_agreement = _compute_agreement([renaming.get(label) for label in labels[1::2]], predictions[1::2])
    agreement = _compute_agreement(translated, predictions)
    if renamed_agreement > agreement + _MIN_RENAMING_GAIN + 1 / np.sqrt(len(labels)):
        raise ValueError(
            f"The labels appear to be numbered differently from the model's classes: {agreement:.0%} of its "
            f"predictions match them, but {renamed_agreement:.0%} would with {reprlib.repr(renaming)}. {_REMEDY}"
        )


def _find_best_renaming(sources: list[str], targets: list[str]) -> dict[str, str]:
    """Return the one-to-one renaming of `sources` under which the most rows equal `targets` (the Hungarian method)."""
    source_names, source_codes = np.unique(sources, return_inverse=True)
    target_names, target_codes = np.unique(targets, return_inverse=True)
    counts = np.zeros((len(source_names), len(target_names)), np.int32)
    np.add.at(counts, (source_codes, target_codes), 1)
    pairs = zip(*linear_sum_assignment(counts, maximize=True), strict=True)
    return {str(source_names[row]): str(target_names[column]) for row, column in pairs if counts[row, column]}


def _compute_agreement(first: Sequence[str | None], second: Sequence[str]) -> float:
    return float(np.mean([a == b for a, b in zip(first, second, strict=True)]))


@lru_cache(maxsize=4096)  # every prediction repeats one of the model's few labels
def _normalize_label(label: str) -> str:
    """Return one spelling for `1`, `1.0`, `True` and `LABEL_1`, and for a name in any letter case."""
    label = label.strip().casefold()
    number = re.fullmatch(r"(?:label_)?(-?\d+)(?:\.0+)?", label)
    return number[1] if number else {"false": "0", "true": "1"}.get(label, label)


def _is_number(label: str) -> bool:
    return _normalize_label(label).isdecimal()
