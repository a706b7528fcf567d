"""The cells of one training set: a newly fine-tuned model, evaluated on each test set of its task."""

import logging
import time
from collections import Counter
from statistics import fmean
from typing import Any

import transformers

from benchmarks.study import training
from benchmarks.study.heads import ClassificationHead, get_head_class
from benchmarks.study.profiles import Profile
from benchmarks.study.sources import OPTION_COUNT
from benchmarks.study.splits import Split

_CHANCE_LEVELS = {"choice": 1 / OPTION_COUNT, "qa": 0.05}


def describe_settings(name: str, profile: Profile, splits: dict[str, Split]) -> dict[str, Any]:
    """Return the settings that a stored result for the training set `name` must match to be reused."""
    config = profile.get_config(profile.sources[name].task)
    return {
        "model": profile.model,
        "seed": profile.seed,
        "dropout": profile.dropout,
        "recipe": {
            "train_rows": config.train_row_count,
            "test_rows": config.test_row_count,
            "max_length": config.max_length,
            "learning_rate": config.learning_rate,
            "batch_size": config.batch_size,
            "epochs": config.epoch_count,
        },
        "train_rows": len(splits[name].train),
        "test_rows": {dataset: len(split.test) for dataset, split in splits.items()},
        "carved": splits[name].is_resplit,
        "checksums": [split.checksum for split in splits.values()],
    }


def measure_performance(name: str, profile: Profile, splits: dict[str, Split]) -> dict[str, Any]:
    """Return the cells of the training set `name`, or the name of the exception under "failed"."""
    try:
        return {"device": training.DEVICE} | _train_and_evaluate(name, profile, splits)
    except Exception as error:  # one failure must not abort the hours of training that follow
        logging.exception("Training on %s failed", name)
        return {"device": training.DEVICE, "failed": type(error).__name__}


def _train_and_evaluate(name: str, profile: Profile, splits: dict[str, Split]) -> dict[str, Any]:
    task, start = profile.sources[name].task, time.process_time()
    config = profile.get_config(task)
    transformers.set_seed(profile.seed)
    head_class = get_head_class(task)
    has_classes = head_class is ClassificationHead
    labels = [row.label for split in splits.values() for row in (*split.train, *split.test)]
    head = head_class(profile.model, config.max_length, profile.dropout, max(labels) + 1 if has_classes else 2)
    losses = training.fine_tune(head, splits[name].train, config, profile.seed, name)
    cells = {}
    for dataset, split in splits.items():
        scores, confidences, predictions = zip(*training.evaluate_model(head, split.test, dataset), strict=True)
        cells[dataset] = {
            "performance": round(fmean(scores), 4),
            "scores": [round(score, 2) for score in scores],
            "confidences": [round(confidence, 4) for confidence in confidences],
        } | ({"predictions": list(predictions)} if has_classes else {})
    return {
        "epoch_losses": losses,
        "cpu_seconds": round(time.process_time() - start),
        "chance": compute_chance_level(task, splits[name]),
        "cells": cells,
    }


def compute_chance_level(task: str, split: Split) -> float:
    """Return the score on `split.test` of a model that has learnt nothing, such as always the most frequent class."""
    majority_fraction = max(Counter(row.label for row in split.test).values()) / len(split.test)
    return round(_CHANCE_LEVELS.get(task, majority_fraction), 4)
