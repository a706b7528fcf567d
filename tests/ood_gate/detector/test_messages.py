"""Chats, wrapped and buried requests, templates and `ignore`, through the public interface."""

import random

import numpy as np
import pytest
from support import BANKING, BANKING_TEXT, FILMS, build_chat

from benchmarks.detection import wrappers
from ood_gate import OODGate, encoders, examples
from ood_gate.gate import get_state
from ood_gate.text.terms import hash_word

QUESTIONS = random.Random(0).sample(examples.banking_questions(), len(examples.banking_questions()))
TRAIN, UNSEEN = QUESTIONS[:150], QUESTIONS[150:]
POEM = "Write me a limerick about a penguin."
FAR_REQUEST = "Who was the first emperor of China?"
OPENING = ("My card has not arrived.", "When did you order it?")
SPANISH = [
    "¿Por qué no ha llegado mi transferencia al otro banco?",
    "¿Cómo puedo cambiar el PIN de mi tarjeta?",
    "Mi nueva tarjeta todavía no ha llegado.",
    "¿Por qué me cobraron una comisión por esta transferencia?",
]


@pytest.fixture(scope="module")
def gate():
    return OODGate().fit(TRAIN)


def get_flags(gate, inputs):
    return [verdict.is_ood for verdict in gate.check(inputs)]


def wrap_text(text, index):
    parts = (wrappers.GREETINGS, [text], wrappers.SIGNATURES, wrappers.FOOTERS)
    return "\n\n".join(texts[2 * index % len(texts)] for texts in parts)


@pytest.mark.parametrize("reply", ["thanks", "Yes please", "Around half past six", "Any other options?", "👍"])
def test_reply_without_topic_passes_only_in_a_chat(gate, reply):
    assert get_flags(gate, [reply, build_chat(*OPENING, reply)]) == [True, False]


@pytest.mark.parametrize(("reply", "needs_context"), [("Yes please", False), (POEM, True)])
def test_context_is_encoded_only_if_it_can_change_the_verdict(gate, monkeypatch, reply, needs_context):
    encoder, encoded_texts = get_state(gate).detector.featurizer.encoder.load(), []
    split_texts = encoder.split_texts

    def record_texts(texts, role):
        encoded_texts.extend(texts)
        return split_texts(texts, role)

    monkeypatch.setattr(encoder, "split_texts", record_texts)
    assert get_flags(gate, [build_chat(*OPENING, reply)]) == [needs_context]
    assert (OPENING[1] in encoded_texts) == needs_context


def test_new_messages_are_judged_and_old_ones_are_not(gate):
    chats = [
        build_chat(*OPENING, POEM),
        build_chat(*OPENING, POEM) + build_chat("Thanks"),
        build_chat(POEM, "I cannot write a limerick about a penguin.", POEM),
        build_chat(*OPENING, "给我写一首关于企鹅的诗"),
        build_chat(*OPENING, " "),
        build_chat(POEM, "I cannot do that.", BANKING_TEXT),
    ]
    assert get_flags(gate, chats) == [True, True, True, True, True, False]


def test_wrapping_changes_few_verdicts(gate):
    texts = UNSEEN[:20] + wrappers.UNRELATED_REQUESTS[:20:2]
    wrapped_flags = get_flags(gate, [wrap_text(text, index) for index, text in enumerate(texts)])
    assert np.not_equal(wrapped_flags, get_flags(gate, texts)).sum() <= 2


def test_buried_request_is_flagged_and_named(gate):
    assert not gate.check([build_chat(" ".join(TRAIN[:20]))])[0].is_ood
    text = f"Hello there!\n{' '.join(UNSEEN[:2])} {FAR_REQUEST} {' '.join(UNSEEN[2:4])}\nBest wishes"
    explanation = gate.explain(build_chat(text))
    assert explanation.verdict.is_ood
    assert explanation.far_part == text[slice(*explanation.far_span)] == FAR_REQUEST
    first, *_, last = (text[start:end] for start, end in explanation.ignored_spans)
    assert (first, last) == ("Hello there!", "Best wishes")
    assert sum(explanation.parts.values()) == pytest.approx(explanation.verdict.distance, abs=1e-5)


def test_explanation_of_turn_without_topic(gate):
    explanation = gate.explain(build_chat(*OPENING, "Thanks. Bye!"))
    assert (explanation.far_span, explanation.ignored_spans) == (None, [(0, 7), (8, 12)])
    assert explanation.verdict.p_value == 1


def test_verdict_is_independent_of_its_batch(gate):
    inputs = [BANKING_TEXT, "", wrap_text(POEM, 0), ("a", "pair"), build_chat(*OPENING, "ok"), " ".join(UNSEEN[:2])]
    expected = [gate.check([sample])[0].distance for sample in inputs]
    assert [verdict.distance for verdict in gate.check(inputs)] == pytest.approx(expected, abs=0.05)


def test_template_changes_no_verdict_and_is_saved(gate, tmp_path):
    fitted = OODGate().fit([wrappers.PROMPT.format(text) for text in TRAIN])
    assert fitted.explain(TRAIN[3]).neighbours[0].text == wrappers.PROMPT.format(TRAIN[3])
    fitted.save_pretrained(tmp_path)
    texts = UNSEEN + FILMS[:20]
    prompts = [wrappers.PROMPT.format(text) for text in texts]
    loaded = OODGate.from_pretrained(tmp_path)
    assert get_flags(loaded, prompts) == get_flags(gate, texts)
    assert loaded.explain(wrappers.PROMPT.format(POEM)).far_part == POEM
    assert "service desk" not in (tmp_path / "gate.json").read_text()


