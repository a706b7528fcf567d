from support import BANKING

from ood_gate import OODGate
from ood_gate.gate import get_state


def test_passages_keep_their_sentences_without_a_topic():
    closings = ["Yes, that is right.", "Thank you very much.", "See you soon."]
    passages = [" ".join([*BANKING[start : start + 6], closings[start % 3]]) for start in range(0, 30, 2)]
    dataset = get_state(OODGate().fit(passages, calibration=BANKING[40:])).detector.training_data
    for index, character_count in zip(dataset.source_indices, dataset.batch.character_counts[:, 0], strict=True):
        assert character_count >= len(passages[index]) - 3  # normalization drops the final punctuation
