"""One reader for each file format, and the dispatch among them."""

import re
from dataclasses import replace
from pathlib import Path

from ood_gate.io.errors import ReadError
from ood_gate.io.formats.arrow import read_parquet
from ood_gate.io.formats.delimited import is_delimited_table, read_delimited
from ood_gate.io.formats.json_records import read_json
from ood_gate.io.formats.lines import FASTTEXT_LABEL_PREFIX, read_fasttext, read_lines
from ood_gate.io.formats.workbook import read_workbook
from ood_gate.io.rows import ReadOptions, RowSource
from ood_gate.io.stream import TextFile, detect_encoding

_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
BINARY_SUFFIXES = _PARQUET_SUFFIXES + _WORKBOOK_SUFFIXES
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_JSONL_SUFFIXES = (".jsonl", ".ndjson")
_JSON_SUFFIXES = (".json", *_JSONL_SUFFIXES)
# Structured text formats, which must not be read as one text per line.
_UNSUPPORTED_SUFFIX = re.compile(
    r"\.(ya?ml|toml|ini|xml|svg|x?html?|rtf|tex|srt|vtt|arff|conllu?|ipynb|sql|mbox|tmx|xlf|po)"
)
_MARKUP_START = re.compile(r"<\?xml|<svg|<!doctype|<html|\{\\rtf|%YAML|---\s+[\w-]+:\s", re.IGNORECASE)
_JSON_START = re.compile(r'[\[\s]*\{\s*"|\[\s*"[^\n]*"\s*[,\]]|\[\s*\[\s*[-\d"{]')


def read_file(path: Path, suffix: str, options: ReadOptions) -> RowSource:
    """Read `path` in the format that `suffix` indicates, or else in the one that its first characters indicate."""
    if suffix in _PARQUET_SUFFIXES:
        return read_parquet(path)
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook(path, options)
    file = TextFile(path, options.encoding or detect_encoding(path))
    return replace(_read_text_file(file, suffix, options), encoding=file.encoding)


def _read_text_file(file: TextFile, suffix: str, options: ReadOptions) -> RowSource:
    with file.open() as stream:
        prefix = stream.read(10_000).lstrip("\ufeff").lstrip()
    if _UNSUPPORTED_SUFFIX.fullmatch(suffix) or _MARKUP_START.match(prefix):
        raise ReadError(
            "it is markup or another structured format that oodsim does not read. "
            "Export its texts as CSV, JSONL or XLSX, or one to a line as .txt."
        )
    if prefix.startswith("```") and suffix in _DELIMITED_SUFFIXES + _JSON_SUFFIXES:
        raise ReadError("it is inside a Markdown code fence. Remove the two lines that start with ```.")
    if prefix.startswith(FASTTEXT_LABEL_PREFIX) and suffix != ".csv":
        return read_fasttext(file)
    if suffix in _DELIMITED_SUFFIXES:
        return read_delimited(file, options)
    if suffix in _JSON_SUFFIXES or _JSON_START.match(prefix):
        return read_json(file, options, prefix, is_jsonl=suffix in _JSONL_SUFFIXES)
    if is_delimited_table(file, options):
        return read_delimited(file, options)
    return read_lines(file, options, may_have_header=not suffix)
