"""For each kind of task: the model, its tokenization, and the evaluation of its outputs."""

import re
import string
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
import transformers

from benchmarks.study.sources import Row

MAX_ANSWER_TOKENS = 30

TokenSequence = dict[str, list[int]]  # a tokenizer's output for one sequence


@dataclass
class TokenizedRow:
    """The token sequences of one row (its text, its options or its windows), and its training targets."""

    sequences: list[TokenSequence]
    targets: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return max(len(sequence["input_ids"]) for sequence in self.sequences)


class RowResult(NamedTuple):
    """A prediction's score (accuracy or F1, from 0 to 1), the model's confidence in it, and its class or option."""

    score: float
    confidence: float
    prediction: int = 0


class ContextWindow(NamedTuple):
    """A question with one window of its context, which starts at token `context_start`.

    `character_spans` has the start and end in the context of each context token.
    """

    tokens: TokenSequence
    context_start: int
    character_spans: list[tuple[int, int]]


class ClassificationHead:
    """A pretrained model with a new sequence-classification head."""

    model_class: Any = transformers.AutoModelForSequenceClassification

    def __init__(self, model_name: str, max_length: int, dropout: float = 0.0, class_count: int = 2) -> None:
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(model_name)
        config = transformers.AutoConfig.from_pretrained(model_name, num_labels=class_count, problem_type=None)
        config.update({key: dropout for key, value in config.to_dict().items() if "dropout" in key and value})
        self.model = self.model_class.from_pretrained(
            model_name,
            config=config,
            attn_implementation=None if torch.cuda.is_available() else "eager",
            dtype=torch.float32,
            ignore_mismatched_sizes=True,  # a checkpoint's own head may have other classes
        )
        self.max_length = min(max_length, self.tokenizer.model_max_length)

    def tokenize_row(self, row: Row) -> TokenizedRow:
        tokens = self.tokenizer(
            row.text, row.text_pair, truncation=bool(row.text_pair), max_length=row.text_pair and self.max_length
        )
        # A review tends to end with its opinion, so a long one is truncated in the middle.
        prefix_length = self.max_length // 4
        suffix_length = self.max_length - prefix_length
        truncated = {name: ids[:prefix_length] + ids[prefix_length:][-suffix_length:] for name, ids in tokens.items()}
        return TokenizedRow([truncated], {"labels": row.label})

    def collate_batch(self, batch: list[TokenizedRow]) -> dict[str, torch.Tensor]:
        sequences = [sequence for row in batch for sequence in row.sequences]
        # Few distinct shapes keep the cache of compiled kernels effective.
        return dict(self.tokenizer.pad(sequences, pad_to_multiple_of=4, return_tensors="pt").to(self.model.device))

    def compute_loss(self, batch: list[TokenizedRow]) -> torch.Tensor:
        targets = {
            name: torch.tensor([row.targets[name] for row in batch], device=self.model.device)
            for name in batch[0].targets
        }
        return self.model(**self.collate_batch(batch), **targets).loss

    def evaluate_rows(self, rows: list[Row]) -> list[RowResult]:
        logits = self.model(**self.collate_batch([self.tokenize_row(row) for row in rows])).logits
        confidences, predictions = logits.float().softmax(-1).max(-1)
        return [
            RowResult(float(prediction == row.label), float(confidence), int(prediction))
            for row, prediction, confidence in zip(rows, predictions, confidences, strict=True)
        ]


class MultipleChoiceHead(ClassificationHead):
    """A model that scores one sequence for each option."""

    model_class = transformers.AutoModelForMultipleChoice

    def tokenize_row(self, row: Row) -> TokenizedRow:
        sequences = [
            dict(self.tokenizer(row.text, option, truncation=True, max_length=self.max_length))
            for option in row.options
        ]
        return TokenizedRow(sequences, {"labels": row.label})

    def collate_batch(self, batch: list[TokenizedRow]) -> dict[str, torch.Tensor]:
        return {name: ids.unflatten(0, (len(batch), -1)) for name, ids in super().collate_batch(batch).items()}


class ExtractiveQAHead(ClassificationHead):
    """A model that predicts the start and the end of an answer, in overlapping windows of the context."""

    model_class = transformers.AutoModelForQuestionAnswering

    def tokenize_row(self, row: Row) -> TokenizedRow:
        """Tokenize the first window that contains the answer."""
        answer_start, answer_end = row.answer_span
        windows = self._split_windows(row)
        window = next((window for window in windows if window.character_spans[-1][1] >= answer_end), windows[-1])
        answer_indices = [
            window.context_start + index
            for index, (start, end) in enumerate(window.character_spans)
            if start < answer_end and end > answer_start
        ] or [0]
        targets = {"start_positions": answer_indices[0], "end_positions": answer_indices[-1]}
        return TokenizedRow([window.tokens], targets)

    def evaluate_rows(self, rows: list[Row]) -> list[RowResult]:
        return [self._evaluate_row(row) for row in rows]

    def _split_windows(self, row: Row) -> list[ContextWindow]:
        question = self.tokenizer(row.text, truncation=True, max_length=self.max_length // 4)["input_ids"]
        context = self.tokenizer(row.text_pair, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        window_size, overlap = self.max_length - len(question) - 1, self.max_length // 3
        windows = []
        for start in range(0, max(1, len(context["input_ids"]) - overlap), window_size - overlap):
            ids = [*context["input_ids"][start : start + window_size], self.tokenizer.sep_token_id]
            tokens = {"input_ids": question + ids, "token_type_ids": [0] * len(question) + [1] * len(ids)}
            tokens = {name: values for name, values in tokens.items() if name in self.tokenizer.model_input_names}
            windows.append(ContextWindow(tokens, len(question), context["offset_mapping"][start : start + window_size]))
        return windows

    def _evaluate_row(self, row: Row) -> RowResult:
        """Return the F1 of the best span in any window, and its probability under a softmax over all spans."""
        windows = self._split_windows(row)
        output = self.model(**self.collate_batch([TokenizedRow([window.tokens for window in windows])]))
        candidates, log_normalizers = [], []
        for window, start_logits, end_logits in zip(windows, output.start_logits, output.end_logits, strict=True):
            spans = window.character_spans
            context = slice(window.context_start, window.context_start + len(spans))
            logits = start_logits[context, None].float() + end_logits[None, context].float()
            logits[~torch.ones_like(logits, dtype=torch.bool).triu().tril(MAX_ANSWER_TOKENS)] = -torch.inf
            first, last = divmod(int(logits.argmax()), len(spans))
            candidates.append((logits.max(), (row.text_pair or "")[spans[first][0] : spans[last][1]]))
            log_normalizers.append(logits.logsumexp((0, 1)))
        best_logit, prediction = max(candidates)
        confidence = (best_logit - torch.stack(log_normalizers).logsumexp(0)).exp()
        return RowResult(max(compute_token_f1(prediction, answer) for answer in row.answers), float(confidence))


def compute_token_f1(prediction: str, reference: str) -> float:
    """Return SQuAD's F1: the word overlap, ignoring case, punctuation and articles."""

    def count_words(text: str) -> Counter[str]:
        normalized = text.lower().translate(str.maketrans("", "", string.punctuation))
        return Counter(re.sub(r"\b(a|an|the)\b", " ", normalized).split())

    predicted, expected = count_words(prediction), count_words(reference)
    return 2 * (predicted & expected).total() / max(1, predicted.total() + expected.total())


def get_head_class(task: str) -> type[ClassificationHead]:
    return {"choice": MultipleChoiceHead, "qa": ExtractiveQAHead}.get(task, ClassificationHead)
