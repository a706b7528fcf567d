"""The fitting of a `Segmenter`, and the reduction of the data of a fit to the contents that it selects."""

from dataclasses import replace

import numpy as np

from ood_gate.detector.inputs import FitInputs
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.preprocessing.raw_dataset import RawDataset, assign_group_ids
from ood_gate.segments.boilerplate import Boilerplate, find_suffixes
from ood_gate.segments.probe import TopicProbe
from ood_gate.segments.segmenter import Segmenter
from ood_gate.segments.splitting import find_segments
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.hashing import hash_texts
from ood_gate.utils.samples import Text, is_blank

_MAX_SAMPLED_ROWS = 1_000
_MAX_SAMPLED_CHARACTERS = 1_000_000
_MAX_MESSAGE_LENGTH = 200  # characters; if the median input is longer, the inputs are documents
_SEGMENT_COUNT_QUANTILE = 0.995
_MIN_TRAFFIC_SUFFIX_FRACTION = 0.03
_MIN_TRAFFIC_SUFFIX_TOKENS = 3
_MAX_SUFFIX_LOGIT = -2.0
_BATCH_SIZE = 4_096  # rows


def fit_boilerplate(*datasets: RawDataset | None) -> Boilerplate:
    """Return the boilerplate that any of `datasets` has."""
    boilerplate = Boilerplate()
    for dataset in filter(None, datasets):
        boilerplate = boilerplate.merge(Boilerplate.fit(*_sample_texts(dataset)))
    return boilerplate


def mask_boilerplate(texts: list[Text], boilerplate: Boilerplate) -> list[Text]:
    """Return `texts` without `boilerplate`, for choosing the featurizer's settings."""
    if not boilerplate:
        return texts
    return [boilerplate.mask_text(text).strip() if isinstance(text, str) else text for text in texts]


def fit_segmenter(inputs: FitInputs, boilerplate: Boilerplate, featurizer: TextFeaturizer) -> Segmenter:
    """Fit a segmenter that splits texts if most in-domain inputs are one short sentence."""
    dataset = inputs.calibration if featurizer.has_passages else inputs.training
    assert dataset is not None
    texts = [str(text) for text in mask_boilerplate([*_sample_texts(dataset)[0]], boilerplate)]
    max_segment_count = None
    if texts and np.median([len(text) for text in texts]) <= _MAX_MESSAGE_LENGTH:
        segment_counts = [max(1, len(find_segments(text))) for text in texts]
        if np.median(segment_counts) == 1 or inputs.has_chats:
            max_segment_count = int(np.quantile(segment_counts, _SEGMENT_COUNT_QUANTILE))
    return Segmenter(boilerplate, TopicProbe.load_or_fit(featurizer), max_segment_count)


def add_traffic_boilerplate(segmenter: Segmenter, traffic: RawDataset | None, featurizer: TextFeaturizer) -> Segmenter:
    """Add the boilerplate of `traffic`, with any suffix without a topic that even a small fraction of it shares."""
    if traffic is None:
        return segmenter
    boilerplate = segmenter.boilerplate.merge(fit_boilerplate(traffic))
    if suffixes := find_suffixes(*_sample_texts(traffic), _MIN_TRAFFIC_SUFFIX_FRACTION, _MIN_TRAFFIC_SUFFIX_TOKENS):
        logits = segmenter.probe.compute_logits(featurizer.transform([*suffixes.values()]))
        selected = frozenset(
            suffix for suffix, logit in zip(suffixes, logits, strict=True) if logit < _MAX_SUFFIX_LOGIT
        )
        boilerplate = boilerplate.merge(Boilerplate(suffixes=selected))
    return replace(segmenter, boilerplate=boilerplate)


def extract_contents(inputs: FitInputs, segmenter: Segmenter, featurizer: TextFeaturizer) -> FitInputs:
    """Reduce each text of `inputs` to its content unless it is row-like, and drop the user turns without a topic.

    Passages are documents, so they lose only their boilerplate.
    """

    def extract_dataset(dataset: RawDataset) -> RawDataset:
        is_passages = featurizer.has_passages and dataset is inputs.training
        extractor = replace(segmenter, max_segment_count=None) if is_passages else segmenter
        samples = [*dataset.samples]
        has_topic = np.ones(len(samples), bool)
        split_rows = []
        for row in dataset.indices.tolist():
            content = samples[row] if is_blank(samples[row]) else extractor.extract_whole_text(samples[row])
            if content is None:
                split_rows.append(row)
            else:
                samples[row] = content
        for batch in iter_slices(len(split_rows), _BATCH_SIZE):
            messages, _ = extractor.select_segments([samples[row] for row in split_rows[batch]], featurizer)
            for row, message in zip(split_rows[batch], messages, strict=True):
                samples[row], has_topic[row] = (
                    message.text.strip() if message.is_row_like else message.content,
                    message.has_topic,
                )
        contents = replace(dataset, samples=samples, original_samples=dataset.samples)
        return contents.take(np.flatnonzero(has_topic[dataset.indices]))

    return inputs.map_datasets(extract_dataset)


def _sample_texts(dataset: RawDataset) -> tuple[list[str], list[int]]:
    """Return a sample of the distinct strings of `dataset` that does not depend on their order, and their groups."""
    group_ids = assign_group_ids(dataset.group_hashes).tolist()
    groups = {
        str(text): group
        for text, group in zip(dataset.texts, group_ids, strict=True)
        if isinstance(text, str) and not is_blank(text)
    }
    distinct = list(groups)
    texts = [distinct[index] for index in np.argsort(hash_texts(distinct))[:_MAX_SAMPLED_ROWS]]
    texts = texts[: np.searchsorted(np.cumsum([len(text) for text in texts]), _MAX_SAMPLED_CHARACTERS) + 1]
    return texts, [groups[text] for text in texts]
