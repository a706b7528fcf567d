"""Metrics on texts, text pairs and groups."""

import evaluate
import numpy as np
import pytest
from metric_support import METRIC_IDS, HashingEncoder
from scipy.spatial.distance import cdist
from support import BANKING, FILMS, make_normal_vectors, read_shared_texts

from ood_gate import encoders
from ood_gate.metrics.distances import METRICS


@pytest.mark.no_embedding_cache
@pytest.mark.parametrize("config_name", [None, "paper"])
def test_result_is_independent_of_text_and_sample_order(config_name):
    metrics = [evaluate.load(metric_id, config_name) for metric_id in METRIC_IDS]
    first, second = FILMS[:25], FILMS[25:50] + BANKING[:5]
    forward = [metric.compute(references=first, predictions=second) for metric in metrics]
    metrics[0].compute(references=BANKING[:2], predictions=BANKING[2:4])  # Evict the cached embeddings.
    for metric, expected in zip(metrics, forward, strict=True):
        assert metric.compute(references=second[::-1], predictions=first[::-1]) == pytest.approx(expected, rel=1e-12)


def test_single_string_is_sample_of_one_row(metric):
    vectors = encoders.load(encoders.ENGLISH).embed([BANKING[0], *FILMS[:20]])
    expected = np.linalg.norm(vectors[1:] - vectors[0], axis=1).mean()
    result = metric.compute(references=FILMS[:20], predictions=BANKING[0])
    assert result["wasserstein"] == pytest.approx(expected, abs=1e-5)


def test_pair_is_embedded_as_joined_text(metric):
    pairs = list(zip(FILMS[:9], BANKING[:9], strict=True))
    result = metric.compute(references=pairs, predictions=[" ".join(pair) for pair in pairs], permutations=0)
    assert result == {"wasserstein": 0}


@pytest.mark.statistical
def test_pairs_with_shared_text_are_grouped(metric):
    def make_pairs(first_context):
        contexts = range(first_context, first_context + 10)
        return [(f"question{context}.{i}", f"context{context} text{context}") for context in contexts for i in range(5)]

    def compute_alarm_rate(convert_pair):
        p_values = []
        for start in range(0, 400, 20):
            references, predictions = (list(map(convert_pair, make_pairs(start + offset))) for offset in (0, 10))
            result = metric.compute(references=references, predictions=predictions, encoder=HashingEncoder())
            p_values.append(result["wasserstein_p_value"])
        return np.mean(np.array(p_values) <= 0.05)

    assert compute_alarm_rate(tuple) <= 0.15
    assert compute_alarm_rate(" ".join) == 1


def test_groups_may_be_one_list_or_one_per_sample(metric):
    samples = {"references": make_normal_vectors(30), "predictions": make_normal_vectors(20, seed=1) + 5}
    reference_groups, prediction_groups = list("abc") * 10, list("de") * 10
    result = metric.compute(**samples, groups=reference_groups + prediction_groups)
    assert result == metric.compute(**samples, groups=(reference_groups, prediction_groups))
    assert result["wasserstein_p_value"] > 0.04  # Five groups have only ten splits.


def test_paper_configuration_samples_twenty_rows_by_seed():
    metric = evaluate.load("oodsim/cosine", "paper", seed=1)

    def get_sampled_texts(**options):
        encoder = HashingEncoder()
        result = metric.compute(references=FILMS, predictions=BANKING, encoder=encoder, **options)
        films, banking = ([text for text in encoder.encoded_texts if text in side] for side in (FILMS, BANKING))
        assert (len(films), len(banking)) == (20, 20)
        cosines = 1 - cdist(encoder.encode(films), encoder.encode(banking), "cosine")
        assert result["cosine"] == pytest.approx(cosines.mean(), abs=1e-6)
        return films + banking

    assert get_sampled_texts() == get_sampled_texts(seed=1)
    assert get_sampled_texts() != get_sampled_texts(seed=2)


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_imdb_is_closer_to_imdb_than_to_yelp():
    combined = evaluate.combine(METRIC_IDS)
    references = read_shared_texts("study/imdb", "train")[:30]
    imdb, yelp = (
        combined.compute(references=references, predictions=read_shared_texts(dataset, "test")[:30], permutations=0)
        for dataset in ("study/imdb", "study/yelp")
    )
    signs = {name: np.sign(imdb[name] - yelp[name]) for name in METRICS}
    assert signs == {"cosine": 1, "mauve": 1, "wasserstein": -1, "jsd": -1}


@pytest.mark.shared_data
def test_paper_configuration_rates_the_own_test_set_closer_than_another_topic():
    metric = evaluate.load("oodsim/wasserstein", "paper", permutations=0)
    references = read_shared_texts("study/sst2", "train")
    own, banking = (
        np.mean(
            [metric.compute(references=references, predictions=texts, seed=seed)["wasserstein"] for seed in range(5)]
        )
        for texts in (read_shared_texts("study/sst2", "test"), read_shared_texts("ood/banking77", "test"))
    )
    assert metric.used_encoder == encoders.STATIC_BERT
    assert own < banking


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (np.array([[101, 2023, 3185, 102, 0], [101, 2307, 102, 0, 0]]), "holds token ids"),
        ([[15496, 2646, 13], [464, 2646, 373, 19222]], "holds token ids"),
        ([{"input_ids": [101, 2023, 102]}], "holds token ids"),
        ({"input_ids": [[101, 2023, 102]]}, "holds token ids"),
        ((np.zeros((2, 5, 7)), np.zeros((2, 5, 3))), "as logits"),
        (np.array([0, 1, 1]), "one number for each row, such as 0: class labels"),
        (np.zeros((2, 5, 7)), r"shape \(2, 5, 7\), as logits"),
    ],
)
def test_trainer_outputs_are_rejected_with_their_cause(metric, rows, message):
    with pytest.raises((ValueError, TypeError), match=message):
        metric.compute(references=rows, predictions=rows)


@pytest.mark.model
def test_token_ids_in_a_tensor_are_rejected_unless_they_are_floats(metric):
    import torch

    rows = torch.tensor([[101, 2023, 3185, 102]])
    with pytest.raises(ValueError, match="holds token ids"):
        metric.compute(references=rows, predictions=rows)
    assert metric.compute(references=rows.float(), predictions=rows + 0.0, permutations=0) == {"wasserstein": 0}


def test_integer_features_are_not_mistaken_for_token_ids(metric):
    result = metric.compute(references=[[2024, 3, 1]], predictions=iter([[2027, 7, 1]]), permutations=0)
    assert result == {"wasserstein": pytest.approx(5)}
