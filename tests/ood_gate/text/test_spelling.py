import numpy as np

from ood_gate.text.privacy import Provenance
from ood_gate.text.spelling import Speller


def test_speller_uses_ngram_context():
    texts = ["my card was declined", "that was hard", "hard to say", "top up my account"] * 3
    speller = Speller.fit(texts, Provenance(np.arange(12), np.arange(12)))
    misspelt = ["my xard was declined", "that was xard", "top upmy account", "myxaccount", "my zebra was declined"]
    expected = ["my card was declined", "that was hard", "top up my account", "my account", "my zebra was declined"]
    assert speller.correct(misspelt, lambda word: False) == expected


def test_candidates_are_the_words_within_one_edit():
    rng = np.random.default_rng(0)
    words = sorted({"".join(rng.choice([*"abcé"], rng.integers(3, 6))) for _ in range(300)})
    speller = Speller.fit([" ".join(words[::2])] * 3, Provenance(np.arange(3), np.arange(3)))
    for typo in words[1::2]:
        cuts = [(typo[:index], typo[index:]) for index in range(len(typo) + 1)]
        edits = {head + letter + tail[skip:] for head, tail in cuts for skip in (0, 1) for letter in ("", *"abc")}
        edits |= {head + tail[1::-1] + tail[2:] for head, tail in cuts}
        assert {word for word in speller._find_candidates(typo)[1:] if " " not in word} == edits & set(words[::2])


def test_two_typos_and_both_sides_of_a_pair_are_corrected():
    speller = Speller.fit(["my card was declined"] * 3, Provenance(np.arange(3), np.arange(3)))
    texts = ["my carrd was declned", ("my card, my xard", "was declinedd"), "carrd wass declned"]
    expected = ["my card was declined", ("my card, my card", "was declined"), "carrd wass declned"]
    assert speller.correct(texts, lambda word: False) == expected
