"""False alarms of `compare` and the monitor on untidy texts without drift, and power with a small training set."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.results import compute_means
from ood_gate import OODGate
from ood_gate.utils.batching import iter_slices

_GATE_COUNT = 10
_BATCHES_PER_GATE = 4
_TRAIN_ROW_COUNT = 600
_BATCH_SIZE = 200
_RUN_LENGTH = 4_000  # guarantees a false alarm in at most 5% of the streams of 200 inputs
_CONTEXT_COUNT = 400
_QUESTIONS_PER_CONTEXT = 5
_SMALL_SAMPLE_TRIAL_COUNT = 40


@dataclass(frozen=True)
class Trial:
    """A gate, batches from its training distribution, and the group of each row of a batch, if there are groups."""

    gate: OODGate
    batches: list[list[Any]]
    groups: np.ndarray | None = None


TrialBuilder = Callable[[Path, int], Trial]  # takes the data directory and a seed
Corruption = Callable[[list[str], np.random.Generator], list[str]]
Pair = tuple[str, str]


def measure_false_alarms(data_directory: Path, build_trial: TrialBuilder) -> dict[str, float]:
    """Return the fraction of batches on which `compare` and a new monitor alarm, and the mean `ood_share`."""
    outcomes: dict[str, list[float]] = defaultdict(list)
    for trial in (build_trial(data_directory, seed) for seed in range(_GATE_COUNT)):
        for batch in trial.batches:
            shift = trial.gate.compare(batch, groups=trial.groups)
            outcomes["compare"].append(shift.is_shifted)
            outcomes["ood_share"].append(shift.ood_share)
            outcomes["update"].append(trial.gate.monitor(_RUN_LENGTH).update(batch, groups=trial.groups).alarm)

            # `update_distances` sees no texts, so it cannot infer the groups of pairs.
            groups = [context for _, context in batch] if isinstance(batch[0], tuple) else trial.groups
            distances = [verdict.distance for verdict in shift.verdicts]
            status = trial.gate.monitor(_RUN_LENGTH).update_distances(distances, groups=groups)
            outcomes["update_distances"].append(status.alarm)
    return compute_means(outcomes)


def measure_small_sample_power(data_directory: Path) -> dict[str, float]:
    """Return how often each `cause` is reported for 90 banking rows and 10 news texts, by a gate on 100 rows."""
    causes = []
    for seed in range(_SMALL_SAMPLE_TRIAL_COUNT):
        banking = data.load_texts(data_directory / "ood/banking77_oos", "train", seed)
        news = data.load_texts(data_directory / "ood/ag_news", "train", seed)
        causes.append(OODGate().fit(banking[:100]).compare(banking[100:190] + news[:10]).cause)
    return {cause: causes.count(cause) / len(causes) for cause in ("foreign rows", "changed mix")}


def _build_banking_trial(corrupt: Corruption, data_directory: Path, seed: int, *, is_train_corrupted: bool) -> Trial:
    rng = np.random.default_rng(seed)
    texts = data.load_texts(data_directory / "ood/banking77_oos", "train", seed)
    train = corrupt(texts[:_TRAIN_ROW_COUNT], rng) if is_train_corrupted else texts[:_TRAIN_ROW_COUNT]
    return Trial(OODGate().fit(train), [corrupt(batch, rng) for batch in _split_batches(texts[_TRAIN_ROW_COUNT:])])


def _replace_tenth(replacement: str, texts: list[str], rng: np.random.Generator) -> list[str]:
    return [replacement if rng.random() < 0.1 else text for text in texts]


def _add_retries(texts: list[str], rng: np.random.Generator) -> list[str]:
    return [text for text in texts for _ in range(rng.integers(2, 4))]


def _build_grouped_questions_trial(data_directory: Path, seed: int) -> Trial:
    questions = [question for question, _ in _shuffle_pairs_by_context(data_directory, seed)]
    gate = OODGate().fit(questions[:_TRAIN_ROW_COUNT], groups=np.arange(_TRAIN_ROW_COUNT) // _QUESTIONS_PER_CONTEXT)
    return Trial(gate, _split_batches(questions[_TRAIN_ROW_COUNT:]), np.arange(_BATCH_SIZE) // _QUESTIONS_PER_CONTEXT)


def _build_pairs_trial(data_directory: Path, seed: int) -> Trial:
    pairs = _shuffle_pairs_by_context(data_directory, seed)
    return Trial(OODGate().fit(pairs[:_TRAIN_ROW_COUNT]), _split_batches(pairs[_TRAIN_ROW_COUNT:]))


def _build_retrieval_trial(data_directory: Path, seed: int) -> Trial:
    pairs = [pair for group in _load_squad_pairs(data_directory) for pair in group]
    questions = np.random.default_rng(seed).permutation([question for question, _ in pairs]).tolist()
    gate = OODGate().fit(sorted({context for _, context in pairs}), calibration=questions[:_TRAIN_ROW_COUNT])
    return Trial(gate, _split_batches(questions[_TRAIN_ROW_COUNT:]))


def _split_batches(rows: list[Any]) -> list[list[Any]]:
    return [rows[batch] for batch in iter_slices(_BATCHES_PER_GATE * _BATCH_SIZE, _BATCH_SIZE)]


def _shuffle_pairs_by_context(data_directory: Path, seed: int) -> list[Pair]:
    """Return the SQuAD pairs with the contexts in random order, and the pairs of each context adjacent."""
    groups = _load_squad_pairs(data_directory)
    return [pair for index in np.random.default_rng(seed).permutation(len(groups)) for pair in groups[index]]


@cache
def _load_squad_pairs(data_directory: Path) -> list[list[Pair]]:
    """Return, for each of 400 contexts, five pairs of a question and the context's first 200 characters."""
    pairs_by_context = defaultdict(list)
    for record in data.load_records(data_directory / "study/squad", "train"):
        pairs_by_context[record["context"]].append((record["question"], record["context"][:200]))
    groups = [pairs for pairs in pairs_by_context.values() if len(pairs) >= _QUESTIONS_PER_CONTEXT]
    return [pairs[:_QUESTIONS_PER_CONTEXT] for pairs in groups[:_CONTEXT_COUNT]]


CASES: dict[str, TrialBuilder] = {
    "tidy rows": partial(_build_banking_trial, lambda texts, _: texts, is_train_corrupted=False),
    "10% one stock reply": partial(_build_banking_trial, partial(_replace_tenth, "thanks"), is_train_corrupted=True),
    "10% blank": partial(_build_banking_trial, partial(_replace_tenth, ""), is_train_corrupted=True),
    "each new row two or three times": partial(_build_banking_trial, _add_retries, is_train_corrupted=False),
    "questions grouped by context": _build_grouped_questions_trial,
    "pairs that share a context": _build_pairs_trial,
    "fitted on passages, calibrated on questions": _build_retrieval_trial,
}
