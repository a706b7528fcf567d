"""Preprocessing: `RawDataset` -> deduplication -> a featurizer -> `EncodedDataset`.

This file imports nothing, so that the label helpers load without the encoders.
"""
