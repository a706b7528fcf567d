import io
import sys

import numpy as np
import pytest

from ood_gate import encoders
from ood_gate.utils.progress import Cancelled, redirect_progress, track_progress, track_substage


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


NotebookStream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})


@pytest.mark.parametrize(("stream", "has_bar"), [(io.StringIO, False), (TerminalStream, True), (NotebookStream, True)])
def test_bar_is_drawn_only_on_interactive_stream(monkeypatch, stream, has_bar):
    monkeypatch.setattr(sys, "stderr", stream())
    with track_progress(10, "Counting") as stage:
        assert (stage.advance_bar is not None) == has_bar


def test_substage_advances_parent_proportionally():
    with track_progress(100, "Checking") as parent:
        with track_substage(parent, 40), track_progress(8, "Encoding") as child:
            child.update(2)
            assert parent.completed == 10
        assert parent.completed == 40


def test_listener_cancels_encoding_after_first_batch():
    encoded_texts, events = [], []

    def encode_texts(texts):
        encoded_texts.extend(texts)
        return np.ones((len(texts), 2))

    def cancel_after_first_update(description, completed, total):
        events.append((description, completed, total))
        if completed:
            raise Cancelled

    texts = [f"{number:01000}" for number in range(1000)]
    with redirect_progress(cancel_after_first_update), pytest.raises(Cancelled):
        encoders.load(encode_texts).encode_texts(texts)
    assert 0 < len(encoded_texts) < 1000
    assert events == [("Encoding", 0, 1000), ("Encoding", len(encoded_texts), 1000)]
    assert len(encoders.load(encode_texts).encode_texts(texts).window_counts) == 1000
