"""The sum of the Shiryaev-Roberts statistics of one stream: on distances, topics, blanks and frequency spikes."""

import hashlib

import numpy as np

from ood_gate.detector import DriftReference
from ood_gate.drift.stream.inputs import StreamInput
from ood_gate.drift.stream.topic_detector import TopicChangeDetector
from ood_gate.drift.stream.window import KeyWindow
from ood_gate.stats.change_detection import RankChangeDetector, RateChangeDetector, ShiryaevRoberts
from ood_gate.stats.conformal import Calibration
from ood_gate.stats.observations import MAX_BURST, TextCounts, compute_design_effect

# Each input has a weight of 1, which is divided among the detectors. The rank detector gets the remainder.
_BLANK_WEIGHT = 0.05
_TOPIC_WEIGHT = 0.6  # a small topic needs hundreds of inputs to be detected, and OOD rows only a few
_MAX_GROUP_SIZE = 20  # a larger group may be a template, such as a system prompt, or a burst from one sender


class SpikeChangeDetector(ShiryaevRoberts):
    """A statistic of 1 / p - 1, for the p-value of the latest input's count in a window. It does not accumulate."""

    def __init__(self, reference: DriftReference) -> None:
        super().__init__(1)
        counts, is_frequent = reference.dataset.counts, reference.dataset.is_frequent_duplicate
        self._reference_texts = reference.text_counts
        self._frequent_duplicate_count = int(counts[is_frequent].sum())
        self._max_other_count = int(counts[~is_frequent].max(initial=0))

    def update(self, item: StreamInput, window: KeyWindow, index: int) -> None:
        """Test the count of `item`, which is the latest key of `window` and has the stream `index`."""
        p_value = 1.0
        count = window.counts[item.key]
        if count > MAX_BURST and not item.is_blank:
            reference_count = item.reference_count
            if reference_count is None:  # use an upper bound; all frequent duplicates have the distance 0
                reference_count = self._max_other_count if item.distance else self._frequent_duplicate_count
            texts = TextCounts(np.fromiter(window.counts.values(), np.int64))
            (p_value,) = texts.test_frequency_spikes(
                np.array([count]), np.array([reference_count]), self._reference_texts
            )
        change_index = max(0, index - window.get_age(item.key)) if p_value < 1 else None
        self.set_statistic(1 / p_value - 1, change_index)


class StreamDetector:
    """All change detectors of one stream. Under no change, the mean time until `statistic` reaches A is at least A.

    Attributes:
        blanks: On the rate of blank inputs.
        ranks: On the ranks of the distances.
        spikes: On the count of each text.
        topics: On the embeddings. None for a gate of format 1 or 2, whose reference embeddings have no distances.
        text_window: The keys of the latest inputs.
        group_window: The hashes of the latest dependency groups.
    """

    def __init__(self, calibration: Calibration, reference: DriftReference) -> None:
        self._reference_texts = reference.text_counts
        self._reference_group_size = round(compute_design_effect(np.bincount(reference.dataset.group_ids)))
        self.text_window = KeyWindow()
        self.group_window = KeyWindow()
        self.blanks = RateChangeDetector(reference.blank_count, len(reference))
        self.ranks = RankChangeDetector(reference.all_distances)
        self.spikes = SpikeChangeDetector(reference)
        self.topics = None
        self._detectors: list[ShiryaevRoberts | TopicChangeDetector] = [self.blanks, self.ranks, self.spikes]
        if reference.distances is not None:
            self.topics = TopicChangeDetector(reference.embeddings, calibration.compute_p_values(reference.distances))
            self._detectors.append(self.topics)

    @property
    def statistic(self) -> float:
        return sum(detector.statistic for detector in self._detectors)

    @property
    def change_index(self) -> int:
        """The change point that the detector with the largest statistic estimates."""
        return max(self._detectors, key=lambda detector: detector.statistic).change_index

    def update(self, item: StreamInput, index: int) -> None:
        """Update the detectors on `item`, the input at stream `index`, as far as it is an independent observation."""
        count = self.text_window.add(item.key)
        self.spikes.update(item, self.text_window, index)

        is_representative = True
        if item.group_hash is not None:
            # One input represents a group. It is not always the first, since the reference has any row of a group.
            group_count = self.group_window.add(item.group_hash)
            is_representative = group_count == 1 + item.group_hash % self._reference_group_size
            if not is_representative and group_count <= _MAX_GROUP_SIZE:
                return

        uniform = _draw_uniform(item.key, index)
        if uniform * self.text_window.design_effect < 1:  # retried blanks cannot be identified, so subsample instead
            self.blanks.update(item.is_blank, _BLANK_WEIGHT, index)
        if item.is_blank or not self._is_observation(item, count, uniform):
            return
        weight = 1 - _BLANK_WEIGHT
        # The topic detector gets one input of a group, since within-group similarity would raise false alarms.
        if self.topics and item.embedding is not None and is_representative:
            self.topics.update(item.embedding, item.p_value, _TOPIC_WEIGHT, index)
            weight -= _TOPIC_WEIGHT
        self.ranks.update(item.distance, weight, index)

    def _is_observation(self, item: StreamInput, count: int, uniform: float) -> bool:
        """Accept `item` with the probability of its weight, until its `count` copies in the window weigh 1."""
        if not item.reference_count:
            return count == 1
        (weight,) = self._reference_texts.compute_discounts(np.array([item.reference_count]))
        return count * weight <= 1 and uniform < weight


def _draw_uniform(key: int, index: int) -> float:
    """Return a pseudo-random number in [0, 1) that depends only on the arguments, so that it needs no saved state."""
    return int.from_bytes(hashlib.blake2b(f"{key} {index}".encode(), digest_size=4).digest()) / 2**32
