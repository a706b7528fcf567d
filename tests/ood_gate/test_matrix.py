import io

import numpy as np
import pandas as pd
import pytest
from metric_support import compute_value
from support import BANKING, FILMS, make_normal_vectors

from ood_gate import encoders
from ood_gate.matrix import matrix
from ood_gate.metrics.distances import METRICS
from ood_gate.report.heatmap import heat_map

DATASETS = {
    "base": make_normal_vectors(90) + 1,
    "far": make_normal_vectors(300, seed=1) - 1,
    "near": make_normal_vectors(120, seed=2) + 0.3,
}


@pytest.mark.parametrize("metric", METRICS)
def test_matrix_separates_shifted_datasets(metric):
    table = matrix(DATASETS, metric)
    assert table.closest("base") == ["near", "far"]
    np.testing.assert_array_equal(table.values, table.values.T)
    diagonal_cell, shifted_cell = table["base", "base"], table["base", "far"]
    assert diagonal_cell.interval[0] <= diagonal_cell.baseline <= diagonal_cell.interval[1]
    assert not shifted_cell.interval[0] <= shifted_cell.baseline <= shifted_cell.interval[1]


def test_values_are_independent_of_dataset_size_and_retries():
    retried = np.repeat(make_normal_vectors(400, seed=2), 3, axis=0)
    table = matrix({"small": make_normal_vectors(150), "large": make_normal_vectors(3000, seed=1), "retried": retried})
    assert table.rows == 50
    assert np.ptp(table.values) < 0.04 * table.values.mean()


def test_cells_are_independent_of_dataset_and_row_order():
    reversed_table = matrix({name: DATASETS[name][::-1] for name in reversed(DATASETS)}, draws=3)
    assert matrix(DATASETS, draws=3).cells == reversed_table.cells[::-1]


@pytest.mark.statistical
def test_intervals_cover_expected_value():
    def make_samples(row_count, seed):
        return make_normal_vectors(row_count, 2, seed), make_normal_vectors(row_count, 2, seed + 999) + 1

    expected = np.mean([compute_value("wasserstein", *make_samples(20, seed)) for seed in range(400)])
    cells = [matrix(dict(zip("ab", make_samples(60, seed), strict=True)))["a", "b"] for seed in range(40)]
    lower_bounds, upper_bounds = np.array([cell.interval for cell in cells]).T
    assert np.mean((lower_bounds <= expected) & (expected <= upper_bounds)) >= 0.85
    assert np.mean(upper_bounds - lower_bounds) < 7 * np.std([cell.value for cell in cells])


def test_each_text_is_encoded_once():
    encoded_texts = []

    def encode_texts(texts):
        encoded_texts.extend(texts)
        return encoders.load(encoders.ENGLISH).embed(texts)

    table = matrix({"films": FILMS[:70], "more films": FILMS[60:], "banking": BANKING}, encoder=encode_texts, draws=3)
    assert sorted(encoded_texts) == sorted(FILMS + BANKING)
    assert table.closest("films") == ["more films", "banking"]


def test_cells_convert_to_data_frame():
    assert list(pd.DataFrame(matrix(DATASETS, draws=2).cells)) == ["first", "second", "value", "interval", "baseline"]


def test_heat_map_renders_every_cell_without_parsing_names():
    table = matrix({"$\\broken{$": DATASETS["base"], "far": DATASETS["far"]}, draws=2)
    figure = heat_map(table)
    figure.savefig(io.BytesIO(), format="png")
    annotations = " ".join(text.get_text() for text in figure.axes[0].texts)
    for cell in table.cells:
        assert f"{cell.value:.3f}" in annotations
        assert f"({cell.baseline:.3f})" in annotations


@pytest.mark.parametrize(
    ("datasets", "options", "message"),
    [
        ([FILMS, BANKING], {}, "`datasets` must map names to datasets"),
        ({"a": FILMS}, {}, "2 to 50 datasets; got 1"),
        ({"a": FILMS, "b": BANKING[:5]}, {}, "at least 6 distinct rows .* `b` has 5"),
        ({"a": FILMS, "b": ["fine", None]}, {}, "Row 1 of `b`"),
        ({"a": FILMS, "b": make_normal_vectors(9)}, {}, "vectors of length 16 in `b`, but texts in `a`"),
        (DATASETS, {"metric": "mmd"}, "`metric` must be one of .*; got 'mmd'"),
        (DATASETS, {"rows": 0}, "`rows` must be an integer from 2 to 10,000; got 0"),
    ],
)
def test_error_names_invalid_argument(datasets, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        matrix(datasets, **options)
