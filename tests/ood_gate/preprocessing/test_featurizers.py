import numpy as np
import pytest
from support import FILM_TEXT, FILMS, compute_flagged_fraction, make_normal_vectors

from ood_gate import OODGate


@pytest.mark.parametrize("symbol", ["🙏", "❤️", "👩🏽‍💻", " 🇫🇷", "™"])
def test_symbol_adjacent_to_word_does_not_change_verdict(film_gate, symbol):
    assert film_gate.check([FILM_TEXT[:-1] + symbol, symbol + FILM_TEXT]) == film_gate.check([FILM_TEXT, FILM_TEXT])


def test_unknown_token_texts_match_only_their_duplicates():
    gate = OODGate().fit([*FILMS, "🙏", "😀😀", "🎉 🎈", *["👍"] * 15])
    assert compute_flagged_fraction(gate, ["สวัสดีครับ วันนี้อากาศดีมาก", "ሰላም እንዴት ነህ", "🔥"]) == 1
    assert compute_flagged_fraction(gate, ["👍"]) == 0


@pytest.mark.parametrize("scale", [1e-25, 1e10])
def test_vector_scale_does_not_change_verdicts(scale):
    train, inputs = make_normal_vectors(300), make_normal_vectors(300, seed=1)
    gate = OODGate().fit(train * scale)
    assert compute_flagged_fraction(gate, inputs * scale) < 0.1
    assert compute_flagged_fraction(gate, (inputs + 1.5) * scale) > 0.9
    expected = scale * np.linalg.norm(train - inputs[0], axis=1).min()
    assert gate.explain(inputs[0] * scale).neighbours[0].distance == pytest.approx(expected, rel=1e-5, abs=0)
