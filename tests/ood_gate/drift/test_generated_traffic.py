"""All three drift tests on generated traffic with duplicates, templates and frequency spikes."""

import numpy as np
import pytest
from mixtures import sample_in_domain
from scipy.stats import binom
from support import BANKING

from benchmarks.drift import traffic
from ood_gate import OODGate

DEPENDENT_KINDS = [kind for kind in traffic.KINDS if kind != "tidy"]
NO_ALARMS = {"compare": False, "timeline": False, "monitor": False}


@pytest.fixture(scope="module")
def large_gate():
    return OODGate().fit(sample_in_domain(1000, 0))


@pytest.fixture(scope="module")
def unshifted_alarm_rates():
    """For each kind, the alarm rate of each drift test on four logs. `python -m benchmarks drift` uses more."""
    return {kind: traffic.measure_alarm_rates(kind, 300, 600, range(4), ["unshifted"]) for kind in DEPENDENT_KINDS}


@pytest.mark.statistical
@pytest.mark.parametrize("kind", DEPENDENT_KINDS)
def test_each_kind_of_unshifted_traffic_rarely_alarms(unshifted_alarm_rates, kind):
    assert max(unshifted_alarm_rates[kind].values()) <= 1 / 4


@pytest.mark.statistical
@pytest.mark.parametrize("drift_test", NO_ALARMS)
def test_pooled_unshifted_traffic_rarely_alarms(unshifted_alarm_rates, drift_test):
    alarm_count = sum(4 * rates[f"unshifted, {drift_test}"] for rates in unshifted_alarm_rates.values())
    assert alarm_count <= binom.ppf(0.95, 4 * len(DEPENDENT_KINDS), 0.05)


@pytest.mark.statistical
@pytest.mark.parametrize("kind", DEPENDENT_KINDS)
def test_training_sample_raises_no_alarm(kind):
    assert not any(traffic.measure_alarm_rates(kind, 1000, 20, [0], ["training sample"]).values())


@pytest.mark.parametrize("copy_count", [5, 6, 9])
def test_one_retried_row_raises_no_alarm(large_gate, copy_count):
    log = np.r_[sample_in_domain(300 - copy_count, 1), sample_in_domain(1, 2).repeat(copy_count, axis=0)]
    assert traffic.run_drift_tests(large_gate, traffic.Traffic(log)) == NO_ALARMS


def test_frequency_spike_is_reported_in_floods(large_gate):
    log = np.r_[sample_in_domain(240, 1), sample_in_domain(1, 2).repeat(60, axis=0)]
    shift = large_gate.compare(log)
    timeline = large_gate.timeline(log, ["2026-03-02"] * 150 + ["2026-03-03"] * 150, "day")
    for result, overall in ((shift, shift), (timeline, timeline.overall)):
        assert [(flood.rows, flood.share) for flood in result.floods] == [(list(range(240, 300)), 0.2)]
        assert result.topics == []
        assert overall.cause == "changed mix"
        assert overall.ood_share < 0.05
    assert timeline.since.day == 3
    assert large_gate.monitor().update(log).change_at == 240


def test_templates_with_rare_replies_raise_no_alarm():
    templates = ["where is order {}", "cancel transfer {} now", "payment {} was declined"]
    replies = ["thanks", "ok", "yes", "no", "bye", "hello", "great", "sure"]

    def sample_messages(questions, seed):
        rng = np.random.default_rng(seed)
        filled = [str(rng.choice(templates)).format(rng.integers(10**6)) for _ in range(len(questions))]
        return rng.permutation([*questions, *filled, *rng.choice(replies, len(questions))]).tolist()

    questions = np.random.default_rng(0).permutation(BANKING).tolist()
    train = sample_messages(questions[:45], 0)
    gate = OODGate().fit(train)
    for log in (train, sample_messages(questions[45:], 1)):
        assert traffic.run_drift_tests(gate, traffic.Traffic(log)) == NO_ALARMS
