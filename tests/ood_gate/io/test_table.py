"""Row numbers, the read summary, and the choice and conversion of the input column."""

import re

import numpy as np
import pandas as pd
import pytest
from file_samples import PLAIN_TEXTS, PRODUCTS, to_csv_text

from ood_gate.io import ReadError, open_table


@pytest.mark.parametrize(
    ("name", "content", "numbers", "summary_pattern"),
    [
        ("a.csv", 'Title\n\nn,text\n1,"a\nb c"\n\n,\n2,d e\n', [4, 7], ": column 'text', header in row 3, 1 row above"),
        (
            "a.xlsx",
            {"May": [[], ["text"], ["a b"], [], ["c d"]]},
            [3, 5],
            r" \('May'\): column 'text', header in row 2",
        ),
        ("a.csv", "Why not?\nHow so?\n", [1, 2], ": column 'column 1', no header, the question in row 1 taken as data"),
        ("a.txt", "\na b\n\nc d\n", [2, 4], ": column 'text', no header"),
        ("a.jsonl", '"a b"\n\n"c d"\n', [1, 3], ": column 'text'$"),
        ("a.json", '[\n"a b",\n\n"c d"]', [1, 2], ": column 'text'$"),
    ],
)
def test_table_reports_file_row_numbers(write_file, name, content, numbers, summary_pattern):
    with open_table(write_file(name, content), name=name) as table:
        assert [row.number for row in table] == numbers
        assert re.match(f"2 rows of {name}{summary_pattern}", str(table.summarize(table.get_input_column())))


def test_input_column_may_start_with_empty_cells(write_file, read_inputs):
    texts = [""] * 1500 + PLAIN_TEXTS
    rows = [[i, f"Visitor Number {i}", text] for i, text in enumerate(texts)]
    assert read_inputs(write_file("a.csv", to_csv_text([["id", "name", "comment"], *rows]))) == texts


def test_embedding_column_is_read_as_vectors(write_file, read_inputs):
    vectors = np.random.default_rng(0).normal(size=(20, 12)).round(6)
    lists = pd.DataFrame({"label": ["a", "b"] * 10, "embedding": vectors.tolist()})
    for name, content in {
        "a.parquet": lists.to_parquet(),
        "a.jsonl": lists.to_json(orient="records", lines=True),
        "lists.csv": lists.to_csv(),
        "arrays.csv": pd.DataFrame({"embedding": list(vectors)}).to_csv(),
    }.items():
        np.testing.assert_allclose(read_inputs(write_file(name, content)), vectors, atol=1e-6)
    assert read_inputs(write_file("both.csv", lists[:18].assign(ticket=PLAIN_TEXTS).to_csv())) == PLAIN_TEXTS
    with pytest.raises(ReadError, match=r"row 2 .* cut short"):
        read_inputs(write_file("cut.csv", pd.DataFrame({"embedding": list(np.ones((3, 2000)))}).to_csv()))


@pytest.mark.parametrize("class_count", [2, 40])
def test_embeddings_outrank_multiword_labels(write_file, read_inputs, class_count):
    vectors = np.random.default_rng(0).normal(size=(600, 4))
    names = [
        f"{product} {problem}"
        for product in PRODUCTS
        for problem in ["lost", "late", "broken", "wrong", "dear", "stolen", "small"]
    ]
    table = pd.DataFrame({"intent": [names[row % class_count] for row in range(600)], "embedding": vectors.tolist()})
    np.testing.assert_allclose(read_inputs(write_file("a.parquet", table.to_parquet())), vectors, atol=1e-6)
    with pytest.raises(ReadError, match="no one obvious"):  # In two rows, no label repeats.
        read_inputs(write_file("few.parquet", table[:2].to_parquet()))


def test_two_columns_are_read_as_pairs(write_file):
    path = write_file("a.csv", "question,context,label\nwho sat,the cat sat,1\n\nwho ran,a dog ran,\n")
    with open_table(path) as table:
        assert table.read_inputs("question", "context") == [("who sat", "the cat sat"), ("who ran", "a dog ran")]
