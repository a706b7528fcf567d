import numpy as np
from support import make_normal_vectors

from ood_gate.utils.hashing import hash_vectors, number_distinct_vectors


def test_vector_hash_ignores_dtype_layout_and_sign_of_zero():
    vectors = make_normal_vectors(3000, 37).astype(np.float32)
    vectors[0] = 0
    hashes = hash_vectors(vectors)
    assert len(set(hashes)) == 3000
    assert np.array_equal(hash_vectors(np.asfortranarray(vectors[::-1], float)), hashes[::-1])
    assert hash_vectors(-vectors[:1]) == hashes[0]


def test_equal_vectors_get_equal_ids_across_samples():
    vectors = make_normal_vectors(3000, 37).astype(np.float32)
    vectors[0] = 0
    order = np.random.default_rng(0).permutation(3000)
    ids = number_distinct_vectors([vectors, np.asfortranarray(vectors[order], float), -vectors[:1]])
    first_ids, second_ids, negative_zero_id = np.split(ids, [3000, 6000])
    assert len(set(first_ids)) == 3000
    assert np.array_equal(second_ids, first_ids[order])
    assert negative_zero_id == first_ids[0]


def test_vectors_with_equal_rounded_projections_get_different_ids():
    assert len(set(number_distinct_vectors([np.array([[1e15, 1e-9], [1e15, 2e-9]])]))) == 2
