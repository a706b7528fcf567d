"""The `evaluate` interface: options, buffered rows, multiple processes and errors."""

import multiprocessing

import evaluate
import numpy as np
import pytest
from support import BANKING, FILMS, make_normal_vectors

from ood_gate import encoders

X, Y = make_normal_vectors(30), make_normal_vectors(20, seed=1)


def test_used_encoder_describes_latest_result(metric):
    result = metric.compute(references=FILMS[:9], predictions=BANKING[:9])
    assert metric.used_encoder == encoders.ENGLISH
    assert metric.compute(references=FILMS[:9], predictions=BANKING[:9], encoder=metric.used_encoder) == result
    metric.compute(references=X, predictions=Y)
    assert metric.used_encoder is None


def test_instances_buffer_added_rows_independently(metric):
    other_metric = evaluate.load("oodsim/wasserstein")
    expected = metric.compute(references=X, predictions=Y)
    metric.add(reference=X[0], prediction=Y[0])
    other_metric.add_batch(references=FILMS[:9], predictions=BANKING[:9])
    metric.add_batch(references=X[1:])
    assert len(metric) == 30
    assert metric.compute(predictions=Y[1:]) == expected
    assert other_metric.compute() == metric.compute(references=FILMS[:9], predictions=BANKING[:9])


@pytest.mark.parametrize("retry_arguments", [{}, {"references": X, "predictions": Y}], ids=["buffered", "repeated"])
def test_retry_after_error_counts_each_row_once(metric, retry_arguments):
    expected = metric.compute(references=X, predictions=Y)
    metric.add_batch(references=X, predictions=Y)
    with pytest.raises(ValueError, match="`permutations` must be an integer from 0 to 100,000; got -1"):
        metric.compute(permutations=-1)
    assert metric.compute(**retry_arguments) == expected


@pytest.mark.subprocess
def test_first_process_gathers_rows_of_all_processes(metric, tmp_path):
    def compute_shard(process_id):
        shard_metric = evaluate.load(
            "oodsim/wasserstein", num_process=2, process_id=process_id, cache_dir=tmp_path, timeout=30
        )
        shard_metric.add_batch(references=np.array_split(X, 2)[process_id], predictions=[Y[:3], Y[3:]][process_id])
        return shard_metric.compute()

    process = multiprocessing.get_context("fork").Process(target=compute_shard, args=[1])
    process.start()
    assert compute_shard(0) == metric.compute(references=X, predictions=Y)
    process.join()
    assert process.exitcode == 0


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("wasserstein", {"references": ["a", 3], "predictions": ["b"]}, "Row 1 of `references` is 3"),
        ("wasserstein", {"references": ["a"], "predictions": []}, "`predictions` is empty"),
        ("wasserstein", {"references": X, "predictions": make_normal_vectors(3, 5)}, "length 5 .* length 16"),
        ("wasserstein", {"references": X, "predictions": Y, "permutation": 3}, "no option permutation"),
        ("cosine", {"references": X, "predictions": Y * 0}, "Row 0 of `predictions` is all zeros"),
        ("jsd", {"references": X, "predictions": Y[:1]}, "at least 2 rows .* `predictions` has 1"),
        ("mauve", {"references": X[:1], "predictions": Y}, "at least 2 rows .* `references` has 1"),
    ],
)
def test_compute_error_names_invalid_argument(name, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        evaluate.load(f"oodsim/{name}").compute(**arguments)


def test_load_rejects_unknown_option():
    with pytest.raises(TypeError, match="no option encodr"):
        evaluate.load("oodsim/jsd", encodr="x")


def test_load_rejects_unknown_configuration():
    with pytest.raises(ValueError, match="`config_name` must be 'paper' or None; got 'papers'"):
        evaluate.load("oodsim/jsd", "papers")
