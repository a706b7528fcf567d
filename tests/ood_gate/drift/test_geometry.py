import numpy as np
import pytest
from scipy.cluster.hierarchy import cut_tree, linkage
from support import make_normal_vectors

from ood_gate.drift.geometry import WardTree


@pytest.mark.parametrize("cluster_count", [2, 7, 60])
def test_ward_tree_cut_matches_scipy(cluster_count):
    points = make_normal_vectors(60, 5)
    labels = cut_tree(linkage(points, "ward"), cluster_count).ravel()
    expected = {frozenset(np.flatnonzero(labels == label)) for label in labels}
    assert set(map(frozenset, WardTree(points).cut(cluster_count))) == expected


def test_ward_tree_sums_values_under_each_node():
    tree = WardTree(make_normal_vectors(30, 5))
    values, nodes = make_normal_vectors(2, 30, 1), np.arange(59)
    expected = np.column_stack([values[:, tree.get_leaves(node)].sum(axis=1) for node in nodes])
    assert tree.sum_by_node(values, nodes) == pytest.approx(expected)
