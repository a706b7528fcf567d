"""The twelve datasets: their locations, and the conversion of their records to rows with aligned labels."""

import random
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar, Protocol

from benchmarks.data import Record, read_records

OPTION_COUNT = 4  # SciQ's count; reducing the other two datasets to it gives all three the same chance level


@dataclass(frozen=True)
class Row:
    """One example of any task.

    Attributes:
        text: The review, the question or the premise.
        text_pair: The context of a question, or the hypothesis.
        label: 1 for a positive review or an entailment, or the index of the correct option.
        options: The options of a multiple-choice question.
        answers: The accepted answers to an extractive question.
        answer_span: The start and end of the first answer in `text_pair`, in characters.
        context: The text that several rows share, if any.
    """

    text: str
    text_pair: str | None = None
    label: int = 0
    options: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    answer_span: tuple[int, int] = (0, 0)
    context: str | None = None

    @property
    def model_input(self) -> str | tuple[str, str]:
        """The model's input, as a text or a pair for a metric or a gate."""
        second = "; ".join(self.options) or self.text_pair
        return (self.text, second) if second else self.text

    @property
    def group_key(self) -> str:
        """Rows with the same key must be on the same side of a train/test split."""
        return re.sub(r"\W+", "", (self.context or self.text).lower())


class DatasetSource(Protocol):
    """A dataset of the study. See `Source` for the members."""

    @property
    def task(self) -> str: ...

    @property
    def needs_resplit(self) -> bool: ...

    @property
    def balances_classes(self) -> bool: ...

    def load_rows(self, study_directory: Path | None) -> tuple[list[Row], list[Row]]: ...


@dataclass(frozen=True)
class Source:
    """The location of one of the twelve datasets, and its parser.

    Attributes:
        name: Its name, and that of its directory.
        task: One of `TASKS`.
        hub_arguments: The positional arguments of `datasets.load_dataset`.
        parse_record: Converts one record to a row.
        test_split: The labelled Hub split to test on.
        subset: The value of the `subset` column to select, if the Hub dataset is a collection.
        needs_resplit: Whether the published splits overlap, and must be pooled and split again.
        balances_classes: Whether a subset is as balanced as possible, in place of having the dataset's proportions.
    """

    balances_classes: ClassVar[bool] = True

    name: str
    task: str
    hub_arguments: tuple[str, ...]
    parse_record: Callable[[Record], Row]
    test_split: str = "validation"
    subset: str | None = None
    needs_resplit: bool = False

    def load_rows(self, study_directory: Path | None) -> tuple[list[Row], list[Row]]:
        """Return the training rows and the labelled test rows.

        They come from the Hub if `study_directory` is None. A directory may lack the training split.
        """
        train, test = _read_directory(study_directory / self.name) if study_directory else _download_from_hub(self)
        return [self.parse_record(record) for record in train], [self.parse_record(record) for record in test]


def _parse_review(text_column: str, record: Record) -> Row:
    return Row(record[text_column], label=record["label"])


def _build_question(text: str, answer: str, distractors: list[str]) -> Row:
    """Return a question with `OPTION_COUNT` options, in an order that is seeded by its text."""
    rng = random.Random(text)
    options = rng.sample(distractors, OPTION_COUNT - 1)
    label = rng.randrange(OPTION_COUNT)
    options.insert(label, answer)
    return Row(text, label=label, options=tuple(options))


def _parse_sciq(record: Record) -> Row:
    distractors = [record[f"distractor{number}"] for number in (1, 2, 3)]
    return _build_question(record["question"], record["correct_answer"], distractors)


def _parse_lettered_choices(record: Record) -> Row:
    options = dict(zip(record["choices"]["label"], record["choices"]["text"], strict=True))
    answer = options.pop(record["answerKey"])
    return _build_question(record["question"], answer, list(options.values()))


def _parse_mrqa(record: Record) -> Row:
    spans = record["detected_answers"]["char_spans"]
    start, inclusive_end = min(bounds for span in spans for bounds in zip(span["start"], span["end"], strict=True))
    context, answers = record["context"], tuple(record["answers"])
    return Row(record["question"], context, answers=answers, answer_span=(start, inclusive_end + 1), context=context)


def _parse_nli(premise_column: str, hypothesis_column: str, entailment_label: int, record: Record) -> Row:
    return Row(record[premise_column], record[hypothesis_column], int(record["label"] == entailment_label))


_MRQA, _GLUE = ("mrqa-workshop/mrqa",), "nyu-mll/glue"
_ALL_SOURCES = [
    Source("imdb", "sentiment", ("stanfordnlp/imdb",), partial(_parse_review, "text"), "test"),
    Source("sst2", "sentiment", ("stanfordnlp/sst2",), partial(_parse_review, "sentence")),
    Source("yelp", "sentiment", ("fancyzhx/yelp_polarity",), partial(_parse_review, "text"), "test"),
    Source("sciq", "choice", ("allenai/sciq",), _parse_sciq, "test"),
    Source("commonsense_qa", "choice", ("tau/commonsense_qa",), _parse_lettered_choices),
    Source("qasc", "choice", ("allenai/qasc",), _parse_lettered_choices),
    Source("squad", "qa", _MRQA, _parse_mrqa, subset="SQuAD"),
    Source("newsqa", "qa", _MRQA, _parse_mrqa, subset="NewsQA"),
    Source("triviaqa", "qa", _MRQA, _parse_mrqa, subset="TriviaQA-web"),
    Source("mnli", "nli", (_GLUE, "mnli"), partial(_parse_nli, "premise", "hypothesis", 0), "validation_matched"),
    # WNLI's published validation rows share their premises with its training rows.
    Source("wnli", "nli", (_GLUE, "wnli"), partial(_parse_nli, "sentence1", "sentence2", 1), needs_resplit=True),
    Source("qnli", "nli", (_GLUE, "qnli"), partial(_parse_nli, "sentence", "question", 0)),
]
SOURCES: dict[str, DatasetSource] = {source.name: source for source in _ALL_SOURCES}


def _read_directory(directory: Path) -> tuple[Iterable[Record], Iterable[Record]]:
    train, validation, test = (directory / f"{split}.jsonl.gz" for split in ("train", "validation", "test"))
    return read_records(train) if train.exists() else [], read_records(test if test.exists() else validation)


def _download_from_hub(source: Source) -> tuple[Iterable[Record], Iterable[Record]]:
    import datasets

    splits = datasets.load_dataset(*source.hub_arguments)
    if source.subset:
        splits = splits.filter(lambda subset: subset == source.subset, input_columns="subset")
    return splits["train"], splits[source.test_split]
