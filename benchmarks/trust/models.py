"""The classifiers whose predictions are assessed. Each returns the class probabilities of every unseen row."""

from pathlib import Path

import numpy as np

from benchmarks.trust.problems import TrustProblem
from ood_gate import encoders
from ood_gate.utils.batching import iter_slices

Probabilities = dict[str, np.ndarray]  # (rows, classes) for each subset, with the classes in sorted order

_MINILM_MAX_WORDS = 48
_MINILM_MAX_TOKENS = 96
_MINILM_BATCH_SIZE = 32


def predict_with_tfidf(problem: TrustProblem) -> Probabilities:
    """Train and apply a logistic regression on the TF-IDF of unigrams and bigrams."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_features=10_000)
    pipeline = make_pipeline(vectorizer, LogisticRegression(C=10, max_iter=200))
    pipeline.fit([record["text"] for record in problem.train], [record["label"] for record in problem.train])
    return {
        name: pipeline.predict_proba([record["text"] for record in records])
        for name, records in problem.subsets.items()
    }


def predict_with_minilm(problem: TrustProblem) -> Probabilities:
    """Fine-tune all weights of MiniLM on the first words of each text, and apply it."""
    import torch
    import transformers

    from benchmarks.study.heads import ClassificationHead
    from benchmarks.study.profiles import TrainingConfig
    from benchmarks.study.sources import Row
    from benchmarks.study.training import fine_tune

    classes = problem.classes
    train = [Row(_truncate_text(record["text"]), label=classes.index(record["label"])) for record in problem.train]
    epoch_count = 5 if len(classes) > 20 else 3
    config = TrainingConfig(len(train), 0, _MINILM_MAX_TOKENS, 2e-4, _MINILM_BATCH_SIZE, epoch_count)
    transformers.set_seed(0)
    head = ClassificationHead(encoders.ENGLISH, _MINILM_MAX_TOKENS, class_count=len(classes))
    fine_tune(head, train, config, seed=0, name=problem.name)
    head.model.eval()

    texts_by_subset = {
        name: [_truncate_text(record["text"]) for record in records] for name, records in problem.subsets.items()
    }
    distinct = sorted(set().union(*texts_by_subset.values()), key=lambda text: (len(text), text))
    probabilities: dict[str, np.ndarray] = {}
    for batch in iter_slices(len(distinct), _MINILM_BATCH_SIZE):
        with torch.no_grad():
            logits = head.model(**head.collate_batch([head.tokenize_row(Row(text)) for text in distinct[batch]])).logits
        probabilities.update(zip(distinct[batch], logits.float().softmax(-1).numpy(), strict=True))
    return {name: np.array([probabilities[text] for text in texts]) for name, texts in texts_by_subset.items()}


def _truncate_text(text: str) -> str:
    return " ".join(text.split()[:_MINILM_MAX_WORDS])


MODELS = {"TF-IDF": predict_with_tfidf, "MiniLM": predict_with_minilm}


def load_probabilities(model: str, problem: TrustProblem, cache_directory: Path) -> Probabilities:
    """Return the probabilities of `model` from `cache_directory`, training it first if they are not there."""
    path = cache_directory / f"{model}-{problem.name}.npz"
    if not path.exists():
        cache_directory.mkdir(parents=True, exist_ok=True)
        np.savez(path, allow_pickle=False, **MODELS[model](problem))
    with np.load(path) as stored:
        return dict(stored)
