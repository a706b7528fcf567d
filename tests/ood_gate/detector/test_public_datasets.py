"""Detection quality and false-alarm rates on public datasets."""

import random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from support import SHARED_DATA_DIRECTORY, compute_flagged_fraction, read_shared_texts

from benchmarks.data import load_records
from benchmarks.perturbations import augment_text
from ood_gate import OODGate

pytestmark = [pytest.mark.model, pytest.mark.shared_data]


def compute_auroc(gate, in_domain, ood):
    distances = [verdict.distance for verdict in gate.check([*in_domain, *ood])]
    return roc_auc_score([0] * len(in_domain) + [1] * len(ood), distances)


@pytest.mark.large
def test_gate_detects_out_of_scope_clinc150_queries():
    records = load_records(SHARED_DATA_DIRECTORY / "ood/clinc150", "train")
    texts, labels = ([record[key] for record in records] for key in ("text", "label"))
    in_domain, ood = read_shared_texts("ood/clinc150", "test")[:2000], read_shared_texts("ood/clinc150", "ood_test")
    assert compute_auroc(OODGate().fit(texts), in_domain, ood) >= 0.96
    gate = OODGate().fit(texts[2000:], labels[2000:])
    assert compute_auroc(gate, in_domain, ood) >= 0.97
    assert 0.03 <= compute_flagged_fraction(gate, texts[:2000]) <= 0.065


@pytest.mark.large
def test_augmented_training_texts_do_not_inflate_false_alarms():
    def measure_false_alarm_rate(seed):
        texts, rng = read_shared_texts("ood/clinc150", "train", seed), random.Random(seed)
        train = [variant for text in texts[:400] for variant in (text, *(augment_text(text, rng) for _ in range(4)))]
        return compute_flagged_fraction(OODGate(seed=seed).fit(train), texts[400:900])

    assert np.mean([measure_false_alarm_rate(seed) for seed in range(3)]) < 0.07


def test_sst2_gate_flags_other_domains_and_lengths():
    gate = OODGate().fit(read_shared_texts("study/sst2", "train")[:800])
    assert compute_flagged_fraction(gate, read_shared_texts("study/sst2", "test")[:600]) < 0.08
    assert compute_flagged_fraction(gate, read_shared_texts("ood/banking77", "test")[:300]) > 0.8
    assert compute_flagged_fraction(gate, read_shared_texts("study/imdb", "train")[:30]) > 0.8


@pytest.mark.large
def test_long_text_with_ood_second_half_is_flagged():
    reviews, news = read_shared_texts("study/imdb", "train"), read_shared_texts("ood/ag_news", "train")
    gate = OODGate().fit(reviews[:300])
    prefixes = [review[:1200] for review in reviews[300:600] if len(review) > 1200][:30]
    mixed = [f"{prefix} {' '.join(news[6 * index : 6 * index + 6])[:1200]}" for index, prefix in enumerate(prefixes)]
    assert compute_flagged_fraction(gate, prefixes) < 0.2
    assert compute_flagged_fraction(gate, mixed) > 0.9
    assert gate.explain(mixed[0]).far_span[1] > 1500


@pytest.mark.large
def test_german_gate_detects_other_topics_and_languages():
    def read_texts(split, language):
        records = load_records(SHARED_DATA_DIRECTORY / "ood/sib200_multilingual", split)
        return [record["text"] for record in records if record["lang"] == language]

    gate = OODGate().fit(read_texts("train", "deu_Latn"))
    assert compute_auroc(gate, read_texts("test", "deu_Latn"), read_texts("ood_test", "deu_Latn")) > 0.7
    assert compute_flagged_fraction(gate, read_texts("test", "spa_Latn")) > 0.8
