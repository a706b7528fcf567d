"""Migrations from each released format to the next. A migrated gate gives the verdicts that it gave when saved.

The string literals are stored keys; `schema.py` maps them to fields. `detector.legacy` has the run-time counterpart.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ood_gate.encoders import Windows
from ood_gate.numerics.kernel_ridge import KernelRidge
from ood_gate.persistence.document import FORMAT_VERSION, Arrays, Document, Json, add_prefix, select_by_prefix
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.stats.observations import select_observations

# Formats 1 and 2 stored no score terms: each term's threshold and weight were constants in the code.
_FORMAT_2_TERMS = {
    "isolation": (1.0, 1.5),
    "spread": (1.0, 1.0),
    "class": (1.0, 1.0),
    "wording": (-1.0, 0.25),
    "language": (2.5, 0.5),
    "hidden": (-1.0, 1.0),
    "energy": (-1.0, 1.0),
}
_FORMAT_2_LENGTH_WEIGHT = 3.0
_FORMAT_2_FULL_WEIGHT_CLASS_AXES = 40
_FORMAT_2_NEIGHBOR_COUNT = 10
_FORMAT_3_MAX_RETRIES = 5


def migrate_document(document: Document, version: int) -> Document:
    """Convert `document` from the format `version` to the current format."""
    for source_version in range(version, FORMAT_VERSION):
        document = _MIGRATIONS[source_version](document)
    return document


def _migrate_format_1(document: Document) -> Document:
    """Change nothing: format 2 only added the optional IVF cells, without which the index uses an exact scan."""
    return document


def _migrate_format_2(document: Document) -> Document:
    """Convert to format 3, which stores the scorers, the score terms and the training dataset explicitly."""
    old = select_by_prefix("", document.arrays)
    encoder = document.settings["encoder"]
    centre = old["reference/centre"]
    # Format 3 stores vectors as offsets from the centre, and text embeddings without an offset.
    origin = np.zeros_like(centre) if encoder else centre
    arrays = {
        **add_prefix("samples/training", _convert_format_2_dataset(old, centre - origin)),
        "index/centre": centre - origin,
        "index/axes": old["reference/axes"],
        "calibration/distances": old["calibration"],
        "calibration/counts": np.ones(len(old["calibration"]), np.int64),
        "calibration/groups": np.arange(len(old["calibration"])),
        "baseline/embeddings": old["typical"],
    }
    if cells := select_by_prefix("reference/cells", old):
        arrays |= {"index/cell_centres": cells["centres"], "index/cell_assignments": cells["homes"]}
    if lexicon := select_by_prefix("cost/form/lexicon", old):
        speller = {"words": lexicon["words"], "counts": lexicon["word_counts"], "ngrams": lexicon["gram_bits"]}
        arrays |= add_prefix("speller", speller)
    scorer_states = _convert_format_2_scorers(old, origin)
    for name, state in scorer_states.items():
        arrays |= add_prefix(f"features/{name}", state)

    if encoder:
        encoder = encoder | {"precision": "float", "prompts": {}, "revision": None}
        normalization = ["case"] if encoder["window"] else []
        featurizer = {"normalization": normalization, "halves": False, "most_unknown": 1.0, "training_role": "query"}
    else:
        featurizer = {"scale": 1.0}
        arrays["reader/centre"] = centre
    training = {"class_names": [], "blanks": 0, "given": len(old["positions"]), "texts": document.settings["texts"]}
    settings = {
        "alpha": document.settings["alpha"],
        "seed": document.settings["seed"],
        "encoder": encoder,
        "reader": featurizer,
        "features": list(scorer_states),
        "weights": _convert_format_2_terms(old),
        "samples": {"training": training},
        "can_update": False,
        "foreign_labels": [],
        "calibration_blanks": 0,
        "word_rows": 0,
    }
    return Document(settings, arrays)


def _convert_format_2_dataset(old: Arrays, offset: np.ndarray) -> Arrays:
    """Return the training dataset's arrays, with `offset` added to the vectors.

    Format 2 stored only each window's vector, row and class, and each row's source index. The rest are placeholders.
    """
    points = old["reference/points"]
    window_counts = np.bincount(old["reference/rows"])
    zeros = np.zeros(len(window_counts), np.int64)
    return {
        "vectors": (points + offset).astype(np.float32) if offset.any() else points,
        "window_tokens": np.ones(len(points), np.int64),
        "window_counts": window_counts,
        "keys": zeros,
        "terms": np.zeros(0, np.uint32),
        "term_counts": zeros,
        "sizes": np.zeros((len(zeros), 3), np.int32),
        "positions": old["positions"],
        "counts": zeros + 1,
        "groups": zeros,
        "labels": old["reference/classes"][window_counts.cumsum() - window_counts],
        "label_counts": zeros + 1,
    }


def _convert_format_2_scorers(old: Arrays, origin: np.ndarray) -> dict[str, Arrays]:
    """Return each scorer's state by name, for vectors that are stored relative to `origin`."""
    states = {"knn": {"k": np.array(_FORMAT_2_NEIGHBOR_COUNT)}}
    if gaussian := select_by_prefix("cost/shape", old):
        states["density"] = {"knn_distances": old["reference/spacing"]}
        states["mahalanobis"] = gaussian | {"centre": gaussian["centre"] - origin, "residual_precision": np.array(0.0)}
    if form := select_by_prefix("cost/form", old):
        bounds = form["usual_lengths"]
        states["ngram_novelty"] = {"bits": form["lexicon/gram_bits"]}
        states["length"] = {"usual": bounds, "plausible": bounds, "deviation": form["length_spread"]}
    if gaussian := select_by_prefix("model_view/shape", old):
        states["model"] = gaussian | {"residual_precision": np.array(0.0)}
    return states


