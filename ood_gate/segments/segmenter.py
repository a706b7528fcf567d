"""From a text to its content: the segments that are neither boilerplate nor without a topic."""

from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.segments.boilerplate import Boilerplate
from ood_gate.segments.probe import TopicProbe
from ood_gate.segments.splitting import (
    Span,
    find_segments,
    find_stripped_span,
    has_word_character,
    is_prose,
    is_single_segment,
    mask_markup,
)
from ood_gate.utils.chats import UserTurn
from ood_gate.utils.samples import Text

# Tuned on the validation conversations. A reply's logit falls as its cosine to a related text rises within a range.
_MIN_LOGIT = -0.5
MIN_REPLY_LOGIT = -1.0
_COSINE_WEIGHT = 7.0
_CONTEXT_COSINE_RANGE = (0.1, 0.4)  # the cap keeps a request topical when the assistant has just declined it
_MAX_PARAGRAPH_DISCOUNT = 4.0
_MAX_TOPICLESS_CHARACTERS = 500
_MAX_CONTEXT_CHARACTERS = 500  # from the end of the assistant's turn, where its question is


@dataclass(frozen=True)
class Message:
    """A text with the segments that are judged.

    Attributes:
        text: The text, with its boilerplate and markup replaced by whitespace.
        spans: The segments that have a topic. If none has, the one that comes closest.
        logits: (spans,) their log-odds of having a topic, given the assistant's last turn.
        segment_indices: (spans,) their indices in the encoded batch of all segments.
        has_topic: False for a user turn that passes because none of its segments has a topic.
        is_complete: Whether `spans` are all segments of `text`.
        is_row_like: Whether it has the form of a training row: one line of a few sentences, without an identifier,
            and no reply.
    """

    text: str
    spans: list[Span]
    logits: np.ndarray
    segment_indices: np.ndarray
    has_topic: bool
    is_complete: bool
    is_row_like: bool

    @property
    def content(self) -> str:
        """The segments as one text."""
        return self.text.strip() if self.is_complete else " ".join(self.text[start:end] for start, end in self.spans)


