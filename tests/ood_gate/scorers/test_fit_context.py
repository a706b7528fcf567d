import numpy as np
from support import BANKING

from ood_gate import OODGate
from ood_gate.gate import get_state
from ood_gate.text.terms import hash_word


def test_fold_drops_term_that_only_two_remaining_groups_share():
    texts = [f"{text} zebra" for text in BANKING[:6]] + BANKING[6:]
    context = get_state(OODGate().fit(texts, groups=np.arange(len(texts)) // 2)).detector.fit_context
    source_indices = context.training_data.source_indices
    assert hash_word("zebra") in context.select_shared_terms(np.arange(len(texts))).columns
    assert hash_word("zebra") not in context.select_shared_terms(np.flatnonzero(source_indices >= 2)).columns
