"""The tables of docs/benchmarks/drift.md. Rates are stored as fractions, and shown in per cent."""

from collections.abc import Iterable, Iterator
from typing import Any

from benchmarks.drift import pool, topics, traffic, untidy
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import DATASET_TITLES, MISSING_CELL, format_table

_TESTS = ("compare", "timeline", "monitor")
_UNTIDY_CASE_TITLES = {"10% one stock reply": "10% one frequent duplicate"}
_SHIFT_TITLES = {"10% foreign": "10% OOD", "changed mix": "changed mix", pool.NO_SHIFT: "none"}
_BATCH_PEERS = {"alibi-detect": "alibi-detect MMD", "evidently": "Evidently"}
_TIMELINE_TITLES = {
    "shift found": "shift detected",
    "right segment alone": "only the right segment named",
    "dated within a week": "dated within a week",
    "topic named": "topic found",
    "clean logs called shifted": "false alarms",
}


def _format_rate(fraction: float, decimal_count: int = 0) -> str:
    return f"{100 * fraction:.{decimal_count}f}"


def _iter_datasets(reader: ResultReader, name: str, datasets: Iterable[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each of `datasets` for which oodsim's entry `name` is stored, with its result."""
    for dataset in datasets:
        for _, result in reader.iter_rows("drift", {DATASET_TITLES[dataset]: f"{name}, {dataset}: oodsim"}):
            yield dataset, result


def _format_generated_traffic(reader: ResultReader) -> str:
    keys = {kind: f"generated traffic, {kind}: oodsim" for kind in traffic.KINDS}
    rows = [
        [kind, *(" / ".join(_format_rate(rates[f"{case}, {test}"]) for test in _TESTS) for case in traffic.CASES)]
        for kind, rates in reader.iter_rows("drift", keys)
    ]
    titles = ("false alarms", "alarms on the training set", "power at 10% OOD")
    log_counts = (sum(counts.values()) for counts in traffic.LOG_COUNTS.values())
    header = [f"{title} ({count} logs)" for title, count in zip(titles, log_counts, strict=True)]
    return format_table(["traffic", *header], rows)


def _format_untidy_texts(reader: ResultReader) -> str:
    keys = {_UNTIDY_CASE_TITLES.get(case, case): f"false alarms, {case}: oodsim" for case in untidy.CASES}
    titles = {
        "compare": "`compare` alarms",
        "ood_share": "mean `ood_share`",
        "update": "`update` alarms",
        "update_distances": "`update_distances` alarms",
    }
    rows = [[case, *(_format_rate(rates[key], 1) for key in titles)] for case, rates in reader.iter_rows("drift", keys)]
    return format_table(["traffic", *titles.values()], rows)


def _format_batches(reader: ResultReader) -> str:
    def format_sizes(rates: dict[str, float], shift: str) -> str:
        cases = [f"{size} rows, {shift}" for size in pool.BATCH_SIZES]
        return " / ".join(_format_rate(rates[case]) for case in cases) if cases[0] in rates else MISSING_CELL

    rows = []
    for dataset, ours in _iter_datasets(reader, "batches", pool.DATASETS):
        peers = [reader.read_result("drift", f"batches, {dataset}: {peer}", peer) for peer in _BATCH_PEERS]
        for shift, title in _SHIFT_TITLES.items():
            rows.append([DATASET_TITLES[dataset], title, *(format_sizes(rates, shift) for rates in (ours, *peers))])
    return format_table(["dataset", "shift", "`compare`", *_BATCH_PEERS.values()], rows)


def _format_small_sample(reader: ResultReader) -> str:
    rates = reader.read_result("drift", "small sample: oodsim")
    return format_table(["reported `cause`", "trials"], [[cause, _format_rate(rate)] for cause, rate in rates.items()])


def _format_scan(reader: ResultReader) -> str:
    rates = reader.read_result("drift", "scan, banking77_oos_clean: oodsim")
    return format_table(["`compare`", "power"], [[case, _format_rate(rate)] for case, rate in rates.items()])


def _format_topics(reader: ResultReader) -> str:
    titles = {
        "clean batches called shifted": "unshifted: false alarms",
        "clean batches with a topic": "unshifted: false topics",
        "grown class reported as such": "grown class: reported",
        "grown class taken for a topic": "grown class: false topics",
    }
    rows = []
    for dataset, rates in _iter_datasets(reader, "topics", topics.BATCH_DATASETS):
        hdbscan = min(rates[f"missed by HDBSCAN, min_cluster_size={size}"] for size in topics.HDBSCAN_CLUSTER_SIZES)
        values = [rates["missed"], hdbscan, *(rates[key] for key in titles)]
        rows.append([DATASET_TITLES[dataset], *map(_format_rate, values)])
    return format_table(["dataset", "missed by `compare`", "missed by HDBSCAN", *titles.values()], rows)


def _format_timelines(reader: ResultReader) -> str:
    rows = [
        [DATASET_TITLES[dataset], *(_format_rate(rates[key]) for key in _TIMELINE_TITLES)]
        for dataset, rates in _iter_datasets(reader, "timelines", topics.STREAM_DATASETS)
    ]
    return format_table(["dataset", *_TIMELINE_TITLES.values()], rows)


def _format_topic_streams(reader: ResultReader) -> str:
    fractions, false_alarms = ("5%", "10%"), f"false alarms at run_length={topics.UNSHIFTED_RUN_LENGTH}"
    rows = []
    for method, name in (("`update`", "topic streams"), ("`update_distances`", "topic streams from distances")):
        for dataset, result in _iter_datasets(reader, name, topics.STREAM_DATASETS):
            delays = [f"{result[f'delay at {each}']:,.0f} ({result[f'missed at {each}']:.0%})" for each in fractions]
            alarms = f"{result[false_alarms]} in {result['unshifted inputs']:,} inputs"
            rows.append([method, DATASET_TITLES[dataset], *delays, alarms])
    header = ["method", "dataset", *(f"delay at {each} (missed)" for each in fractions)]
    return format_table([*header, f"false alarms at `run_length={topics.UNSHIFTED_RUN_LENGTH}`"], rows)


def _format_ood_streams(reader: ResultReader) -> str:
    rows = []
    for dataset, ours in _iter_datasets(reader, "foreign streams", pool.DATASETS):
        peer = reader.read_result("drift", f"foreign streams, {dataset}: alibi-detect", "alibi-detect")
        for detector, result in (("`update_distances`", ours), ("online MMD", peer)):
            if result:
                delays = [result["100% foreign"], result["30% foreign"]]
                rows.append([DATASET_TITLES[dataset], detector, f"{result['run length']:.0f}", *delays])
    return format_table(["dataset", "detector", "measured run length", "delay at 100% OOD", "delay at 30% OOD"], rows)


BLOCKS = {
    "generated-traffic": Block(_format_generated_traffic, 'drift --only "generated traffic"'),
    "untidy-texts": Block(_format_untidy_texts, 'drift --only "false alarms"'),
    "batches": Block(_format_batches, "drift --only batches"),
    "small-sample-drift": Block(_format_small_sample, 'drift --only "small sample"'),
    "scan": Block(_format_scan, "drift --only scan"),
    "topics": Block(_format_topics, "drift --only topics"),
    "timelines": Block(_format_timelines, "drift --only timelines"),
    "topic-streams": Block(_format_topic_streams, 'drift --only "topic streams"'),
    "ood-streams": Block(_format_ood_streams, 'drift --only "foreign streams"'),
}
