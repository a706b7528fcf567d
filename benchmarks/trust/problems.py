"""The data of a trust benchmark: a training set, and the unseen rows on which a classifier predicts."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import data
from benchmarks.perturbations import add_typo

# The two datasets of long texts get fewer rows, so that fine-tuning takes minutes on one core.
TRAIN_ROW_COUNTS = {"clinc150": 6000, "banking77_oos_clean": 6000, "ag_news": 3000, "20newsgroups": 3000}
_MAX_IN_DOMAIN_ROWS = 2000
_MAX_OOD_ROWS = 1000
_MAX_TYPO_ROWS = 1000
_WORDS_PER_TYPO = 8


@dataclass(frozen=True)
class TrustProblem:
    """A training set, and the unseen `subsets`: "validation", "in_domain", "typos" and "ood"."""

    name: str
    train: list[data.Record]
    subsets: dict[str, list[data.Record]]

    @property
    def classes(self) -> list[str]:
        return sorted({record["label"] for record in self.train})


def load_published_problem(dataset: str, data_directory: Path) -> TrustProblem:
    """Return the published splits of `dataset`. No constant was tuned on these."""
    directory = data_directory / "ood" / dataset
    in_domain = data.load_records(directory, "test")[:_MAX_IN_DOMAIN_ROWS]
    subsets = {
        "validation": data.load_records(directory, "validation")[:_MAX_IN_DOMAIN_ROWS],
        "in_domain": in_domain,
        "typos": _add_typos(in_domain[:_MAX_TYPO_ROWS]),
        "ood": data.load_records(directory, "ood_test")[:_MAX_OOD_ROWS],
    }
    return TrustProblem(dataset, data.load_records(directory, "train")[: TRAIN_ROW_COUNTS[dataset]], subsets)


def iter_holdout_problems(dataset: str, data_directory: Path) -> Iterator[TrustProblem]:
    """Yield four problems for tuning, in each of which a quarter of the classes is OOD. They use no test split."""
    splits = ("train", "validation", "ood_validation") if dataset == "ag_news" else ("train", "validation")
    records = [record for split in splits for record in data.load_records(data_directory / "ood" / dataset, split)]
    random.Random(0).shuffle(records)
    classes = sorted({record["label"] for record in records})
    random.Random(0).shuffle(classes)
    for quarter in range(4):
        ood_classes = set(classes[quarter::4])
        in_domain = [record for record in records if record["label"] not in ood_classes]
        subsets = {
            "validation": in_domain[:600],
            "in_domain": in_domain[600:1600],
            "typos": _add_typos(in_domain[600:900]),
            "ood": [record for record in records if record["label"] in ood_classes][:400],
        }
        yield TrustProblem(f"{dataset}-{quarter}", in_domain[1600:][: TRAIN_ROW_COUNTS[dataset] // 2], subsets)


def _add_typos(records: list[data.Record]) -> list[data.Record]:
    misspelled = []
    for record in records:
        text = record["text"]
        rng = random.Random(text)
        for _ in range(max(1, len(text.split()) // _WORDS_PER_TYPO)):
            text = add_typo(text, rng)
        misspelled.append(record | {"text": text})
    return misspelled
