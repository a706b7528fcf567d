"""Time of the gate's other methods and of the demo, each against only encoding the same texts."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.speed.timing import Fixtures, Timing, time_call, time_interleaved
from ood_gate import OODGate, select_rows
from ood_gate.matrix import matrix


def time_methods(fixtures: Fixtures) -> Iterator[Timing]:
    train, labels = fixtures.load_labelled_texts("ood/banking77", "train")
    test, test_labels = fixtures.load_labelled_texts("ood/banking77", "test")
    logged: dict[str, Any] = {
        "predictions": [*test_labels[:2700], *labels[:380]],
        "confidences": np.random.default_rng(0).random(len(test)),
    }
    times = [f"2026-03-{1 + index % 28:02}" for index in range(len(test))]
    datasets = {str(index): train[index:3000:3] for index in range(3)}
    gate = OODGate()
    fixtures.gate.compare(fixtures.queries[:100])  # excludes the imports from the timings

    # Each operation has the texts that it encodes, and uses the gate that the previous ones left.
    operations: dict[str, tuple[list[str], Callable[[], object]]] = {
        "`fit`, 10,003 texts with labels": (train, lambda: gate.fit(train, labels)),
        "`fit`, 3,000 texts with labels": (train[:3000], lambda: gate.fit(train[:3000], labels[:3000])),
        "`update` of that gate by 1,000": (train[3000:4000], lambda: gate.update(train[3000:4000], labels[3000:4000])),
        "`update` with 2,000 rows of `traffic`": (train[4000:6000], lambda: gate.update(traffic=train[4000:6000])),
        "`compare` with topics, 1,000 texts": (test[:1000], lambda: gate.compare(test[:1000])),
        "`timeline`, 3,080 texts": (test, lambda: gate.timeline(test, times, every="week")),
        "`fit_trust`, 3,080 logged predictions": (test, lambda: gate.fit_trust(test, test_labels, **logged)),
        "`estimate`, 3,080 logged predictions": (test, lambda: gate.estimate(test, **logged)),
        "`evaluate`, 1,000 + 1,000 texts": (test[:2000], lambda: gate.evaluate(test[:1000], test[1000:2000])),
        "`evaluate` from 77 classes, against encoding the 4,000 training rows": (train[:4000], gate.evaluate),
        "`select_rows`, 300 of 3,000 texts for 500": (
            train[:3000] + test[:500],
            lambda: select_rows(train[:3000], test[:500], 300),
        ),
        "`matrix`, three sets of 1,000": (train[:3000], lambda: matrix(datasets)),
    }
    for name, (texts, operation) in operations.items():
        yield Timing(name, time_call(operation), time_call(fixtures.peer_encoder.encode, texts))

    texts = train[6000:6200]
    peer_seconds = time_call(list, map(fixtures.peer_encoder.encode, texts))
    for name, method in (("explain", gate.explain), ("monitor.update", gate.monitor().update)):
        yield Timing(f"`{name}`, 200 single texts", time_call(list, map(method, texts)), peer_seconds)


def time_demo(fixtures: Fixtures) -> Iterator[Timing]:
    from ood_gate.demo.jobs import JobResult
    from ood_gate.demo.sources import PastedSource
    from ood_gate.demo.tabs.compare import run_comparison, run_metrics

    comparisons: list[JobResult] = []

    def compare_halves(texts: list[str]) -> None:
        train, new = PastedSource("\n".join(texts[::2]), "training"), PastedSource("\n".join(texts[1::2]), "new")
        comparisons.append(run_comparison(train, new, 0.05))

    report_seconds, metrics_seconds, peer_seconds = time_interleaved(
        fixtures.load_texts("ood/banking77", "train")[:6667],
        compare_halves,
        lambda _: run_metrics(comparisons.pop()),
        fixtures.peer_encoder.encode,
    )
    name = "the demo's comparison, 1,000 + 1,000 texts"
    yield Timing(f"{name}, until the report shows", report_seconds, peer_seconds)
    yield Timing(f"{name}, until the metrics show", report_seconds + metrics_seconds, peer_seconds)
