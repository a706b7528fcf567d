"""The adapter for transformers pipelines, mostly on tiny networks with random weights."""

import numpy as np
import pytest
from support import BANKING_TEXT, FILM_TEXT

from ood_gate import encoders
from ood_gate.adapters import adapt_model

pytestmark = pytest.mark.model

LONG_TEXT = FILM_TEXT * 100
TEXTS = [FILM_TEXT, BANKING_TEXT]
MAX_POSITIONS = 40
NO_TOKEN_LIMIT = 10**30  # what transformers gives a tokenizer without a limit


def build_tiny_pipeline(task, architecture="Bert", tokenizer_limit=NO_TOKEN_LIMIT, **options):
    """Construct a pipeline directly, with a network of `MAX_POSITIONS` positions and an independent tokenizer limit."""
    import transformers

    pipeline_class, head = {
        "classification": ("TextClassificationPipeline", "ForSequenceClassification"),
        "zero-shot": ("ZeroShotClassificationPipeline", "ForSequenceClassification"),
        "tagging": ("TokenClassificationPipeline", "ForTokenClassification"),
        "embedding": ("FeatureExtractionPipeline", "Model"),
    }[task]
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoders.ENGLISH, model_max_length=tokenizer_limit)
    config = getattr(transformers, f"{architecture}Config")(
        vocab_size=tokenizer.vocab_size,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        intermediate_size=8,
        max_position_embeddings=MAX_POSITIONS,
        initializer_range=0.5,
    )
    transformers.set_seed(0)
    network = getattr(transformers, architecture + head)(config).eval()
    return getattr(transformers, pipeline_class)(model=network, tokenizer=tokenizer, **options)


@pytest.mark.parametrize("tokenizer_limit", [20, MAX_POSITIONS, NO_TOKEN_LIMIT])
@pytest.mark.parametrize(("architecture", "max_tokens"), [("Bert", MAX_POSITIONS), ("Roberta", MAX_POSITIONS - 2)])
def test_long_input_is_truncated_to_the_network_limit(architecture, max_tokens, tokenizer_limit):
    pipeline = build_tiny_pipeline("classification", architecture, tokenizer_limit)
    outputs = adapt_model(pipeline)([FILM_TEXT, LONG_TEXT])
    assert outputs == pipeline([FILM_TEXT]) + pipeline([LONG_TEXT], truncation=True, max_length=max_tokens)
    assert pipeline.tokenizer.model_max_length == tokenizer_limit


@pytest.mark.parametrize(
    ("task", "options"), [("zero-shot", {"candidate_labels": ["a"]}), ("tagging", {}), ("embedding", {})]
)
def test_long_input_does_not_fail_other_tasks(task, options):
    pipeline = build_tiny_pipeline(task)
    output, _ = adapt_model(pipeline)([FILM_TEXT, LONG_TEXT], **options)
    assert output == pipeline(TEXTS, **options)[0]


def test_explicit_truncation_takes_precedence():
    explicit = build_tiny_pipeline("classification", truncation=True, max_length=5)
    default = build_tiny_pipeline("classification")
    assert adapt_model(explicit)([LONG_TEXT]) == explicit([LONG_TEXT])
    assert adapt_model(explicit)([LONG_TEXT]) != adapt_model(default)([LONG_TEXT])
    with pytest.raises((RuntimeError, IndexError)):
        adapt_model(default)([LONG_TEXT], truncation=False)


@pytest.mark.parametrize("architecture", ["Bert", "GPT2"], ids=["pad_token", "no_pad_token"])
def test_compute_states_matches_a_forward_pass(architecture):
    pipeline = build_tiny_pipeline("classification", architecture)
    states = adapt_model(pipeline).compute_states([FILM_TEXT, "Bad.", LONG_TEXT])
    output = pipeline.model(**pipeline.tokenizer("Bad.", return_tensors="pt"), output_hidden_states=True)
    mean = output.hidden_states[-1][0].mean(0).detach().numpy()
    assert states.hidden[1] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-5)
    assert states.logits[1] == pytest.approx(output.logits[0].detach().numpy(), abs=1e-5)


@pytest.mark.parametrize(
    ("task", "checkpoint", "rows", "options"),
    [
        ("question-answering", "distilbert/distilbert-base-cased-distilled-squad", None, {}),
        ("question-answering", "distilbert/distilbert-base-cased-distilled-squad", None, {"top_k": 2}),
        ("summarization", "google-t5/t5-small", TEXTS, {"max_new_tokens": 4, "min_length": 1}),
        ("translation_en_to_de", "google-t5/t5-small", TEXTS, {"max_new_tokens": 4}),
    ],
)
def test_transformers_4_pipeline_gives_one_output_per_row(task, checkpoint, rows, options):
    import transformers

    if not transformers.__version__.startswith("4."):
        pytest.skip("transformers 5 has no such pipeline")
    pipeline = transformers.pipeline(task, checkpoint)
    rows = rows or [
        {"question": "What is it?", "context": FILM_TEXT},
        {"question": "Which bank?", "context": BANKING_TEXT},
    ]
    expected = pipeline(rows, **options)
    assert adapt_model(pipeline)(rows, **options) == expected
    assert adapt_model(pipeline)(rows[:1], **options) == expected[:1]
    if task == "question-answering":
        assert adapt_model(pipeline)([tuple(row.values()) for row in rows], **options) == expected
