"""Calls of a gated model: `on_ood`, async and lazy calls, and transformers pipelines."""

import asyncio
import copy
import json

import pytest
from blobs import AMBIGUOUS_ROW, DISTANT_ROW, TYPICAL_ROW, create_selective_gate, get_verdict_field
from support import BANKING, BANKING_TEXT, FILM_TEXT, FILMS, MESSAGES, compute_flagged_fraction

from ood_gate import OODError, OODGate, encoders

NER_MODEL = "dslim/bert-base-NER"
TEXTS = [FILM_TEXT, BANKING_TEXT]


@pytest.fixture
def wrap_model(film_gate):
    def create_gate(model, on_ood="flag"):
        gate = copy.copy(film_gate)
        gate.pipeline, gate.on_ood = model, on_ood
        return gate

    return create_gate


def remove_verdict(output):
    return output["output"] if "output" in output else {key: value for key, value in output.items() if key != "ood"}


def convert_to_uppercase(texts, suffix=""):
    """A model that also checks that the gate passes it a non-empty list."""
    assert type(texts) is list
    assert texts
    return [text.upper() + suffix for text in texts]


@pytest.mark.parametrize(
    ("on_ood", "texts", "expected"),
    [
        ("skip", [BANKING_TEXT, FILM_TEXT, BANKING_TEXT], [None, f"{FILM_TEXT.upper()}!", None]),
        ("skip", [BANKING_TEXT], [None]),
        ("skip", [], []),
        (
            lambda texts: ["fallback"] * len(texts),
            [BANKING_TEXT, FILM_TEXT, BANKING_TEXT],
            ["fallback", f"{FILM_TEXT.upper()}!", "fallback"],
        ),
    ],
)
def test_on_ood_routes_flagged_inputs(wrap_model, on_ood, texts, expected):
    assert [output["output"] for output in wrap_model(convert_to_uppercase, on_ood)(texts, suffix="!")] == expected


def test_ood_error_has_the_verdicts_of_the_batch(wrap_model):
    with pytest.raises(OODError, match="Input 1 is out of domain") as raised:
        wrap_model(convert_to_uppercase, "raise")(TEXTS)
    assert [verdict.is_ood for verdict in raised.value.verdicts] == [False, True]


def test_on_ood_routes_abstentions():
    gate, rows = create_selective_gate(), [TYPICAL_ROW, AMBIGUOUS_ROW, DISTANT_ROW]
    gate.max_error = 0.02
    assert get_verdict_field(gate(rows), "abstain").tolist() == [False, True, True]
    assert all("label" in output for output in gate(rows))

    gate.on_ood = "skip"
    assert [output.get("label") for output in gate(rows)] == ["billing", None, None]
    assert gate([DISTANT_ROW])[0]["ood"].items() >= {"is_ood": True, "p_correct": None, "abstain": True}.items()

    gate.on_ood = lambda rows: ["fallback"] * len(rows)
    assert [output.get("output") for output in gate(rows)] == [None, "fallback", "fallback"]
    assert asyncio.run(gate.acall(rows)) == gate(rows)
    assert gate([]) == []

    gate.on_ood = "raise"
    with pytest.raises(OODError, match="Input 1 has a prediction below the threshold"):
        gate(rows[:2])


def test_async_model_is_awaited(wrap_model):
    async def run_model(texts):
        return convert_to_uppercase(texts)

    assert asyncio.run(wrap_model(run_model, "skip")(TEXTS)) == wrap_model(convert_to_uppercase, "skip")(TEXTS)


def test_iterator_is_consumed_lazily(wrap_model):
    outputs = wrap_model(convert_to_uppercase)(iter([FILM_TEXT, BANKING_TEXT, None]))
    assert next(outputs)["output"] == FILM_TEXT.upper()
    assert next(outputs)["ood"]["is_ood"]
    with pytest.raises(TypeError, match="Row 2"):
        next(outputs)


def test_chat_is_checked_by_its_last_user_turn(wrap_model):
    chat = [
        {"role": "user", "content": FILM_TEXT},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": BANKING_TEXT},
    ]
    (output,) = wrap_model(lambda chats: list(map(len, chats)))(chat)
    assert output["output"] == 3
    assert output["ood"]["is_ood"]


def test_missing_model_output_is_an_error(wrap_model):
    with pytest.raises(ValueError, match="1 outputs for 2 inputs"):
        wrap_model(lambda texts: texts[:1])(TEXTS)


