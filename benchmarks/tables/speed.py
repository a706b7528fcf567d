"""The tables of docs/benchmarks/speed.md."""

from collections.abc import Mapping
from functools import partial
from statistics import fmean

from benchmarks import scale
from benchmarks.detection.holdouts import MAIN_DATASETS, MAIN_HOLDOUT_NAMES
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.formatting import DATASET_TITLES, format_table

# The jobs of `python -m benchmarks speed` that time the gate. That module imports torch, so they are repeated here.
GATE_JOBS = (
    "batch",
    "long_texts",
    "small_calls",
    "multilingual",
    "other_runtimes",
    "openvino_peer",
    "encoders",
    "chats",
    "pipeline",
    "methods",
    "demo",
    "commands",
)
_ENCODER_DETECTORS = {
    '`"fast"`': "fast+labels",
    "the default": "gate+labels",
    "`fine_tune=True`": "gate+fine-tune",
    "mpnet": "mpnet+labels",
}
_ENCODER_HOLDOUTS = ("clinc150/0", "banking77_oos/0", "hwu64/0")


def compute_speedup(timing: Mapping[str, float]) -> float:
    return timing["peer"] / timing["ours"]


def _format_duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.1 else f"{seconds:.3g} s"


def _format_timings(jobs: tuple[str, ...], reader: ResultReader) -> str:
    rows = [
        [name, _format_duration(timing["ours"]), _format_duration(timing["peer"]), f"{compute_speedup(timing):.2f}"]
        for _, timings in reader.iter_rows("speed", {f"`--jobs {job}`": job for job in jobs})
        for name, timing in timings.items()
    ]
    return format_table(["operation", "oodsim", "peer", "speed-up"], rows)


def _format_encoders(reader: ResultReader) -> str:
    timings = reader.read_result("speed", "encoders")
    rows = []
    for title, detector in _ENCODER_DETECTORS.items():
        runs = reader.read_results("detection", [f"{name} {detector}" for name in _ENCODER_HOLDOUTS])
        timing = next((timing for name, timing in timings.items() if name.endswith(f"rows, {title}")), None)
        if runs and timing:
            auroc, recall = (fmean(run["classes"][metric] for run in runs) for metric in ("auroc", "recall"))
            rows.append([title, f"{auroc:.1f}", f"{recall:.0f}%", f"{compute_speedup(timing):.1f}"])
    return format_table(["encoder", "AUROC", "recall", "speed-up"], rows)


def _format_selection_costs(reader: ResultReader) -> str:
    keys = {f"{count:,}": f"selection {count:,}" for count in scale.POOL_ROW_COUNTS}
    rows = [[size, cost["seconds"], cost["GB"], cost["process GB"]] for size, cost in reader.iter_rows("scale", keys)]
    return format_table(["pool", "seconds", "GB", "GB of the whole process, with the pool"], rows)


def _format_int8_cost(reader: ResultReader) -> str:
    rows = []
    for detector, title in (("gate+labels", "with labels"), ("gate", "without labels")):
        keys = [f"{problem} {detector}" for problem in (*MAIN_HOLDOUT_NAMES, *MAIN_DATASETS)]
        int8, f32 = reader.read_results("detection", keys), reader.read_results("detection-f32", keys)
        if int8 and f32:
            changes = [a["classes"]["auroc"] - b["classes"]["auroc"] for a, b in zip(int8, f32, strict=True)]
            rows.append([title, *(f"{summarize(changes):+.2f}" for summarize in (fmean, min, max))])
    return format_table(["gate", "mean AUROC change", "lowest", "highest"], rows)


def _format_portability(reader: ResultReader) -> str:
    rows = [
        [DATASET_TITLES[dataset], rates["int8"], rates["f32"]]
        for dataset, rates in reader.read_result("detection", "portability").items()
    ]
    return format_table(["dataset", "false alarms in int8", "false alarms in float32"], rows)


def _format_gate_costs(keys_by_size: Mapping[str, str], reader: ResultReader) -> str:
    rows = [
        [size, operation, cost["seconds"], cost["GB"]]
        for size, result in reader.iter_rows("scale", keys_by_size)
        for operation, cost in result["costs"].items()
    ]
    return format_table(["training set", "operation", "seconds", "GB"], rows)


def _format_index_quality(reader: ResultReader) -> str:
    rows = [
        [size, result["auroc"], result["exact kNN auroc"], f"{100 * result['false alarms']:.1f}"]
        for size, result in reader.iter_rows("scale", _VECTOR_KEYS)
    ]
    return format_table(["training set", "AUROC of the gate", "AUROC of ten exact neighbours", "false alarms"], rows)


def _format_metric_costs(reader: ResultReader) -> str:
    rows, notes = [], []
    for metric, row_counts in scale.METRIC_ROW_COUNTS.items():
        for count in row_counts:
            for _, result in reader.iter_rows("scale", {f"`{metric}` on {count:,} vectors": f"{metric} {count:,}"}):
                title = f"`{metric}`, estimated" if result.get(f"{metric}_is_estimate") else f"`{metric}`"
                rows.append([title, f"{count:,}", result["seconds"], result["GB"]])
                if check := result.get("estimate from 1,000, and its error"):
                    notes.append(
                        f"Extrapolating `{metric}` from 1,000 vectors a side to {count:,} gives {check[0]:.3f}, with a "
                        f"margin of {check[1]:.3f}. The exact value is {result[metric]:.3f}."
                    )
    return "\n\n".join([format_table(["metric", "vectors a side", "seconds", "GB"], rows), *notes])


_VECTOR_KEYS = {f"{count:,} vectors": f"gate {count:,}" for count in scale.VECTOR_ROW_COUNTS}
_TEXT_KEYS = {f"{count:,} texts": f"texts {count:,}" for count in scale.TEXT_ROW_COUNTS}
BLOCKS = {
    "gate-speed": Block(partial(_format_timings, GATE_JOBS), "speed"),
    "metric-speed": Block(partial(_format_timings, ("metrics",)), "speed --jobs metrics"),
    "int8-cost": Block(
        _format_int8_cost,
        "detection --sets holdouts four --out benchmarks/results/detection-f32.json",
        environment="OODSIM_PRECISION=f32",
    ),
    "portability": Block(_format_portability, "detection --sets portability"),
    "vector-scale": Block(partial(_format_gate_costs, _VECTOR_KEYS), "scale --only gate"),
    "index-quality": Block(_format_index_quality, "scale --only gate"),
    "text-scale": Block(partial(_format_gate_costs, _TEXT_KEYS), "scale --only texts"),
    "selection-scale": Block(_format_selection_costs, "scale --only selection"),
    "encoders": Block(_format_encoders, None),
    "metric-scale": Block(_format_metric_costs, "scale"),
}
