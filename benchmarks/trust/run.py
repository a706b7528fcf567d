"""`p_correct`, `max_error` and `estimate`, against confidence, NannyML's CBPE, ATC, DoC and COT.

A run skips the entries that are already stored.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks import data, results
from benchmarks.cache import CACHE_PATH, enable_embedding_cache
from benchmarks.results import Measurement
from benchmarks.study.analysis import StudyResults
from benchmarks.trust import baselines, guarantee, problems, ranking, sampling
from benchmarks.trust.dataset import PredictionDataset, extract_gate_features, iter_study_datasets
from benchmarks.trust.estimates import evaluate_estimates
from benchmarks.trust.models import MODELS, load_probabilities
from benchmarks.trust.problems import TrustProblem
from benchmarks.trust.sampling import Trial, TrialMetrics, average_trials

PARTS = ("classifiers", "new-intents", "study")
_TRIAL_COUNT = 6
_GUARANTEE_TRIAL_FACTOR = 5  # violations are rare, so they need more trials
_NEW_INTENT_TRIAL_COUNT = 40

# By section of an entry: all validation rows, and the trial of each seed.
TrialSets = dict[str, tuple[PredictionDataset, dict[int, Trial]]]


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    datasets = list(problems.TRAIN_ROW_COUNTS)
    data.add_data_option(parser)
    results.add_output_option(parser, "trust")
    results.add_overwrite_option(parser)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--sets", nargs="+", choices=datasets, default=datasets, help="for the classifiers part")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="for the classifiers part")
    parser.add_argument("--held-out", action="store_true", help="use the class hold-outs, on which constants are tuned")
    parser.add_argument("--nannyml", type=Path, help="the Python of an environment with NannyML; see cbpe.py")
    parser.add_argument("--cache", type=Path, default=CACHE_PATH.with_name("predictions"), help="for the classifiers")
    arguments = parser.parse_args(argv)
    path = arguments.out.with_stem(f"{arguments.out.stem}-validation") if arguments.held_out else arguments.out

    enable_embedding_cache()
    iterators = {
        "classifiers": _iter_classifier_measurements,
        "new-intents": _iter_new_intent_measurements,
        "study": _iter_study_measurements,
    }
    for part in arguments.parts:
        results.run_measurements(path, iterators[part](arguments), overwrite=arguments.again)
    return 0


def _iter_classifier_measurements(arguments: argparse.Namespace) -> Iterator[Measurement]:
    for dataset in arguments.sets:
        # A problem's seeds depend only on its dataset, so that entries from separate runs share their trials.
        dataset_index = list(problems.TRAIN_ROW_COUNTS).index(dataset)
        if arguments.held_out:
            indexed = enumerate(problems.iter_holdout_problems(dataset, arguments.data), start=4 * dataset_index)
        else:
            indexed = enumerate([problems.load_published_problem(dataset, arguments.data)], start=dataset_index)
        for index, problem in indexed:
            yield from _iter_problem_measurements(problem, _get_seeds(index), arguments)


def _iter_problem_measurements(
    problem: TrustProblem, seeds: range, arguments: argparse.Namespace
) -> Iterator[Measurement]:
    get_features = cache(partial(extract_gate_features, problem))

    def load_dataset(model: str) -> PredictionDataset:
        probabilities = load_probabilities(model, problem, arguments.cache)
        return PredictionDataset.from_problem(problem, get_features(uses_labels=True), probabilities)

    def sample_trial_sets(model: str) -> TrialSets:
        dataset = load_dataset(model)
        within_test = sampling.move_validation_to_test_split(dataset)
        return {
            "estimates": (
                dataset.select_subsets("validation"),
                {seed: sampling.sample_trial(dataset, seed) for seed in seeds},
            ),
            "estimates within the test split": (
                within_test.select_subsets("validation"),
                {seed: sampling.sample_ood_trial(within_test, seed) for seed in seeds},
            ),
        }

    def measure_gate(model: str) -> dict[str, TrialMetrics]:
        dataset = load_dataset(model)
        unlabelled = replace(dataset, features=get_features(uses_labels=False))
        guarantee_seeds = range(_GUARANTEE_TRIAL_FACTOR * seeds.start, _GUARANTEE_TRIAL_FACTOR * seeds.stop)
        return {
            "ranking": average_trials(ranking.evaluate_ranking(dataset, seed) for seed in seeds),
            "ranking without labels": average_trials(ranking.evaluate_ranking(unlabelled, seed) for seed in seeds),
            "guarantee": average_trials(guarantee.evaluate_guarantee(dataset, seed) for seed in guarantee_seeds),
            **_measure_estimates(sample_trial_sets(model)),
        }

    for model in arguments.models:
        name = f"{model}/{problem.name}"
        packages = ("scikit-learn",) if model == "TF-IDF" else ("transformers",)
        yield Measurement(f"{name}: oodsim", partial(measure_gate, model), packages)
        yield from _iter_peer_measurements(name, partial(sample_trial_sets, model), packages, arguments.nannyml)


def _iter_study_measurements(arguments: argparse.Namespace) -> Iterator[Measurement]:
    def sample_trial_sets(name: str, dataset: PredictionDataset, seeds: range) -> TrialSets:
        trials = {seed: sampling.sample_study_trial(name, dataset, seed) for seed in seeds}
        return {"estimates": (dataset.select_subsets(name), trials)}

    def measure_gate(name: str, dataset: PredictionDataset, seeds: range) -> dict[str, TrialMetrics]:
        return {
            "ranking": average_trials(ranking.evaluate_study_ranking(name, dataset, seed) for seed in seeds),
            **_measure_estimates(sample_trial_sets(name, dataset, seeds)),
        }

    study = StudyResults(results.RESULTS_DIRECTORY / "study/cpu")
    for index, (name, dataset) in enumerate(iter_study_datasets(study)):
        seeds = _get_seeds(index)
        yield Measurement(f"study/{name}: oodsim", partial(measure_gate, name, dataset, seeds), precision=None)
        get_trial_sets = partial(sample_trial_sets, name, dataset, seeds)
        yield from _iter_peer_measurements(f"study/{name}", get_trial_sets, (), arguments.nannyml)


def _iter_new_intent_measurements(arguments: argparse.Namespace) -> Iterator[Measurement]:
    def measure_new_intents(dataset_name: str) -> TrialMetrics:
        problem = next(problems.iter_holdout_problems(dataset_name, arguments.data))
        features = extract_gate_features(problem, uses_labels=True)
        probabilities = load_probabilities("TF-IDF", problem, arguments.cache)
        dataset = PredictionDataset.from_problem(problem, features, probabilities)
        return average_trials(guarantee.evaluate_new_intents(dataset, seed) for seed in range(_NEW_INTENT_TRIAL_COUNT))

    for name in guarantee.NEW_INTENT_DATASETS:
        yield Measurement(f"new intents/{name}: oodsim", partial(measure_new_intents, name), ("scikit-learn",))


def _iter_peer_measurements(
    name: str, get_trial_sets: Callable[[], TrialSets], packages: tuple[str, ...], nannyml_python: Path | None
) -> Iterator[Measurement]:
    """Yield the measurements of the other estimators, which do not depend on the gate."""

    def measure_baselines() -> dict[str, TrialMetrics]:
        return {
            section: average_trials(map(baselines.evaluate_baselines, trials.values()))
            for section, (_, trials) in get_trial_sets().items()
        }

    def measure_cbpe(python: Path) -> dict[str, TrialMetrics]:
        return {
            section: average_trials(baselines.evaluate_cbpe(list(trials.values()), validation, python))
            for section, (validation, trials) in get_trial_sets().items()
        }

    yield Measurement(f"{name}: baselines", measure_baselines, packages, precision=None)
    if nannyml_python:
        versions = {"nannyml": baselines.get_nannyml_version(nannyml_python)}
        yield Measurement(f"{name}: nannyml", partial(measure_cbpe, nannyml_python), packages, None, versions)


def _measure_estimates(trial_sets: TrialSets) -> dict[str, TrialMetrics]:
    return {
        section: average_trials(evaluate_estimates(trial, seed) for seed, trial in trials.items())
        for section, (_, trials) in trial_sets.items()
    }


def _get_seeds(problem_index: int) -> range:
    return range(problem_index * _TRIAL_COUNT, (problem_index + 1) * _TRIAL_COUNT)
