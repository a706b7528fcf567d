"""The named detection problems, and their groups."""

from pathlib import Path

from benchmarks import data
from benchmarks.detection.holdouts import HOLDOUT_NAMES, MAIN_DATASETS, load_holdout
from benchmarks.detection.problem import DetectionProblem
from benchmarks.study.profiles import PROFILES
from benchmarks.study.sources import SOURCES
from benchmarks.study.splits import prepare_splits
from ood_gate.utils.samples import Text

LANGUAGES = ("eng_Latn", "deu_Latn", "spa_Latn", "swh_Latn", "rus_Cyrl", "arb_Arab", "hin_Deva", "zho_Hans", "jpn_Jpan")
# For each far-OOD problem, the dataset and the split of its OOD rows. Both hold CLINC150's out-of-scope queries.
FAR_OOD_SOURCES = {
    "clinc150/far": ("clinc150", "ood_test"),
    "banking77_oos/far": ("banking77_oos", "ood_far_test"),
    "ag_news/far": ("clinc150", "ood_test"),
}
GROUPS = {
    "holdouts": HOLDOUT_NAMES,
    "four": MAIN_DATASETS,
    "far": tuple(FAR_OOD_SOURCES),
    "pairs": tuple(SOURCES),
    "languages": LANGUAGES,
}
TEST_ONLY_PROBLEMS = (*FAR_OOD_SOURCES, *SOURCES)  # these have no validation split
_FAR_TRAIN_ROW_COUNT = 3_000
_FAR_TEST_ROW_COUNT = 1_000
_OTHER_LANGUAGE_ROW_COUNT = 200


def load_problem(name: str, data_directory: Path, split: str) -> DetectionProblem:
    """Return the problem `name`, a member of one of `GROUPS`. `split` is "test" or "validation"."""
    if name in HOLDOUT_NAMES:
        return load_holdout(name, data_directory, split)
    if name in FAR_OOD_SOURCES:
        return _load_far_ood_problem(name, data_directory / "ood")
    if name in SOURCES:
        return _load_study_pairs(name, data_directory / "study")
    return _load_published_split(name, data_directory / "ood", split)


def _load_far_ood_problem(name: str, ood_directory: Path) -> DetectionProblem:
    directory = ood_directory / name.partition("/")[0]
    ood_dataset, ood_split = FAR_OOD_SOURCES[name]
    train = data.load_records(directory, "train")[:_FAR_TRAIN_ROW_COUNT]
    return DetectionProblem(
        train=[record["text"] for record in train],
        labels=_encode_labels(train),
        calibration=[*data.load_texts(directory, "validation")[:_FAR_TEST_ROW_COUNT]],
        in_domain=[*data.load_texts(directory, "test")[:_FAR_TEST_ROW_COUNT]],
        ood={"far": [*data.load_texts(ood_directory / ood_dataset, ood_split)[:_FAR_TEST_ROW_COUNT]]},
    )


def _load_study_pairs(name: str, study_directory: Path) -> DetectionProblem:
    """Return the study's training set `name`, with the other two test sets of its task as OOD sets."""
    splits = prepare_splits(SOURCES[name].task, PROFILES["cpu"], study_directory)
    test_sets = {dataset: [row.model_input for row in split.test] for dataset, split in splits.items()}
    in_domain = test_sets.pop(name)
    return DetectionProblem([row.model_input for row in splits[name].train], None, [], in_domain, test_sets)


def _load_published_split(name: str, ood_directory: Path, split: str) -> DetectionProblem:
    """Return the published split of the dataset `name`, or of SIB-200 if `name` is a language."""
    directory = ood_directory / ("sib200_multilingual" if name in LANGUAGES else name)

    def select_records(split_name: str, other_languages: bool = False) -> list[data.Record]:
        records = data.load_records(directory, split_name)
        return [record for record in records if (record.get("lang", name) != name) == other_languages]

    def select_texts(split_name: str, other_languages: bool = False) -> list[Text]:
        return [record["text"] for record in select_records(split_name, other_languages)]

    ood = {"classes": select_texts(f"ood_{split}")}
    if name in LANGUAGES:
        ood["languages"] = select_texts(split, other_languages=True)[:_OTHER_LANGUAGE_ROW_COUNT]
    calibration, in_domain = select_texts("validation"), select_texts(split)
    if split == "validation":
        calibration, in_domain = in_domain[::2], in_domain[1::2]
    return DetectionProblem(select_texts("train"), _encode_labels(select_records("train")), calibration, in_domain, ood)


def _encode_labels(records: list[data.Record]) -> list[int]:
    classes = sorted({record["label"] for record in records})
    return [classes.index(record["label"]) for record in records]
