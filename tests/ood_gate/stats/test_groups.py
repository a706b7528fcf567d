import numpy as np

from ood_gate.stats.groups import NO_GROUP, group_pairs_by_shared_text, infer_pair_groups

IN_FIRST = np.arange(40) < 20
CONTEXTS = ["A"] * 4 + ["B"] * 2 + [f"context {n}" for n in range(34)]
QUESTION_PAIRS = [(f"question {n}", context) for n, context in enumerate(CONTEXTS)]


def test_side_in_both_samples_forms_no_group():
    pairs = [(f"text {n}", f"It is about topic {n % 10}.") for n in range(40)]
    assert set(group_pairs_by_shared_text(pairs, IN_FIRST)) == {NO_GROUP}


def test_side_in_large_fraction_of_pairs_forms_no_group():
    pairs = [("Be brief." if n < 20 else "Be kind.", f"text {n}") for n in range(40)]
    assert set(group_pairs_by_shared_text(pairs, IN_FIRST)) == {NO_GROUP}


def test_max_group_fraction_removes_only_larger_groups():
    groups = group_pairs_by_shared_text(QUESTION_PAIRS, max_group_fraction=0.05)
    assert np.flatnonzero(groups != NO_GROUP).tolist() == [4, 5]


def test_inferred_groups_give_ungrouped_rows_unique_ids():
    sizes = np.unique(infer_pair_groups(QUESTION_PAIRS), return_counts=True)[1]
    assert sorted(sizes) == [1] * 34 + [2, 4]


def test_inferred_groups_are_none_without_shared_side():
    assert infer_pair_groups(QUESTION_PAIRS[6:]) is None
    assert infer_pair_groups(CONTEXTS) is None
