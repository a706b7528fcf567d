"""The options of `open_table`."""

import gzip
import subprocess
import sys

import pytest
from file_samples import CSV, HEADER, PLAIN_TEXTS, ROWS, TEXTS, to_csv_text, to_zip_bytes

from ood_gate.io import ReadError, open_table


def test_header_option_overrides_detection(write_file, read_inputs):
    content = "\n".join(["Where is it now, please?", *PLAIN_TEXTS])
    assert read_inputs(write_file("a.csv", content), header=True) == PLAIN_TEXTS
    assert read_inputs(write_file("a.txt", content), header=True) == PLAIN_TEXTS
    assert read_inputs(write_file("b.csv", CSV), "2", header=False) == ["review", *TEXTS]


def test_encoding_option_overrides_detection(write_file, read_inputs):
    assert read_inputs(write_file("a.txt", "Где заказ".encode("cp866")), encoding="cp866") == ["Где заказ"]


@pytest.mark.parametrize("encoding", ["utf-8", "no such"])
def test_wrong_encoding_is_rejected(write_file, read_inputs, encoding):
    with pytest.raises(ReadError, match=f"not {encoding} text") as error_info:
        read_inputs(write_file("a.txt", "Где заказ".encode("cp866")), encoding=encoding)
    assert error_info.value.option == "encoding"


def test_max_rows_rejects_longer_table(write_file, read_inputs):
    with pytest.raises(ReadError, match="more than 5 rows"):
        read_inputs(write_file("a.csv", CSV), max_rows=5)


@pytest.mark.parametrize(("name", "compress"), [("a.csv.gz", gzip.compress), ("a.zip", to_zip_bytes)])
def test_max_bytes_applies_to_decompressed_size(write_file, read_inputs, name, compress):
    with pytest.raises(ReadError, match="more than 2 MB"):
        read_inputs(write_file(name, compress(b"\n" * 3_000_000)), max_bytes=2_000_000)


def test_ambiguous_first_row_requires_header_option(write_file, read_inputs):
    path = write_file("a.csv", to_csv_text([text] for text in ["Was sollen wir besser machen?", *PLAIN_TEXTS[6:]]))
    with pytest.raises(
        ReadError, match=r"row 1 \('Was sollen wir besser machen\?'\) could be a header or data"
    ) as error_info:
        read_inputs(path)
    assert error_info.value.option == "header"
    assert read_inputs(path, header=True) == PLAIN_TEXTS[6:]
    assert read_inputs(path, header=False) == ["Was sollen wir besser machen?", *PLAIN_TEXTS[6:]]


def test_part_option_selects_sheet(write_file, read_inputs):
    book = write_file("a.xlsx", {"A": [HEADER, *ROWS], "B": [HEADER, *ROWS[:15]], "Hidden": [["text"], ["a b"]]})
    with pytest.raises(ReadError) as error_info:
        read_inputs(book)
    assert (error_info.value.option, error_info.value.choices) == ("part", ["A", "B"])
    with open_table(book, part="B") as table:
        assert (table.parts, table.columns, len(table)) == (["A", "B"], HEADER, 15)
    assert read_inputs(f"{book}::Hidden") == ["a b"]
    with pytest.raises(ReadError, match="has no sheets"):
        read_inputs(write_file("a.csv", CSV), part="B")


@pytest.mark.subprocess
def test_io_does_not_import_gate():
    script = "import sys, ood_gate.io; print([name for name in sys.modules if name.startswith('ood_gate.gate')])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
