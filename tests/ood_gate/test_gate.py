"""`OODGate`: argument validation, input containers, properties and concurrency."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pandas as pd
import pytest
from metric_support import HashingEncoder
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from support import (
    BANKING,
    BANKING_TEXT,
    FILM_TEXT,
    FILMS,
    MESSAGES,
    build_chat,
    compute_flagged_fraction,
    make_normal_vectors,
)

from ood_gate import OODGate
from ood_gate.exceptions import ParameterError, ParameterTypeError


@pytest.mark.parametrize(
    "create_container",
    [
        tuple,
        np.array,
        iter,
        lambda texts: pd.Series(["x", *texts])[1:],
        lambda texts: datasets.Dataset.from_dict({"text": texts})["text"],
    ],
)
def test_check_accepts_any_container(film_gate, create_container):
    assert film_gate.check(create_container([FILM_TEXT, BANKING_TEXT])) == film_gate.check([FILM_TEXT, BANKING_TEXT])
    assert film_gate.check(create_container([])) == []


def test_check_accepts_chat_content_parts(film_gate):
    parts = [{"type": "image", "url": "poster.png"}, {"type": "text", "text": FILM_TEXT}]
    assert film_gate.check([[{"role": "user", "content": parts}]]) == film_gate.check(FILM_TEXT)


def test_quantized_embeddings_are_not_mistaken_for_token_ids():
    train = (40 * make_normal_vectors(100)).clip(-100, 100).astype(np.int8)
    assert train.min() == -100  # the ignored token id
    assert compute_flagged_fraction(OODGate().fit(train), train) < 0.1


def test_large_integer_outlier_is_flagged():
    gate = OODGate().fit(np.random.default_rng(0).integers(100, 900, (200, 3)))
    assert gate.check([[30, 5000, 5000]])[0].is_ood


@pytest.mark.no_embedding_cache
def test_verdict_is_independent_of_batch_and_threads(film_gate):
    texts = [*MESSAGES, " ".join(FILMS), ""]
    with ThreadPoolExecutor(4) as pool:
        distances = [verdict.distance for (verdict,) in pool.map(film_gate.check, texts)]
    assert distances == pytest.approx([verdict.distance for verdict in film_gate.check(texts)], abs=1e-6)


@pytest.mark.parametrize("copy_count", [2, 30])
def test_repeated_text_is_encoded_once(copy_count):
    encoder = HashingEncoder()
    gate = OODGate(encoder=encoder).fit(FILMS)
    expected = gate.check(BANKING[:20])
    encoder.encoded_texts.clear()
    assert gate.check(BANKING[:20] * copy_count) == expected * copy_count
    assert max(Counter(encoder.encoded_texts).values()) == 1


def test_equal_turns_in_different_contexts_are_judged_separately(film_gate):
    inputs = [build_chat(FILM_TEXT, "Which city are you in?", "In Paris"), "In Paris", build_chat("In Paris")]
    assert film_gate.check(inputs) == [film_gate.check([each])[0] for each in inputs]
    assert len({verdict.distance for verdict in film_gate.check(inputs)}) > 1


def test_check_frame_keeps_the_series_index(film_gate):
    frame = film_gate.check_frame(pd.Series([FILM_TEXT, BANKING_TEXT], index=[7, "x"]))
    assert frame["is_ood"].to_dict() == {7: False, "x": True}
    assert frame["distance"].tolist() == [verdict.distance for verdict in film_gate.check([FILM_TEXT, BANKING_TEXT])]


def test_embed_returns_the_scored_vectors(film_gate):
    nearest = film_gate.explain(FILM_TEXT).neighbours[0]
    vectors = film_gate.embed([FILM_TEXT, FILMS[nearest.position]])
    assert np.linalg.norm(vectors[0] - vectors[1]) == pytest.approx(nearest.distance, abs=1e-5)
    assert film_gate.embed([]).shape == (0, 384)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        (None, "`inputs` is None"),
        ([FILM_TEXT, None], "Row 1 of `inputs` is None"),
        ([FILM_TEXT, FILM_TEXT, float("nan")], "Row 2 of `inputs` is nan"),
        ([FILM_TEXT, 3], "Row 1 of `inputs` is 3"),
        ([("a", "b", "c")], "not a text or a pair"),
        (["x" * 1_000_001], "the limit is 1,000,000"),
        (pd.DataFrame({"text": [FILM_TEXT]}), "Pass its text column"),
        (make_normal_vectors(2), "Found vectors of length 16 in `inputs`, but this gate was fitted on texts"),
        ([[{"role": "system", "content": FILM_TEXT}]], "Row 0 .* no turn whose role is 'user'"),
        (np.array([[101, 2023, 102, -100, -100]]), "token ids or labels, not embeddings"),
        ([[1, 2], [1]], "Row 1 .* vector of 2 numbers"),
        ([[1, 2], [1, np.inf]], "Row 1 .* infinity"),
    ],
)
def test_check_rejects_invalid_inputs(film_gate, inputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        film_gate.check(inputs)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"alpha": 5}, "`alpha` must be between 0 and 1.*got 5"),
        ({"on_ood": "drop"}, "`on_ood` must be 'flag', 'skip', 'raise'.*got 'drop'"),
        ({"seed": -1}, "`seed` must be an integer.*got -1"),
        ({"pipeline": FILMS}, "Pass training texts to `fit`"),
        *(({"max_error": value}, "`max_error` must be between 0 and 1") for value in (0, 2, "2%", float("nan"))),
    ],
)
def test_constructor_rejects_invalid_arguments(arguments, message):
    with pytest.raises((ParameterError, ParameterTypeError), match=message):
        OODGate(**arguments)


def fit_vector_gate():
    return OODGate().fit(make_normal_vectors(50))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: OODGate().check(FILM_TEXT), "not fitted"),
        (lambda: OODGate().fit([""] * 50), "Every row of `data` is blank"),
        (lambda: OODGate().fit([]), "is empty"),
        (lambda: OODGate().fit(FILMS, labels=[1]), "1 entries for 120 rows"),
        (lambda: OODGate().fit(FILMS, labels=[1] * 119 + [np.nan]), "Row 119 of `labels` is missing"),
        (lambda: OODGate(hidden_states=True).fit(FILMS), "`hidden_states=True` requires `calibration`"),
        (lambda: OODGate(hidden_states=True).fit(FILMS, calibration=MESSAGES), "`pipeline=None`"),
        (lambda: fit_vector_gate()(make_normal_vectors(1)), "wraps no model"),
        (lambda: fit_vector_gate().explain(make_normal_vectors(1)[0], neighbours=-1), "`neighbours` .*got -1"),
        (lambda: fit_vector_gate().tradeoff(), "`tradeoff` requires .* `fit_trust`"),
        (lambda: setattr(fit_vector_gate(), "alpha", 0.001), "`alpha=0.001` needs 999 calibration rows"),
    ],
)
def test_invalid_call_names_its_cause(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_on_ood_is_validated_on_assignment():
    gate = OODGate(on_ood="skip")
    with pytest.raises(ParameterError, match=r"`on_ood` .*got 'flagg'"):
        gate.on_ood = "flagg"
    assert gate.on_ood == "skip"


def test_classes_exclude_ood_labels():
    rows = np.r_[make_normal_vectors(100), make_normal_vectors(20, seed=1) + 9]
    assert OODGate().fit(rows, ["b", "a"] * 50 + ["spam"] * 20, foreign="spam").classes == ["a", "b"]
    assert fit_vector_gate().classes == []


@pytest.mark.parametrize("include_texts", [False, True])
def test_has_texts_follows_include_texts(film_gate, tmp_path, include_texts):
    assert film_gate.has_texts
    film_gate.save_pretrained(tmp_path, include_texts=include_texts)
    assert OODGate.from_pretrained(tmp_path).has_texts is include_texts


def test_clone_is_unfitted_with_the_same_model():
    model = LogisticRegression().fit(make_normal_vectors(50), np.arange(50) % 2)
    cloned = clone(OODGate(model, alpha=0.1, seed=3).fit(make_normal_vectors(50)))
    assert (cloned.pipeline, cloned.alpha, cloned.seed) == (model, 0.1, 3)
    with pytest.raises(ValueError, match="not fitted"):
        cloned.check(make_normal_vectors(1))


def test_concurrent_refit_never_mixes_two_states():
    train_sets, inputs = (make_normal_vectors(60), 3 * make_normal_vectors(90, seed=1)), make_normal_vectors(5, seed=2)
    expected = {tuple(OODGate().fit(train).check(inputs)) for train in train_sets}
    gate = OODGate().fit(train_sets[0])
    observed = {tuple(gate.check(inputs))}
    with ThreadPoolExecutor(1) as pool:
        for train in (train_sets[1], train_sets[0]) * 3:
            refit = pool.submit(gate.fit, train)
            while not refit.done():
                observed.add(tuple(gate.check(inputs)))
            refit.result()
            observed.add(tuple(gate.check(inputs)))
    assert observed == expected


def test_monitor_is_not_affected_by_a_refit():
    gate = OODGate().fit(make_normal_vectors(60))
    monitor = gate.monitor(run_length=10_000)
    gate.fit(3 * make_normal_vectors(90, seed=1))
    assert not monitor.update(make_normal_vectors(300, seed=3)).alarm
    assert monitor.update(3 * make_normal_vectors(30, seed=4)).alarm
