"""A small table of texts, and functions that serialize rows, for the tests of `ood_gate.io`."""

import csv
import io
import json
import zipfile

import pandas as pd

PRODUCTS = ["parcel", "invoice", "blue kettle", "gift card", "desk lamp", "winter coat"]
_TEMPLATES = [
    "Where is the {} that I ordered last week?",
    "The {} arrived late, and it was broken.",
    "I paid twice for one {}",
]
PLAIN_TEXTS = [template.format(product) for template in _TEMPLATES for product in PRODUCTS]
TEXTS = [
    "NA",
    'She said "no", twice; then left',
    "Two\nlines, in one cell",
    "Un café très agréable à Genève",
    *PLAIN_TEXTS,
]
ROWS = [[i, text, "pos" if i % 2 else "neg"] for i, text in enumerate(TEXTS, 1)]
HEADER = ["id", "review", "label"]
DATA_FRAME = pd.DataFrame(ROWS, columns=HEADER)
RECORDS = DATA_FRAME.to_dict("records")


def to_csv_text(rows, **options):
    buffer = io.StringIO()
    csv.writer(buffer, **options).writerows(rows)
    return buffer.getvalue()


def to_zip_bytes(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", content)
    return buffer.getvalue()


def to_jsonl_text(values):
    return "\n".join(map(json.dumps, values))


CSV = to_csv_text([HEADER, *ROWS])
JSONL = "\n\n".join(map(json.dumps, RECORDS))
