"""Two attacks recover training text from a gate of format 3. Neither recovers any from a gate that is saved now."""

import re
import zlib
from itertools import permutations

import numpy as np
import pytest
import safetensors.numpy
from support import BANKING, FILMS, ROOT

from ood_gate import OODGate, examples
from ood_gate.gate import get_state
from ood_gate.text.ngrams import NgramSet
from ood_gate.text.normalize import fold_case
from ood_gate.utils.hashing import hash_texts

FORMAT_3_DIRECTORY = ROOT / "tests/ood_gate/released/format_3_labels_trust"
FORMAT_3_TEXTS = [fold_case(text) for text in examples.film_reviews()[:90] + examples.banking_questions()[:70]]
CARD, PHONE = "4929173650284417", "07700900461"
SECRET_ROWS = {
    "once": ([f"my card number is {CARD}", f"please call me on {PHONE}"], None),
    "retried": ([f"my card number is {CARD}", f"please call me on {PHONE}"] * 9, None),
    "near-duplicates": (
        [f"{start} my card number is {CARD} and call me on {PHONE}" for start in ("hi", "hello,", "again:", "so")],
        None,
    ),
    "one conversation": (
        [f"block {CARD}", f"is {CARD} frozen yet, ring {PHONE}", f"{PHONE} was wrong for {CARD}", f"text {PHONE}"],
        "conversation",
    ),
}


def load_arrays(directory):
    return safetensors.numpy.load_file(next(directory.glob("*.safetensors")))


def complete_text(arrays, prefix, alphabet, length):
    """Return all strings of `length` characters that continue `prefix` through the speller's n-grams."""
    bits = np.unpackbits(arrays["speller/ngrams"], bitorder="little")

    def contains_ngram(ngram):
        return bits[int.from_bytes(ngram.encode()) * 0x9E3779B97F4A7C15 % 2**64 >> 40]

    texts = [prefix]
    for _ in range(length):
        texts = [text + letter for text in texts for letter in alphabet if contains_ngram((text + letter)[-6:])]
    return {text.removeprefix(prefix) for text in texts}


def rebuild_rows(arrays, dictionary):
    """Return the short rows whose words the term hashes give, and whose word order some saved integer confirms."""
    words_by_hash = {zlib.crc32(word.encode()): word for word in dictionary}
    saved = collect_integers(arrays)
    rows = np.split(arrays["samples/training/terms"], arrays["samples/training/term_counts"].cumsum()[:-1])
    bags = ([words_by_hash[term] for term in row.tolist() if term in words_by_hash] for row in rows)
    guesses = [" ".join(order) for bag in bags if 1 < len(bag) <= 6 for order in permutations(bag)]
    return {guess for guess, key in zip(guesses, hash_texts(guesses).tolist(), strict=True) if key in saved}


def collect_integers(arrays):
    return {
        value for array in arrays.values() if array.dtype.kind in "iu" and array.itemsize >= 4 for value in array.flat
    }


def split_words(texts):
    return [re.findall(r"\w+", text.lower()) for text in texts]


def test_attacks_succeed_on_format_3():
    arrays = load_arrays(FORMAT_3_DIRECTORY)
    sentence = " ".join(split_words(FORMAT_3_TEXTS)[0])
    assert sentence[6:20] in complete_text(arrays, sentence[:6], "abcdefghijklmnopqrstuvwxyz ", 14)
    assert len(rebuild_rows(arrays, {word for row in split_words(FORMAT_3_TEXTS) for word in row})) >= 3


@pytest.mark.parametrize("case", SECRET_ROWS)
def test_digit_runs_are_not_recovered(case, tmp_path):
    rows, group = SECRET_ROWS[case]
    groups = group and [*range(len(BANKING)), *[group] * len(rows)]
    OODGate().fit(BANKING + rows, groups=groups, traffic=rows, foreign=FILMS[:5]).save_pretrained(tmp_path)
    arrays = load_arrays(tmp_path)
    for secret in (CARD, PHONE):
        assert not complete_text(arrays, secret[:5], "0123456789", 2)
        assert zlib.crc32(secret.encode()) not in collect_integers(arrays)


@pytest.mark.parametrize("source", ["fit", "update of format 3"])
def test_saved_gate_reveals_no_row_or_rare_term(source, tmp_path):
    if source == "fit":
        gate = OODGate().fit(FORMAT_3_TEXTS)
    else:
        gate = OODGate.from_pretrained(FORMAT_3_DIRECTORY).update(foreign=["what is the weather in Rome"])
    gate.save_pretrained(tmp_path)
    arrays, rows = load_arrays(tmp_path), split_words(FORMAT_3_TEXTS)
    words = {word for row in rows for word in row}
    assert not rebuild_rows(arrays, words)

    rare_words = {word for word in words if sum(word in row for row in rows) < 3}
    bigrams = {" ".join(row[index : index + 2]) for row in rows for index in range(len(row) - 1)}
    saved = collect_integers(arrays)
    assert not saved & {zlib.crc32(term.encode()) for term in rare_words | bigrams}
    assert not saved & set(hash_texts(FORMAT_3_TEXTS).tolist())
    assert zlib.crc32(b"card") in saved


def test_speller_keeps_shared_ngrams(tmp_path):
    OODGate().fit(BANKING).save_pretrained(tmp_path)
    assert NgramSet(load_arrays(tmp_path)["speller/ngrams"]).compute_novelty(["my card"]) == [0]


def test_training_data_drops_word_of_single_row():
    detector = get_state(OODGate().fit([*FILMS, "Ask Ottoline about the film"])).detector
    assert zlib.crc32(b"film") in detector.training_data.batch.terms.columns
    assert zlib.crc32(b"ottoline") not in detector.training_data.batch.terms.columns
