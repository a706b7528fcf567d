"""The scoring of messages: chat turns, and texts with several segments or with boilerplate.

A message's topical segments are tested one by one, and Simes' rule (1986) combines their p-values. A message with no
more segments than training rows have is also scored as one text, as those rows are. The segments then only bound that
distance, because a sentence of an in-domain row often lies far from the training rows on its own. Outside a chat, a
text with more topical segments than that is scored whole.
"""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import Self

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.scorers.ensemble import ScoreEnsemble, WindowScores, score_windows
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.segments.probe import TopicProbe
from ood_gate.segments.segmenter import MIN_REPLY_LOGIT, Message, Segmenter, compute_logit_discounts, get_context
from ood_gate.segments.splitting import Span
from ood_gate.stats.conformal import Calibration
from ood_gate.utils.chats import UserTurn
from ood_gate.utils.samples import Text

# Tuned on the validation rows. The cosines are those of a segment to its nearest training row.
_TRAINING_COSINE_RANGE = (0.2, 0.6)
_MAX_UNRELATED_COSINE = 0.3
# These multiply a combined p-value.
_SEGMENT_FACTOR = 3.0
_LOWER_BOUND_FACTOR = 4.0
_MIN_CONTENT_GAIN = 3.0  # the factor by which dropping segments must raise the p-value of a row-like text


@dataclass(frozen=True)
class EncodedMessages:
    """A batch of texts as the parts that are scored: whole texts, contents and segments.

    Attributes:
        texts: The inputs.
        batch: The encoded parts.
        probe: The probe that selected the segments.
        text_indices: For each input, the parts that stand for it as one text: itself if it is row-like, then its
            content if that differs. A user turn with more topical segments than training rows has none.
        messages: The inputs that were split, by their index. Their `segment_indices` refer to `batch`.
    """

    texts: list[Text]
    batch: EncodedBatch
    probe: TopicProbe
    text_indices: list[list[int]]
    messages: dict[int, Message]

    @classmethod
    def from_texts(
        cls,
        texts: list[Text],
        contents: list[Text | None],
        segmenter: Segmenter,
        featurizer: TextFeaturizer,
        states: ModelStates | None,
    ) -> Self:
        """Encode each of `texts` as its entry of `contents`, or by segments where that is None.

        Each part gets the `states` of its input, since the model reads the whole input.
        """
        pending = [(row, content) for row, content in enumerate(contents) if content is not None]
        max_segment_count = segmenter.max_segment_count or 1
        batches, messages = [], {}
        text_indices: list[list[int]] = [[] for _ in texts]
        part_rows: list[int] = []
        if split_rows := [row for row, content in enumerate(contents) if content is None]:
            selected, segment_batch = segmenter.select_segments([texts[row] for row in split_rows], featurizer)
            batches.append(segment_batch.take(np.concatenate([message.segment_indices for message in selected])))
            for row, message in zip(split_rows, selected, strict=True):
                segment_count = len(message.spans)
                first_part = len(part_rows)
                part_rows += [row] * segment_count
                if segment_count > max_segment_count and not isinstance(texts[row], UserTurn):
                    # This is prose, such as a review. Setting its sentences aside would hide its length.
                    pending.append((row, message.text.strip()))
                    continue
                messages[row] = replace(message, segment_indices=first_part + np.arange(segment_count))
                if message.is_row_like and not message.is_complete:
                    pending.append((row, message.text.strip()))
                if segment_count == 1:
                    text_indices[row].append(first_part)
                elif segment_count <= max_segment_count:
                    pending.insert(0, (row, message.content))
        if pending:
            batches.append(featurizer.transform([text for _, text in pending]))
            for row, _ in pending:
                text_indices[row].insert(0, len(part_rows))
                part_rows.append(row)
        part_states = None if states is None else states.take(np.array(part_rows))
        batch = replace(EncodedBatch.concatenate(batches), states=part_states)
        return cls(texts, batch, segmenter.probe, text_indices, messages)


def score_messages(
    encoded: EncodedMessages, ensemble: ScoreEnsemble, training_index: TrainingIndex, calibration: Calibration
) -> tuple[WindowScores, np.ndarray, list[list[Span] | None]]:
    """Score the parts of `encoded`, and combine them for each input.

    Returns:
        The scores of the part that represents each input, which is itself, its content or its farthest segment; the
        (rows,) distances; and the spans of `ScoredBatch`.
    """
    scores = score_windows(ensemble.scorers, training_index, encoded.batch)
    distances = ensemble.compute_distances(scores)
    p_values = calibration.compute_p_values(distances)
    # A sentence may be shorter than any training row, and a chat's turn may have any length.
    lengthless_distances = distances - ensemble.decompose_distances(scores).get("length", 0.0)
    windows = scores.batch.windows
    nearest_points = training_index.index.points[scores.neighbors.indices[windows.start_indices, 0]]
    cosines = encoded.probe.compute_cosines(windows.pool_vectors(), nearest_points)
    discounts = compute_logit_discounts(cosines, _TRAINING_COSINE_RANGE)

    def score_row(row: int, text: Text) -> tuple[float, int, list[Span] | None]:
        message, candidates = encoded.messages.get(row), encoded.text_indices[row]
        text_distances = lengthless_distances if isinstance(text, UserTurn) else distances
        if message is None:
            return text_distances[candidates[0]], candidates[0], None
        is_judged = np.full(len(message.spans), message.has_topic)
        if get_context(text):  # a reply that resembles a training row needs more evidence of a new topic
            is_judged &= message.logits - discounts[message.segment_indices] > MIN_REPLY_LOGIT
        ranking = np.argsort(-lengthless_distances[message.segment_indices], kind="stable")
        ranking = ranking[is_judged[ranking]]
        indices, spans = message.segment_indices[ranking], [message.spans[index] for index in ranking]
        if not spans:
            return 0.0, message.segment_indices[0], spans
        segment_distances = lengthless_distances[indices]
        combined_distance = calibration.combine_distances(segment_distances, _SEGMENT_FACTOR)
        if not candidates:
            return combined_distance, indices[0], spans

        index = candidates[-1 if p_values[candidates[-1]] > _MIN_CONTENT_GAIN * p_values[candidates[0]] else 0]
        if len(message.spans) == 1:
            return text_distances[index], index, spans
        unrelated_distances = np.where(cosines[indices] < _MAX_UNRELATED_COSINE, segment_distances, -np.inf)
        distance = max(text_distances[index], calibration.combine_distances(unrelated_distances, _LOWER_BOUND_FACTOR))
        return min(distance, combined_distance) if isinstance(text, UserTurn) else distance, index, spans

    row_distances, part_indices, row_spans = zip(*starmap(score_row, enumerate(encoded.texts)), strict=True)
    return scores.take(np.array(part_indices)), np.array(row_distances, np.float32).astype(np.float64), [*row_spans]
