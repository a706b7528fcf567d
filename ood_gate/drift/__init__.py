"""Drift detection against a gate's `DriftReference`.

- `batch_test.analyze_batch` tests one batch, by permutation.
- `timeline.analysis.analyze_timeline` tests each period and segment of a log, by exact tests on counts.
- `stream.monitor.Monitor` tests a stream sequentially.

The first two collect the scored rows in a `ScoredDataset`, reduce them to independent `Observations`, test those, and
search for new `topics` if the test is significant. The packages export nothing, so that `results` and `timeline.grid`
can be imported without SciPy.
"""
