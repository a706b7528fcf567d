import argparse
from collections import Counter

import numpy as np
import pytest
from support import ROOT, SENTIMENT_MODEL, SHARED_DATA_DIRECTORY

from benchmarks import data, results
from benchmarks.study import analysis, run, sources
from benchmarks.study.profiles import PROFILES, TASKS, TrainingConfig
from benchmarks.study.splits import prepare_splits
from ood_gate.metrics.distances import METRICS

STUDY_DATA_DIRECTORY = SHARED_DATA_DIRECTORY / "study"
COMMITTED_DIRECTORY = results.RESULTS_DIRECTORY / "study/cpu"


@pytest.mark.parametrize(("name", "entailment_label"), [("mnli", 0), ("qnli", 0), ("wnli", 1)])
def test_nli_parser_maps_entailment_to_one(name, entailment_label):
    texts = dict.fromkeys(["premise", "hypothesis", "sentence", "question", "sentence1", "sentence2"], "x")
    labels = [sources.SOURCES[name].parse_record(texts | {"label": label}).label for label in (0, 1, 2)]
    assert labels == [int(label == entailment_label) for label in (0, 1, 2)]


@pytest.mark.shared_data
@pytest.mark.parametrize("name", PROFILES["cpu"].list_datasets("sentiment"))
def test_sentiment_label_zero_is_negative(name):
    for rows in sources.SOURCES[name].load_rows(STUDY_DATA_DIRECTORY):
        label_counts = Counter(row.label for row in rows if " worst " in row.text)
        assert label_counts[0] > 2 * label_counts[1]


@pytest.mark.shared_data
@pytest.mark.parametrize("task", TASKS)
def test_prepared_splits_are_balanced_without_leakage(task):
    config = PROFILES["cpu"].configs[task]
    splits = prepare_splits(task, PROFILES["cpu"], STUDY_DATA_DIRECTORY)
    test_texts = {(row.context or row.text).lower() for split in splits.values() for row in split.test}
    for name, split in splits.items():
        assert len(split.train) == config.train_row_count
        assert len(split.test) == (71 if name == "wnli" else config.test_row_count)
        assert test_texts.isdisjoint((row.context or row.text).lower() for row in split.train)
        assert split.is_resplit == (name in ("newsqa", "triviaqa", "qnli", "wnli"))
        class_counts = Counter(row.label for row in split.train).values()
        assert len(class_counts) == {"qa": 1, "choice": 4}.get(task, 2)
        assert min(class_counts) > 0.9 * max(class_counts)


@pytest.mark.shared_data
def test_choice_label_indexes_correct_option():
    records = data.read_records(STUDY_DATA_DIRECTORY / "sciq/test.jsonl.gz")
    _, rows = sources.SOURCES["sciq"].load_rows(STUDY_DATA_DIRECTORY)
    assert [row.options[row.label] for row in rows] == [record["correct_answer"] for record in records]


@pytest.mark.model
@pytest.mark.shared_data
def test_qa_targets_span_answer_tokens():
    from benchmarks.study.heads import ExtractiveQAHead

    head = ExtractiveQAHead(PROFILES["smoke"].model, 96)
    _, rows = sources.SOURCES["newsqa"].load_rows(STUDY_DATA_DIRECTORY)
    for row in rows[:30]:
        tokenized = head.tokenize_row(row)
        start, end = tokenized.targets.values()
        expected = head.tokenizer(row.text_pair[slice(*row.answer_span)], add_special_tokens=False)["input_ids"]
        assert tokenized.sequences[0]["input_ids"][start : end + 1] == expected


@pytest.mark.model
@pytest.mark.parametrize("task", ["sentiment", "qa"])
def test_fine_tuned_head_memorizes_training_rows(task):
    import transformers

    from benchmarks.study import heads, training

    context = "Ada lives in Paris. Bob lives in Rome."
    rows = {
        "sentiment": [sources.Row("A dull film.", label=0), sources.Row("A superb film.", label=1)],
        "qa": [
            sources.Row("Where is Ada?", context, answers=("Paris",), answer_span=(13, 18)),
            sources.Row("Where is Bob?", context, answers=("Rome",), answer_span=(33, 37)),
        ],
    }[task]
    transformers.set_seed(0)
    head = heads.get_head_class(task)(PROFILES["smoke"].model, 48)
    training.fine_tune(head, rows, TrainingConfig(2, 2, 48, 3e-4, 2, epoch_count=12), seed=0, name=task)
    assert [result.score for result in training.evaluate_model(head, rows, task)] == [1, 1]