@dataclass(frozen=True)
class Segmenter:
    """Selects the content of texts. Pairs are left as they are.

    Attributes:
        boilerplate: What is removed from every text.
        probe: Recognizes the segments without a topic.
        max_segment_count: The number of topical segments that few training rows exceed. None if the gate's inputs are
            documents, which are never split.
    """

    boilerplate: Boilerplate
    probe: TopicProbe
    max_segment_count: int | None

    def mask_text(self, text: str) -> str:
        """Replace the boilerplate and the markup in `text` with whitespace. A document keeps its inner markup."""
        masked = self.boilerplate.mask_text(text) if self.boilerplate else text
        if not masked.strip():  # a text that is only boilerplate is judged as it is
            return text
        return mask_markup(masked) if self.max_segment_count or masked.lstrip().startswith("<") else masked

    def is_plain(self, text: Text) -> bool:
        """Return True if `text` is certainly its own content. This is the only cost for a single sentence."""
        if isinstance(text, tuple):
            return True
        return not self.boilerplate and not isinstance(text, UserTurn) and is_single_segment(text)

    def select_segments(self, texts: list[Text], featurizer: TextFeaturizer) -> tuple[list[Message], EncodedBatch]:
        """Split each of `texts`, which must be strings, and select its segments. Also return all encoded segments."""
        masked_texts = [self.mask_text(str(text)) for text in texts]
        spans_by_text = [self._find_spans(text) for text in masked_texts]
        segments = [
            [text[slice(*span)] for span in spans] for text, spans in zip(masked_texts, spans_by_text, strict=True)
        ]
        batch = featurizer.transform(list(chain.from_iterable(segments)))
        logits = self._compute_logits(batch, texts, np.array([len(spans) for spans in spans_by_text]), featurizer)

        messages, start = [], 0
        for text, masked, spans in zip(texts, masked_texts, spans_by_text, strict=True):
            text_logits = _pool_paragraph_logits(logits[start : start + len(spans)], masked, spans)
            is_topical = text_logits > (MIN_REPLY_LOGIT if get_context(text) else _MIN_LOGIT)
            has_topic = bool(is_topical.any() or not isinstance(text, UserTurn))
            kept = np.flatnonzero(is_topical) if is_topical.any() else text_logits.argmax(keepdims=True)
            kept_spans = [spans[index] for index in kept]
            is_row_like = self._is_row_like(text, masked, len(spans))
            messages.append(
                Message(
                    masked, kept_spans, text_logits[kept], start + kept, has_topic, kept_spans == spans, is_row_like
                )
            )
            start += len(spans)
        return messages, batch

    def extract_whole_text(self, text: Text) -> Text | None:
        """Return `text` without its boilerplate if it is one segment or a row-like bare text, and otherwise None."""
        content = self.extract_plain_content(text)
        if content is not None or isinstance(text, tuple | UserTurn):
            return content
        masked = self.mask_text(text)
        return masked.strip() if self._is_row_like(text, masked, len(self._find_spans(masked))) else None

    def extract_plain_content(self, text: Text) -> Text | None:
        """Return the content of `text` if it is one segment that is always judged, and otherwise None."""
        if isinstance(text, tuple) or self.is_plain(text):
            return text
        masked = self.mask_text(text)
        may_have_no_topic = isinstance(text, UserTurn) and len(masked.strip()) <= _MAX_TOPICLESS_CHARACTERS
        if may_have_no_topic or len(self._find_spans(masked)) > 1:
            return None
        return text if masked == text else masked.strip()

    def _is_row_like(self, text: Text, masked: str, segment_count: int) -> bool:
        return not get_context(text) and segment_count <= (self.max_segment_count or 0) and is_prose(masked.strip())

    def _find_spans(self, text: str) -> list[Span]:
        spans = find_segments(text) if self.max_segment_count else []
        return spans if len(spans) > 1 else [find_stripped_span(text)]

    def _compute_logits(
        self, batch: EncodedBatch, texts: list[Text], segment_counts: np.ndarray, featurizer: TextFeaturizer
    ) -> np.ndarray:
        """Return (segments,) the probe's logits, lowered for a segment that resembles the context of its text."""
        logits = self.probe.compute_logits(batch)
        contexts = [get_context(texts[index]) for index in np.arange(len(texts)).repeat(segment_counts)]
        # A lower logit cannot change a reply whose only segment has no topic, so its context is not encoded.
        is_decided = (logits <= MIN_REPLY_LOGIT) & (segment_counts == 1).repeat(segment_counts)
        if reply_indices := [index for index, context in enumerate(contexts) if context and not is_decided[index]]:
            reply_contexts: list[Text] = [contexts[index] for index in reply_indices]
            vectors = batch.windows.pool_vectors()[reply_indices]
            cosines = self.probe.compute_cosines(vectors, featurizer.encoder.load().embed(reply_contexts))
            logits[reply_indices] -= compute_logit_discounts(cosines, _CONTEXT_COSINE_RANGE)
        # The probe cannot read a script that the encoder does not know, so such a segment is always judged.
        is_unknown = batch.windows.unknown_fractions > featurizer.max_unknown_fraction
        logits[batch.windows.text_indices[is_unknown]] = np.inf
        logits[[not has_word_character(str(text)) for text in batch.texts or []]] = -np.inf  # such as an emoji
        return logits


def _pool_paragraph_logits(logits: np.ndarray, text: str, spans: list[Span]) -> np.ndarray:
    """Lower the logits of segments whose paragraph otherwise has no topic, except in the most topical paragraph.

    One unusual sentence of a footer or a signature is then set aside with the others.
    """
    paragraph_ids = np.cumsum([0, *(text.count("\n", end, start) > 1 for (_, end), (start, _) in pairwise(spans))])
    bounded = logits.clip(-_MAX_PARAGRAPH_DISCOUNT, _MAX_PARAGRAPH_DISCOUNT)
    sums, counts = np.bincount(paragraph_ids, bounded), np.bincount(paragraph_ids)
    other_means = (sums[paragraph_ids] - bounded) / np.maximum(counts[paragraph_ids] - 1, 1)
    return logits + np.minimum(other_means, 0) * (paragraph_ids != np.argmax(sums / counts))


def get_context(text: Text) -> str:
    """Return the end of the assistant's turn that `text` replies to, or ""."""
    if not isinstance(text, UserTurn):
        return ""
    return text.context.strip()[-_MAX_CONTEXT_CHARACTERS:].encode(errors="replace").decode()


def compute_logit_discounts(cosines: np.ndarray, cosine_range: tuple[float, float]) -> np.ndarray:
    """Return how much the resemblance to a related text lowers each logit."""
    return _COSINE_WEIGHT * (cosines.clip(*cosine_range) - cosine_range[0])
