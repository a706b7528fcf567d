import numpy as np
from mixtures import sample_in_domain, sample_topic


def test_rows_to_label_cover_each_topic_without_near_duplicates(gate):
    large_topic, small_topic = sample_topic(300, 1, 6), sample_topic(15, 1, 7)
    timeline = gate.timeline(np.r_[large_topic, large_topic + 0.01, small_topic, sample_in_domain(600, 1)])
    assert sorted(timeline.rows.topic[timeline.to_label[:3]]) == [-1, 0, 1]
    source_indices = [index % 300 for index in timeline.to_label if index < 600]
    assert len(source_indices) == len(set(source_indices))
    assert len(source_indices) > 20


def test_map_sample_of_large_log_includes_whole_small_topic(gate):
    sample = gate.timeline(np.r_[sample_topic(60, 1), sample_in_domain(3000, 1)]).sample
    assert len(sample.rows) < 2100
    assert set(range(60)) <= set(sample.rows)