@pytest.mark.model
def test_token_f1_matches_worked_example():
    from benchmarks.study.heads import compute_token_f1

    assert compute_token_f1("The black cat!", "a cat") == pytest.approx(2 / 3)


@pytest.mark.shared_data
def test_hub_rows_match_directory_rows(monkeypatch):
    import datasets

    def load_dataset(*arguments):
        assert arguments == ("mrqa-workshop/mrqa",)
        paths = [STUDY_DATA_DIRECTORY / name / "validation.jsonl.gz" for name in ("squad", "newsqa")]
        dataset = datasets.Dataset.from_list([record for path in paths for record in data.read_records(path)[:20]])
        return datasets.DatasetDict(dict.fromkeys(["train", "validation"], dataset))

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert (
        sources.SOURCES["newsqa"].load_rows(None)[1]
        == sources.SOURCES["newsqa"].load_rows(STUDY_DATA_DIRECTORY)[1][:20]
    )


@pytest.mark.model
@pytest.mark.parametrize("task", ["sentiment", "choice", "qa"])
def test_head_trains_a_model_without_token_types(task, tmp_path):
    import transformers

    from benchmarks.study import heads, training

    transformers.AutoTokenizer.from_pretrained(SENTIMENT_MODEL).save_pretrained(tmp_path)
    config = transformers.DistilBertConfig(dim=8, hidden_dim=8, n_heads=1, n_layers=1)
    transformers.DistilBertModel(config).save_pretrained(tmp_path)
    head = heads.get_head_class(task)(str(tmp_path), 48)
    rows = [sources.Row("Where?", "In Paris.", 1, ("Rome", "Paris"), ("Paris",), (3, 8))]
    losses = training.fine_tune(head, rows, TrainingConfig(1, 1, 48, 1e-2, 1, epoch_count=5), seed=0, name=task)
    assert head.model.config.dropout == 0
    assert losses[-1] < losses[0]


def test_analysis_reproduces_published_counts():
    performance, names = analysis.read_published("performance"), list(sources.SOURCES)
    distances = [analysis.convert_to_distances(metric, analysis.read_published(metric)) for metric in METRICS]
    counts = [analysis.count_positive_correlations(each, performance, names) for each in distances]
    assert counts == [(8, 9), (7, 6), (10, 9), (6, 7)]
    assert [analysis.count_own_closest(each) for each in distances] == [8, 9, 8, 8]


def test_positive_correlation_counts_match_scipy():
    study = analysis.StudyResults(COMMITTED_DIRECTORY)
    distances = study.read_metric("minilm", "wasserstein")
    for name in sources.SOURCES:
        expected = np.array(analysis.compute_correlations(distances, study.performance, name)) > 0
        assert analysis.count_positive_correlations(distances, study.performance, [name]) == tuple(expected)


@pytest.mark.parametrize("path", [COMMITTED_DIRECTORY / "summary.json", ROOT / "ood_gate/data/study.json"])
def test_summary_matches_committed_results(path):
    from benchmarks.study.report import summarize_cells

    assert results.read_json(path) == {"cells": summarize_cells(analysis.StudyResults(COMMITTED_DIRECTORY))}


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_smoke_study_resumes_after_failed_model(tmp_path, monkeypatch, capsys):
    from benchmarks.study import performance

    train_and_evaluate, trained_names = performance._train_and_evaluate, []

    def fail_on_qasc(name, *arguments):
        if name == "qasc":
            raise MemoryError
        return train_and_evaluate(name, *arguments)

    def record_name(name, *arguments):
        trained_names.append(name)
        return train_and_evaluate(name, *arguments)

    argv = ["--profile", "smoke", "--tasks", "choice", "--data", str(STUDY_DATA_DIRECTORY), "--out", str(tmp_path)]
    monkeypatch.setattr(performance, "_train_and_evaluate", fail_on_qasc)
    assert run.main(argparse.ArgumentParser(), argv) == 1
    assert "FAILED: the cells of qasc (MemoryError)" in capsys.readouterr().out

    monkeypatch.setattr(performance, "_train_and_evaluate", record_name)
    assert run.main(argparse.ArgumentParser(), argv) == 0
    assert trained_names == ["qasc"]
    assert "are not analysed: sentiment, qa, nli" in capsys.readouterr().out
    cells = results.read_json(tmp_path / "summary.json")["cells"]
    assert sum(0 <= cell["performance"] <= 1 for cell in cells) == 9
    assert results.read_json(tmp_path / "gate/choice.json")["settings"]["rows"]["qasc"] == [32, 4]
