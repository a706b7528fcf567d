"""Power, delay, false alarms and topics of `gate.compare`, `gate.timeline` and `gate.monitor`, and of their peers.

A run skips the entries that are already stored.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import data, results
from benchmarks.cache import enable_embedding_cache
from benchmarks.drift import batches, pool, streams, topics, traffic, untidy
from benchmarks.results import Measurement

_DEFAULT_RUN_LENGTH = 250  # used where alibi-detect's run length is not stored


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    data.add_data_option(parser)
    results.add_output_option(parser, "drift")
    results.add_overwrite_option(parser)
    parser.add_argument(
        "--only", nargs="+", default=[""], metavar="TEXT", help="measure the entries whose keys contain any of these"
    )
    parser.add_argument("--peers", action="store_true", help="also measure alibi-detect and Evidently")
    arguments = parser.parse_args(argv)

    # The peers go first, because the monitor's run length is matched to that of alibi-detect.
    measurements = [
        *(_iter_peer_measurements(arguments.data) if arguments.peers else ()),
        *_iter_gate_measurements(arguments.data, arguments.out),
    ]
    selected = [measurement for measurement in measurements if any(text in measurement.key for text in arguments.only)]
    if not selected:
        parser.error(f"No key contains any of {arguments.only}. Keys look like {measurements[-1].key!r}.")
    enable_embedding_cache()
    results.run_measurements(arguments.out, selected, overwrite=arguments.again)
    return 0


def _iter_gate_measurements(data_directory: Path, result_path: Path) -> Iterator[Measurement]:
    ood_directory = data_directory / "ood"
    for kind in traffic.KINDS:
        measure_kind = partial(traffic.measure_traffic_kind, kind)
        yield Measurement(f"generated traffic, {kind}: oodsim", measure_kind, precision=None)
    for case, build_trial in untidy.CASES.items():
        measure_case = partial(untidy.measure_false_alarms, data_directory, build_trial)
        yield Measurement(f"false alarms, {case}: oodsim", measure_case)
    yield Measurement("small sample: oodsim", partial(untidy.measure_small_sample_power, data_directory))
    measure_scan = partial(batches.measure_scan_gain, ood_directory / "banking77_oos_clean")
    yield Measurement("scan, banking77_oos_clean: oodsim", measure_scan)
    for dataset in topics.BATCH_DATASETS:
        measure_topics = partial(topics.measure_batch_topics, data_directory, dataset)
        yield Measurement(f"topics, {dataset}: oodsim", measure_topics, ("scikit-learn",))
    for dataset in topics.STREAM_DATASETS:
        yield Measurement(f"timelines, {dataset}: oodsim", partial(topics.measure_timelines, data_directory, dataset))
        for name, distances_only in (("topic streams", False), ("topic streams from distances", True)):
            measure = partial(topics.measure_stream_topics, data_directory, dataset, distances_only=distances_only)
            yield Measurement(f"{name}, {dataset}: oodsim", measure)
    for dataset in pool.DATASETS:
        directory = ood_directory / dataset
        yield Measurement(f"batches, {dataset}: oodsim", partial(batches.measure_power, directory))
        yield Measurement(f"foreign streams, {dataset}: oodsim", partial(_measure_delays, directory, result_path))


def _iter_peer_measurements(data_directory: Path) -> Iterator[Measurement]:
    for dataset in pool.DATASETS:
        for name, peer, measure in (
            ("batches", "alibi-detect", batches.measure_alibi_detect_power),
            ("batches", "evidently", batches.measure_evidently_power),
            ("foreign streams", "alibi-detect", streams.measure_alibi_detect_delays),
        ):
            key = f"{name}, {dataset}: {peer}"
            directory = data_directory / "ood" / dataset
            # Evidently's test is on bags of words, and uses no encoder.
            yield Measurement(key, partial(measure, directory), (peer,), None if peer == "evidently" else "float")


def _measure_delays(dataset_directory: Path, result_path: Path) -> dict[str, float]:
    """Return the monitor's delays, at a run length no shorter than the one stored for alibi-detect."""
    peer = results.read_json(result_path).get(f"foreign streams, {dataset_directory.name}: alibi-detect")
    return streams.measure_delays(dataset_directory, peer["result"]["run length"] if peer else _DEFAULT_RUN_LENGTH)