def _convert_format_2_terms(old: Arrays) -> list[Json]:
    """Return the score terms that reproduce the distance of format 2."""
    terms = [_build_term("neighbours", "knn", 1.0)]

    def add_term(part: str, score_name: str, term_name: str, moments: np.ndarray, scale: float) -> None:
        threshold, weight = _FORMAT_2_TERMS[term_name]
        mean, inverse_std = moments.tolist()
        if inverse_std:
            terms.append(_build_term(part, score_name, scale * weight, threshold, mean, 1 / inverse_std))
        else:  # a constant score had a z-score of 0 for every input; a term that always reaches its cap reproduces it
            terms.append(_build_term(part, score_name, scale * weight, -1e9) | {"cap": max(0.0, -threshold)})

    if moments := select_by_prefix("cost/norms", old):
        scale = old["cost/unit"].item()
        discounted_scale = scale * old["cost/trust"].item()
        add_term("spread", "spread", "spread", moments["spread"], scale if "class" in moments else discounted_scale)
        if "class" in moments:
            class_factor = min(1, old["cost/shape/class_axes"].shape[1] / _FORMAT_2_FULL_WEIGHT_CLASS_AXES)
            add_term("class", "class", "class", moments["class"], scale * class_factor)
        add_term("isolation", "isolation", "isolation", moments["isolation"], scale)
        if "wording" in moments:
            add_term("wording", "ngram_novelty", "wording", moments["wording"], discounted_scale)
            add_term("language", "ngram_novelty", "language", moments["wording"], scale)
            terms.append(_build_term("length", "unusual_length", scale * _FORMAT_2_LENGTH_WEIGHT))
    for name, model_moments in select_by_prefix("model_view/norms", old).items():
        add_term("model", name, name, model_moments, old["model_view/unit"].item())
    return terms


def _build_term(
    part: str, score_name: str, weight: float, threshold: float = 0, mean: float = 0, std: float = 1
) -> Json:
    return {
        "part": part,
        "signal": score_name,
        "weight": weight,
        "start": threshold,
        "cap": None,
        "mean": mean,
        "deviation": std,
    }


