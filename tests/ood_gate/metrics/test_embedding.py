from functools import cache

import evaluate
import pytest
from metric_support import METRIC_IDS, HashingEncoder
from support import BANKING, FILMS, SHARED_DATA_DIRECTORY

from benchmarks.data import load_records
from ood_gate import encoders
from ood_gate.metrics.distances import METRICS
from ood_gate.metrics.embedding import choose_encoder


@cache
def read_sib200_texts(language):
    records = load_records(SHARED_DATA_DIRECTORY / "ood/sib200_multilingual", "train")
    return [record["text"] for record in records if record["lang"].startswith(language)]


def test_combine_encodes_each_text_once():
    encoder, combined = HashingEncoder(), evaluate.combine(METRIC_IDS)
    combined.add(prediction=BANKING[0], reference=FILMS[0])
    result = combined.compute(references=FILMS[1:], predictions=BANKING[1:] + FILMS[:2], encoder=encoder)
    assert sorted(encoder.encoded_texts) == sorted(FILMS + BANKING)
    assert len(result) == 12


def test_user_encoder_is_not_cached_between_calls(metric):
    encoder = HashingEncoder()
    arguments = {"references": FILMS, "predictions": BANKING, "encoder": encoder}
    result_before_training = metric.compute(**arguments)
    evaluate.combine(["oodsim/cosine", "oodsim/jsd"]).compute(**arguments)
    encoder.training_steps += 1
    assert metric.compute(**arguments) != result_before_training
    assert metric.used_encoder is encoder


@pytest.mark.shared_data
@pytest.mark.parametrize("languages", [("eng", "deu"), ("deu", "spa"), ("rus", "arb"), ("zho", "jpn")], ids="-".join)
def test_language_change_is_detected_in_either_order(languages):
    combined = evaluate.combine(METRIC_IDS)
    first, second = (read_sib200_texts(language)[:40] for language in languages)
    result = combined.compute(references=first, predictions=second)
    assert {name: result[f"{name}_p_value"] for name in METRICS} == dict.fromkeys(METRICS, 0.005)
    assert combined.compute(references=second, predictions=first) == pytest.approx(result, rel=1e-12)


@pytest.mark.shared_data
@pytest.mark.parametrize("language", ["deu", "swh", "hin", "zho"])
def test_one_non_english_language_selects_multilingual_encoder(language):
    texts = read_sib200_texts(language)
    assert choose_encoder([texts[:10], texts[10:200]]) == encoders.MULTILINGUAL
