"""The table of current figures, and the README's headline, which is some of its rows. Unmeasured rows are left out."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from benchmarks import selection
from benchmarks.tables.blocks import Block, ResultReader
from benchmarks.tables.detection import (
    FAR_OOD_GROUPS,
    HOLDOUTS,
    PEER_COLUMNS,
    PEER_HOLDOUTS,
    ProblemGroup,
    compute_group_mean,
)
from benchmarks.tables.formatting import format_table
from benchmarks.tables.published import compute_textoir_means
from benchmarks.tables.speed import compute_speedup

_FAR_OOD = ProblemGroup("far OOD", [problem for group in FAR_OOD_GROUPS for problem in group.problems])
_ENCODE = "`SentenceTransformer.encode`"
# The title, the job, the start of the timing's name, the peer, and whether it is a headline figure.
_TIMINGS = (
    ("Text to verdict, a batch", "batch", "`check`, 1,650 short texts", _ENCODE, True),
    ('The same with `encoder="fast"`', "batch", '`check`, 1,650 short texts, `encoder="fast"`', _ENCODE, True),
    ("Text to verdict, one text", "small_calls", "`check`, one text, p50", _ENCODE, True),
    ("A log in which half the rows repeat", "batch", "`check`, a Zipf log", _ENCODE, False),
    (
        "A batch, against the same runtime",
        "openvino_peer",
        "`check`",
        "sentence-transformers on OpenVINO in int8",
        False,
    ),
    ("`update` by 1,000 rows", "methods", "`update` of that gate", "encoding those rows", False),
    ("`oodsim compare`", "commands", "`oodsim compare`", "a script that encodes its texts", False),
    ("Exact Wasserstein distance, 5,000 x 5,000", "metrics", "exact Wasserstein", "POT", False),
)


class Figure(NamedTuple):
    """One row. `page` is the stem of the page in docs/benchmarks that has its method."""

    title: str
    value: str
    page: str
    is_headline: bool = False


def _format_summary(reader: ResultReader) -> str:
    rows = [[f"[{figure.title}]({figure.page}.md)", figure.value] for figure in _iter_figures(reader)]
    return format_table(["figure", "measured"], rows)


def _format_headline(reader: ResultReader) -> str:
    figures = (figure for figure in _iter_figures(reader) if figure.is_headline)
    return "\n".join(f"- [{figure.title}](docs/benchmarks/{figure.page}.md): {figure.value}." for figure in figures)


def _iter_figures(reader: ResultReader) -> Iterator[Figure]:
    for iter_figures in (_iter_detection_figures, _iter_training_figures, _iter_speed_figures, _iter_service_figures):
        yield from iter_figures(reader)


def _iter_detection_figures(reader: ResultReader) -> Iterator[Figure]:
    def format_means(group: ProblemGroup, metric: str, unit: str = "") -> str | None:
        plain, labelled = (compute_group_mean(reader, group, name, metric) for name in ("gate", "gate+labels"))
        if plain is None or labelled is None:
            return None
        return f"{plain:.1f}{unit} from texts alone and {labelled:.1f}{unit} with labels"

    peers = [
        (compute_group_mean(reader, PEER_HOLDOUTS, name, "auroc"), title) for name, (title, _) in PEER_COLUMNS.items()
    ]
    best = max(((mean, title) for mean, title in peers if mean is not None), default=None)
    against_peers = format_means(PEER_HOLDOUTS, "auroc")
    fast = compute_group_mean(reader, HOLDOUTS, "fast+labels", "auroc")
    values = {
        f"AUROC over {HOLDOUTS.title}": format_means(HOLDOUTS, "auroc"),
        'The same with `encoder="fast"`': fast and f"{fast:.1f} with labels",
        f"AUROC on {PEER_HOLDOUTS.title}": (
            best and against_peers and f"{against_peers}; the best peer ({best[1]}) has {best[0]:.1f}"
        ),
        "False alarms at the default `alpha=0.05`": format_means(HOLDOUTS, "at_alpha", "%"),
        "Recall on held-out classes of the same dataset": format_means(HOLDOUTS, "recall", "%"),
        "Recall on unrelated queries": format_means(_FAR_OOD, "recall", "%"),
    }
    yield from (Figure(title, value, "detection", is_headline=True) for title, value in values.items() if value)


def _iter_training_figures(reader: ResultReader) -> Iterator[Figure]:
    plain, tuned = compute_textoir_means(reader)
    if plain and tuned:
        yield Figure(
            "Macro-F1 on TEXTOIR's open intents",
            f"{plain:.1f}, and {tuned:.1f} with `fine_tune`, on the seeds that its page names",
            "published",
        )
    if runs := reader.read_results("selection", selection.DATASETS):
        index, classifier = selection.ROW_COUNTS.index(500), selection.CLASSIFIERS[0]
        means = (
            f"{fmean(run[classifier][name][index] for run in runs):.1f} by {name}" for name in ("`select_rows`", "DSIR")
        )
        yield Figure("Accuracy from 500 selected rows", " and ".join(means), "selection")


def _iter_speed_figures(reader: ResultReader) -> Iterator[Figure]:
    for title, job, prefix, peer, is_headline in _TIMINGS:
        for entry in reader.read_entries("speed", [job]):
            timing = next(timing for name, timing in entry["result"].items() if name.startswith(prefix))
            value = f"{compute_speedup(timing):.1f} times as fast as {peer}, on {entry['provenance']['processor']}"
            yield Figure(title, value, "speed", is_headline)


def _iter_service_figures(reader: ResultReader) -> Iterator[Figure]:
    if servers := reader.read_result("serving", "load"):
        rate, *peer_rates = (row["requests a second"] for row in servers.values())
        value = f"{rate:.0f} requests a second, {rate / max(peer_rates):.1f} times the faster peer's"
        yield Figure("`oodsim serve`", value, "serving")
    if log := reader.read_result("logs", "local 20,000,000"):
        value = f"{log['CPU seconds'] / 60:.0f} CPU minutes and {log['GB']:.1f} GB"
        yield Figure("A report on 20 million rows, with a static encoder", value, "logs")


BLOCKS = {"summary": Block(_format_summary, None), "headline": Block(_format_headline, None)}