def _migrate_format_3(document: Document) -> Document:
    """Convert to format 4, which stores no row hashes, and whose drift reference has unweighted observations."""
    old, settings = document.arrays, document.settings
    arrays = {key: array for key, array in old.items() if not key.endswith(("/keys", "baseline/weights"))}
    datasets = {name: select_by_prefix(f"samples/{name}", old) for name in settings["samples"]}
    for name, dataset in datasets.items():
        relative_counts = np.round(dataset["counts"] / np.median(dataset["counts"])).astype(np.int64)
        added = {
            "occasions": np.where(relative_counts > _FORMAT_3_MAX_RETRIES, relative_counts, 1),
            "near_duplicate_ids": dataset["positions"],
            "is_representative": np.ones(len(relative_counts), bool),
        }
        arrays |= add_prefix(f"samples/{name}", added)
    for name in {"traffic", "foreign"}.intersection(settings["features"]):
        state = _convert_format_3_discriminator(select_by_prefix(f"features/{name}", old), list(datasets.values()))
        arrays |= add_prefix(f"features/{name}", state)
    reference = _convert_format_3_reference(select_by_prefix("baseline", old), select_by_prefix("calibration", old))
    arrays |= add_prefix("baseline", reference)
    featurizer = settings["reader"] | ({"has_bigrams": True} if settings["encoder"] else {})
    return Document(settings | {"reader": featurizer}, arrays)


def _convert_format_3_discriminator(state: Arrays, datasets: list[Arrays]) -> Arrays:
    """Return "signatures" and "left_out" in landmark order. Format 3 ordered "left_out" by row hash."""
    kernel = KernelRidge.from_state(state).kernel
    prediction_by_hash = dict(zip(state["keys"].tolist(), state["left_out"].tolist(), strict=True))
    rows_by_landmark: dict[bytes, dict[int, tuple[int, float]]] = {}
    for dataset in datasets:
        indices = np.flatnonzero(np.isin(dataset["keys"], state["keys"]))
        windows = Windows(dataset["vectors"], dataset["window_tokens"], dataset["window_counts"]).take(indices)
        batch = replace(EncodedBatch.from_windows(windows), sizes=dataset["sizes"][indices])
        landmarks = ((windows.pool_vectors() - kernel.centre) * np.float32(kernel.scale)).round() + 0  # -0 becomes 0
        row_hashes = dataset["keys"][indices].tolist()
        for landmark, signature, row_hash in zip(landmarks, batch.signatures, row_hashes, strict=True):
            rows_by_landmark.setdefault(landmark.tobytes(), {})[row_hash] = signature, prediction_by_hash[row_hash]
    # Different texts can have one embedding, so each landmark consumes one of the rows that have it.
    matched = [rows_by_landmark[(landmark + 0).tobytes()].popitem()[1] for landmark in kernel.landmarks]
    signatures, predictions = zip(*matched, strict=True)
    return {"signatures": np.array(signatures), "left_out": np.array(predictions)}


def _convert_format_3_reference(reference: Arrays, calibration: Arrays) -> Arrays:
    """Return the drift reference's arrays, with each frequent duplicate once and the rows sampled by weight."""
    order = np.random.default_rng(0).permutation(len(calibration["groups"]))
    one_of_each_group = order[np.unique(calibration["groups"][order], return_index=True)[1]]
    arrays = {"all_distances": np.sort(calibration["distances"][one_of_each_group])}
    if "keys" in reference:
        row_hashes, first_indices = np.unique(reference["keys"], return_index=True)
        indices = np.sort(first_indices[select_observations(row_hashes, reference["weights"][first_indices])])
        arrays |= {key: reference[key][indices] for key in ("embeddings", "distances", "labels")}
    return arrays


_MIGRATIONS: dict[int, Callable[[Document], Document]] = {
    1: _migrate_format_1,
    2: _migrate_format_2,
    3: _migrate_format_3,
}