@pytest.mark.model
@pytest.mark.parametrize(
    ("task", "model", "suffix", "options"),
    [
        ("token-classification", NER_MODEL, " Ask Maria.", {"aggregation_strategy": "simple"}),
        (
            "zero-shot-classification",
            "cross-encoder/ms-marco-MiniLM-L6-v2",
            "",
            {"candidate_labels": ["film", "money"]},
        ),
        ("fill-mask", "distilbert/distilbert-base-uncased", " So [MASK].", {"top_k": 2}),
        ("text-generation", "distilbert/distilgpt2", "", {"max_new_tokens": 2, "do_sample": False}),
        ("feature-extraction", encoders.ENGLISH, "", {}),
    ],
)
def test_pipeline_outputs_are_unchanged(wrap_model, task, model, suffix, options):
    import transformers

    pipeline, texts = transformers.pipeline(task, model), [text + suffix for text in TEXTS]
    gate = wrap_model(pipeline)
    outputs = gate(texts, **options)
    assert list(map(remove_verdict, outputs)) == pipeline(texts, **options)
    assert get_verdict_field(outputs, "is_ood").tolist() == [False, True]
    assert gate(texts[0], **options) == (outputs[0] if task == "zero-shot-classification" else outputs[:1])


@pytest.mark.model
@pytest.mark.parametrize("options", [{}, {"top_k": 1}, {"top_k": None}])
def test_classification_outputs_are_unchanged(wrap_model, sentiment_pipeline, options):
    gate = wrap_model(sentiment_pipeline)
    outputs = gate(TEXTS, **options)
    assert list(map(remove_verdict, outputs)) == sentiment_pipeline(TEXTS, **options)
    assert gate(FILM_TEXT, **options) == json.loads(json.dumps(outputs[:1]))


@pytest.mark.model
def test_pair_is_a_tuple_or_a_dict(wrap_model, sentiment_pipeline):
    gate, pair = wrap_model(sentiment_pipeline), {"text": FILM_TEXT, "text_pair": BANKING_TEXT}
    outputs = gate([(FILM_TEXT, BANKING_TEXT)])
    assert outputs == gate(pair) == gate([pair])
    assert remove_verdict(outputs[0]) == sentiment_pipeline([pair])[0]
    assert len(gate((FILM_TEXT, BANKING_TEXT))) == 2


@pytest.mark.model
def test_long_input_does_not_fail_its_batch(wrap_model, sentiment_pipeline):
    texts = [FILM_TEXT, FILM_TEXT * 90]
    outputs = wrap_model(sentiment_pipeline)(texts)
    assert list(map(remove_verdict, outputs)) == sentiment_pipeline(texts, truncation=True)


@pytest.mark.model
def test_split_words_are_joined_for_the_gate(wrap_model, film_gate, sentiment_pipeline):
    import transformers

    texts = [FILM_TEXT, "great film", BANKING_TEXT]
    expected = [verdict.distance for verdict in film_gate.check(texts)]
    for pipeline in (transformers.pipeline("token-classification", NER_MODEL), sentiment_pipeline):
        outputs = wrap_model(pipeline)([text.split() for text in texts], is_split_into_words=True)
        assert get_verdict_field(outputs, "distance") == pytest.approx(expected, abs=1e-3)
        assert len(wrap_model(pipeline)(FILM_TEXT.split(), is_split_into_words=True)) == 1


@pytest.mark.model
def test_question_answering_output_is_a_bare_dict(wrap_model):
    import transformers

    if not transformers.__version__.startswith("4."):
        pytest.skip("transformers 5 has no such pipeline")
    pipeline = transformers.pipeline("question-answering", "distilbert/distilbert-base-cased-distilled-squad")
    gate, question = wrap_model(pipeline), {"question": "What kind of film is it?", "context": FILM_TEXT}
    assert remove_verdict(gate(question)) == pipeline(question)
    assert gate([tuple(question.values())]) == [gate(question)]


@pytest.mark.model
def test_hidden_states_need_one_forward_pass(sentiment_pipeline, tmp_path):
    fitted = OODGate(sentiment_pipeline, alpha=0.1, hidden_states=True).fit(FILMS[:70], calibration=FILMS[70:])
    fitted.save_pretrained(tmp_path)
    gate, texts, forward_passes = OODGate.from_pretrained(tmp_path, sentiment_pipeline), MESSAGES[:6], []
    with sentiment_pipeline.model.register_forward_hook(lambda *_: forward_passes.append(1)):
        outputs = gate(texts)
    assert len(forward_passes) == len(texts)
    assert list(map(remove_verdict, outputs)) == sentiment_pipeline(texts)
    expected = [verdict.distance for verdict in gate.check(texts)]
    assert get_verdict_field(outputs, "distance") == pytest.approx(expected, abs=1e-3)
    assert gate.explain(BANKING_TEXT).parts["model"] > 0
    assert compute_flagged_fraction(gate, BANKING[:20]) > 0.8
