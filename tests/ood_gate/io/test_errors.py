"""An ambiguous, corrupt or oversized source raises an error that names the cause."""

import gzip
import json
import uuid

import pyarrow
import pytest
from file_samples import CSV, DATA_FRAME, HEADER, ROWS, to_csv_text, to_zip_bytes

from ood_gate.io import ReadError

OVERLONG_TEXT = "word " * 200_001


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "premise,claim\nthe cat sat down,a cat is sitting\nit rained all day,it was dry\n", "2 'claim'"),
        ("a.csv", "n,text\n1,fine\n2,well, fine\n3,ok\n", "row 3 has 3 cells"),
        ("a.csv", 'n,text\n1,"opened here\n2,closed here"\n', "row 2 is either"),
        ("a.tsv", 'user\ttext\nann\t"opened here\nbob\tfine\ncy\ta screen of 6"\n', "row 2 is either"),
        ("a.csv", 'n,text\n1,"well, fine"\n2,"cut, short\nhere', "row 3 has a quote"),
        ("a.csv", '"n","text"\n"1","fine"\n"2","say "hi" now"\n', "row 3 has a quote"),
        ("a.csv", CSV + "review,id,label\nlate,1,pos\n", "repeats the header in another order"),
        ("a.csv", f"```csv\n{CSV}```", "code fence"),
        ("a.csv", DATA_FRAME[["id", "label"]].to_csv(), "only ids, labels"),
        ("a.csv", "text,n\n", "has no rows"),
        ("a.csv", "", "has no rows"),
        ("a.json", "{}", "has no rows"),
        ("a.jsonl", '{"text": "a"}\n{"text": ', "line 2 is not valid JSON"),
        ("a.json", '[{"text": "a"}, ', "line 1 is not valid JSON"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2 is not valid JSON"),
        ("a.json", "[" * 100_000, "damaged"),
        ("a.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}, {}]}', "lists are 'train', 'test'"),
        ("a.json", json.dumps([{"text": "fine"}, {"text": OVERLONG_TEXT}]), "Row 2 .* the limit is 1,000,000"),
        ("a.json", json.dumps([{"text": "fine"}, {"text": OVERLONG_TEXT * 17}]), "row 2 is longer"),
        (
            "a.csv",
            to_csv_text([["text"], ["fine"], [OVERLONG_TEXT.replace(" ", "\n") * 2]]),
            "Row 3 .* limit is 1,000,000",
        ),
        ("a.txt", "x" * 17_000_000, "line 1 is longer"),
        ("a.xlsx", {"A": [HEADER, *ROWS], "B": [HEADER, *ROWS]}, "sheets are 'A', 'B'"),
        ("a.xlsx", "not a workbook", "damaged"),
        ("a.xlsx", to_zip_bytes("not a workbook"), "damaged"),
        ("a.csv.gz", "not compressed", "Cannot read"),
        ("a.csv.zst", "not compressed", "damaged"),
        ("a.csv.zst", pyarrow.compress(CSV.encode(), "zstd", asbytes=True)[:-20], "damaged"),
        ("a.pdf", b"%PDF-1.4\n\x00\x01\x02", "not text"),
        ("a.yml", "nlu:\n- intent: orders\n", "structured format"),
        ("a.txt", '<svg xmlns="x">\n<text>Where is it?</text>\n</svg>', "structured format"),
        ("a.txt", "\n".join(str(uuid.UUID(int=7**i)) for i in range(30)), "only ids"),
        ("a.csv", "order,day\n" + "A-1043,2024-03-01 10:00\n" * 9, "only ids"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_error_names_cause(write_file, read_inputs, name, content, message):
    with pytest.raises(ValueError, match=message):
        read_inputs(write_file(name, content))


@pytest.mark.parametrize(
    ("name", "prefix"),
    [
        ("a.txt", ""),
        ("a.csv", "id,text\n1,"),
        ("a.jsonl", '{"text": "'),
        ("a.json", '[{"text": "'),
        ("b.json", '{"data": [{"text": "'),
    ],
)
def test_reader_stops_at_row_length_limit(write_file, read_inputs, monkeypatch, name, prefix):
    for constant in ("stream.MAX_ROW", "formats.json_records.MAX_ROW", "formats.json_records.MAX_OBJECT"):
        monkeypatch.setattr(f"ood_gate.io.{constant}_CHARACTERS", 1000)
    # The archive is truncated, so a reader that continued to the end would report that instead.
    content = gzip.compress(prefix.encode() + b"word " * 400_000)[:-20]
    with pytest.raises(ReadError, match="is longer than 1,000 characters"):
        read_inputs(write_file(f"{name}.gz", content), encoding="utf-8")
