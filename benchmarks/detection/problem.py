"""The data on which a detector is fitted and evaluated."""

from dataclasses import dataclass, field

from ood_gate.utils.samples import Text


@dataclass(frozen=True)
class DetectionProblem:
    """A training set, and disjoint test sets.

    Attributes:
        train: The training rows.
        labels: The class index of each training row, if the dataset has classes.
        calibration: In-domain rows for the detectors that need a calibration set.
        in_domain: The in-domain test rows.
        ood: The OOD test sets, by name.
        unused: In-domain rows that are neither training rows nor test rows. Traffic is drawn from them.
        unused_labels: Their class indices.
        unused_ood: OOD rows that are not test rows. OOD examples and OOD traffic are drawn from them.
    """

    train: list[Text]
    labels: list[int] | None
    calibration: list[Text]
    in_domain: list[Text]
    ood: dict[str, list[Text]]
    unused: list[Text] = field(default_factory=list)
    unused_labels: list[int] = field(default_factory=list)
    unused_ood: list[Text] = field(default_factory=list)