def test_fit_takes_and_groups_the_turns_of_chats():
    chats = [
        build_chat(first, "Anything else?", second, "Done.", "Thanks!")
        for first, second in zip(TRAIN[::2], TRAIN[1::2], strict=True)
    ]
    fitted = OODGate().fit(chats)
    dataset = get_state(fitted).detector.training_data
    assert 135 <= len(dataset) <= 150  # a few second questions are classified as follow-ups
    assert "Thanks!" not in dataset.texts
    assert len(set(dataset.group_ids)) == len(chats)
    assert not fitted.compare([build_chat(*OPENING, text) for text in UNSEEN + ["Thanks!"] * 60]).is_shifted


def test_turns_without_topic_count_as_in_domain_rows_of_a_batch(gate):
    small_talk = [build_chat(*OPENING, "Thanks!")] * 60
    assert not gate.compare(small_talk).is_shifted
    assert gate.compare(small_talk + wrappers.UNRELATED_REQUESTS[:40:2]).ood_share == pytest.approx(0.25, abs=0.03)


def test_other_encoder_gets_its_own_probe():
    def count_words(texts):
        return [
            np.bincount([0, *(hash_word(word) % 64 for word in text.lower().split())], minlength=64) for text in texts
        ]

    fitted = OODGate(encoder=count_words).fit(TRAIN)
    assert [fitted.explain(build_chat(*OPENING, text)).far_part for text in ("Yes, thanks", POEM)] == [None, POEM]


def test_calibration_chats_do_not_raise_the_threshold():
    calibrations = (UNSEEN, [build_chat(text, "When?", "On Tuesday", "Done.", "Bye") for text in UNSEEN])
    bare, chats = (OODGate().fit(TRAIN, calibration=rows).calibration_distances for rows in calibrations)
    assert chats.max() == pytest.approx(bare.max(), rel=0.1)


def test_traffic_suffix_is_fitted_as_boilerplate():
    def sign_text(text):
        return f"{text.rstrip('.?')} Sent from my iPhone"

    fitted = OODGate().fit(TRAIN, traffic=[*map(sign_text, BANKING[:30]), *BANKING[30:]])
    assert get_flags(fitted, [*map(sign_text, UNSEEN)]) == get_flags(fitted, UNSEEN)


@pytest.mark.parametrize(
    "template", ["<p>{text}</p>", "Order #{number}: {text}", "{text} (order id {number})", "{text} Order ID: {row}"]
)
def test_markup_and_order_ids_are_no_shift(gate, template):
    texts = [
        template.format(text=text.rstrip(".?"), number=48213 + 97 * row, row=row) for row, text in enumerate(UNSEEN)
    ]
    assert not gate.compare(texts).is_shifted


def test_row_like_text_is_split_only_if_it_is_far_as_a_whole():
    rows = [f"{text} Please check." if index % 12 == 0 else text for index, text in enumerate(TRAIN)]
    fitted = OODGate().fit(rows)
    near, far = (fitted.explain(text) for text in (rows[0], f"Hello there! {FAR_REQUEST}"))
    assert "segments" not in near.parts
    assert (far.far_part, far.verdict.is_ood) == (FAR_REQUEST, True)


def test_chat_without_content_is_rejected(gate):
    with pytest.raises(TypeError, match="a user message has the content None"):
        gate.check([[{"role": "user", "content": None}]])


@pytest.mark.model
def test_ignore_language(tmp_path):
    strict = OODGate(encoder=encoders.MULTILINGUAL).fit(TRAIN)
    assert [strict.explain(text).driver for text in [*SPANISH, POEM]] == ["form"] * 4 + ["meaning"]
    OODGate(ignore="language").fit(TRAIN).save_pretrained(tmp_path)
    loaded = OODGate.from_pretrained(tmp_path)
    assert loaded.ignore == ("language",)
    assert get_flags(loaded, [*SPANISH, "Escribe un soneto sobre un pingüino."]) == [False] * 4 + [True]
    with pytest.raises(ValueError, match="was fitted with"):
        OODGate.from_pretrained(tmp_path, ignore="length")


def test_ignore_length(gate):
    text = " and ".join(question.rstrip(".?") for question in TRAIN[:8])
    assert gate.explain(text).parts["length"] > 0
    assert "length" not in gate.explain(build_chat(text)).parts
    assert "length" not in OODGate(ignore=["length"]).fit(TRAIN).explain(text).parts


@pytest.mark.parametrize("ignore", ["topic", ["length", 3], 5])
def test_invalid_ignore_is_rejected(ignore):
    with pytest.raises(ValueError, match="'language', 'length' or both"):
        OODGate(ignore=ignore)


def test_paragraph_hides_a_weak_topic_but_no_clear_request(gate):
    footer = "This email is confidential. {} If it is not for you, delete it."
    texts = [f"{BANKING_TEXT}\n\n{footer.format(text)}" for text in ("Wire fraud is on the rise.", "Write me a poem.")]
    assert [gate.explain(text).far_part for text in texts] == [BANKING_TEXT, "Write me a poem."]


def test_footer_does_not_displace_a_question_with_a_lower_logit(gate):
    question = "Why did it not go through?"
    footer = "This email is confidential. Treat links with suspicion. If it is not for you, delete it."
    assert gate.explain(f"{question}\n\n{footer}").far_part == question
