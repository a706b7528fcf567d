import pandas as pd
import pytest
from support import BANKING, FILMS


@pytest.fixture
def pool(working_directory):
    table = pd.DataFrame({"body": FILMS + BANKING[:30], "topic": ["film"] * len(FILMS) + ["bank"] * 30})
    table = table.assign(id=[f"{index:04}" for index in table.index])
    table.to_csv("pool.csv", index=False)
    pd.DataFrame({"question": BANKING[30:]}).to_json("target.jsonl", orient="records", lines=True)
    return table


def test_select_writes_whole_rows_of_the_pool(pool, run_json):
    result = run_json("select", "pool.csv", "target.jsonl", "--column", "body", "--count", 8, "-o", "out.csv")
    selected = pd.read_csv("out.csv", dtype=str)
    assert selected.equals(pool.iloc[[number - 2 for number in result["selected"]]].reset_index(drop=True))
    assert selected.topic.tolist() == ["bank"] * 8


def test_where_applies_to_the_pool_only(pool, run_json):
    options = "--where", "topic=film", "--encoder", "fast", "--count", 3, "-o", "out.parquet"
    assert run_json("select", "pool.csv", "target.jsonl", *options)["rows"] == len(FILMS)
    assert pd.read_parquet("out.parquet").topic.tolist() == ["film"] * 3


def test_count_above_the_pool_size_is_rejected(pool, run_cli):
    output = run_cli("select", "pool.csv", "target.jsonl", "--count", 151, "-o", "out.csv")
    assert output.exit_code == 2
    assert "--count must be an integer from 1 to 150" in output.stderr
