"""Flag rates on edited inputs, and of gates fitted on untidy or small training sets.

The in-domain inputs are always a random hold-out of the training split, so the false-alarm guarantee applies to them.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.data import load_texts
from benchmarks.detection.evaluation import compute_flagged_percentage
from benchmarks.perturbations import add_typo, augment_text, generate_random_letters
from benchmarks.results import compute_means
from ood_gate import OODGate

Rates = Iterator[tuple[str, float]]  # result keys and percentages
Case = Callable[[Path, int], Rates]  # takes the data directory and a seed

EDITS: dict[str, Callable[[str, random.Random], str]] = {
    "unchanged": lambda text, _: text,
    "upper case and a full stop": lambda text, _: f"{text.upper()}.",
    "an emoji on the last word": lambda text, _: text.rstrip(" .?!") + "\N{PERSON WITH FOLDED HANDS}",
    "one typo": add_typo,
}
_TEST_ROW_COUNT = 1000


def measure_edits(data_directory: Path, seed: int) -> Rates:
    """Yield the false alarms when every input gets an edit that preserves its meaning."""
    rng = random.Random(seed)
    for dataset in ("ood/clinc150", "ood/banking77_oos", "study/sst2"):
        texts = load_texts(data_directory / dataset, "train", seed)
        gate = OODGate(seed=seed).fit(texts[_TEST_ROW_COUNT : _TEST_ROW_COUNT + 3000])
        for edit_name, apply_edit in EDITS.items():
            edited = [apply_edit(text, rng) for text in texts[:_TEST_ROW_COUNT]]
            yield f"{Path(dataset).name}, {edit_name}", compute_flagged_percentage(gate, edited)


def measure_untidy_samples(data_directory: Path, seed: int) -> Rates:
    """Yield the false alarms of gates fitted on duplicates, near-duplicates, blanks and leaked calibration rows."""
    rng = random.Random(seed)
    texts = load_texts(data_directory / "ood/clinc150", "train", seed)
    test, train, unseen = texts[:_TEST_ROW_COUNT], texts[1000:1600], texts[1600:1800]
    augmented = [variant for text in train for variant in (text, *(augment_text(text, rng) for _ in range(4)))]
    training_sets = {
        "each row five times": train * 5,
        "each row with four augmented copies": augmented,
        "a fifth of the rows with four augmented copies": train[120:] + augmented[: 5 * 120],
        "a tenth of the rows blank, on the other inputs": train[:540] + [""] * 60,
    }
    for name, training_set in training_sets.items():
        yield name, compute_flagged_percentage(OODGate(seed=seed).fit(training_set), test)

    gate = OODGate(seed=seed).fit(train[:540] + ["N/A"] * 60)
    yield "a tenth of all rows one stock reply", compute_flagged_percentage(gate, test[:900] + ["N/A"] * 100)
    yield "the stock reply itself", compute_flagged_percentage(gate, ["N/A"])

    for overlap, calibration in {"half": train[:200] + unseen, "all": train[:400]}.items():
        gate = OODGate(seed=seed).fit(train, calibration=calibration)
        yield f"{overlap} of `calibration=` in training", compute_flagged_percentage(gate, test)


def measure_small_samples(data_directory: Path, seed: int) -> Rates:
    """Yield the false alarms and the recall on obvious OOD inputs of gates fitted on 50 to 200 rows."""
    rng = random.Random(seed)
    texts = load_texts(data_directory / "ood/clinc150", "train", seed)
    for row_count in (50, 100, 200):
        gate = OODGate(seed=seed).fit(texts[:row_count])
        gibberish = [generate_random_letters(rng) for _ in range(100)]
        yield f"{row_count} rows, in-domain inputs", compute_flagged_percentage(gate, texts[-_TEST_ROW_COUNT:])
        yield f"{row_count} rows, random letters", compute_flagged_percentage(gate, gibberish)

    reviews = load_texts(data_directory / "study/imdb", "train")[:600]
    rng.shuffle(reviews)
    news = load_texts(data_directory / "ood/ag_news", "validation")
    gate = OODGate(seed=seed).fit(reviews[:150])
    half_news = [
        f"{review[:300]} {' '.join(news[2 * index : 2 * index + 2])[:300]}"
        for index, review in enumerate(reviews[150:250])
    ]
    yield "150 reviews, in-domain inputs", compute_flagged_percentage(gate, reviews[150:300])
    yield "150 reviews, short texts whose second half is news", compute_flagged_percentage(gate, half_news)


def measure_variability(data_directory: Path, seed: int) -> Rates:
    """Yield the mean and the spread of the false-alarm rate over four training sets of 400 rows."""
    rates = []
    for data_seed in range(4 * seed, 4 * seed + 4):
        texts = load_texts(data_directory / "ood/banking77_oos", "train", data_seed)
        rates.append(compute_flagged_percentage(OODGate().fit(texts[:400]), texts[400:2400]))
    yield "400 rows, in-domain inputs", float(np.mean(rates))
    yield "400 rows, fits that flag 2.5% to 8%", 100 * float(np.mean([2.5 <= rate <= 8 for rate in rates]))


CASES: tuple[Case, ...] = (measure_edits, measure_untidy_samples, measure_small_samples, measure_variability)


def measure_validity(data_directory: Path, seed_count: int = 5, cases: Sequence[Case] = CASES) -> dict[str, float]:
    """Return each percentage that `cases` yield, as a mean over `seed_count` seeds."""
    rates = defaultdict(list)
    for seed in range(seed_count):
        for measure_case in cases:
            for name, rate in measure_case(data_directory, seed):
                rates[name].append(rate)
    return compute_means(rates, decimal_count=1)
