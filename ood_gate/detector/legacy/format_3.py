"""Support for updating a text gate saved in format 3, which stores bigrams and rare words that reveal training text.

Its scorers were calibrated with those terms, so they can be dropped only when an update refits the scorers.
"""

from dataclasses import replace

import numpy as np

from ood_gate.detector.detector import Detector
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.text.keywords import WordCounts
from ood_gate.text.near_duplicates import LOOSE_COSINE, STRICT_COSINE, group_near_duplicates
from ood_gate.text.ngrams import NgramSet
from ood_gate.text.privacy import Provenance
from ood_gate.text.spelling import Speller


def drop_private_terms(detector: Detector) -> Detector:
    """Keep only the unigrams that independent rows share, in the datasets, speller and word counts of `detector`.

    The result is only valid as the starting point of a refit. A detector of any other format is returned unchanged.
    """
    featurizer, word_counts = detector.featurizer, detector.drift_reference.word_counts
    if not isinstance(featurizer, TextFeaturizer) or not featurizer.has_bigrams or word_counts is None:
        return detector
    training_data = detector.training_data
    terms = training_data.batch.terms
    provenance = Provenance(training_data.group_ids, group_near_duplicates(terms, LOOSE_COSINE))
    # The rarest terms were counted but not saved, so estimate the fraction of unigrams among them over all rows.
    unsaved_term_counts = training_data.batch.term_counts - terms.counts
    singletons_per_row = np.count_nonzero(word_counts.counts == 1) / word_counts.row_count
    unigram_fraction = singletons_per_row / (unsaved_term_counts.mean() or 1)

    def drop_bigrams(dataset: EncodedDataset) -> EncodedDataset:
        batch = dataset.batch
        unigrams = batch.terms.filter_entries(np.isin(batch.terms.columns, word_counts.words))
        term_counts = unigrams.counts + np.round(unigram_fraction * (batch.term_counts - batch.terms.counts))
        sizes = np.column_stack([batch.character_counts, term_counts]).astype(np.int32)
        return replace(dataset, batch=replace(batch, terms=unigrams, sizes=sizes))

    training_data = replace(drop_bigrams(training_data), near_duplicate_ids=group_near_duplicates(terms, STRICT_COSINE))
    vocabulary = provenance.select_shared(training_data.batch.terms.columns, training_data.batch.terms.row_indices)
    is_shared = np.isin(word_counts.words, vocabulary)
    shared_counts = WordCounts(word_counts.words[is_shared], word_counts.counts[is_shared], word_counts.row_count)
    speller = featurizer.speller and _restrict_speller(featurizer.speller, vocabulary)
    return replace(
        detector,
        featurizer=replace(featurizer, speller=speller, has_bigrams=False),
        training_index=replace(detector.training_index, dataset=training_data.restrict_terms(vocabulary)),
        drift_reference=replace(detector.drift_reference, word_counts=shared_counts),
        auxiliary=detector.auxiliary.map_datasets(drop_bigrams),
    )


def _restrict_speller(speller: Speller, vocabulary: np.ndarray) -> Speller:
    """Keep only the words in `vocabulary`, and drop all n-grams, since their source rows are unknown."""
    is_shared = np.isin(speller.words, vocabulary)
    return Speller(speller.words[is_shared], speller.counts[is_shared], NgramSet(np.zeros_like(speller.ngrams.bits)))
