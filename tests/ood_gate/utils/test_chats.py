import pickle

import pytest
from support import build_chat

from ood_gate.utils.validation import as_samples

TOOL_CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "u1"}]}
TOOL_RESULT = {"role": "user", "content": [{"type": "tool_result", "content": "active"}]}


@pytest.mark.parametrize(
    ("chat", "text", "context"),
    [
        (build_chat("a", "b", "c"), "c", "b"),
        (build_chat("a", "b", "c", "d"), "c", "b"),
        ([*build_chat("a", "b", "c"), {"role": "system", "content": "s"}, *build_chat("d")], "c\nd", "b"),
        ([*build_chat("a", "b", "c"), TOOL_CALL, TOOL_RESULT], "c", "b"),
        ([*build_chat("a", "b", "c"), TOOL_CALL, {"role": "tool", "content": "t"}, *build_chat("d")], "d", "b"),
        (build_chat("a", "b", [{"type": "image"}]), "", "b"),
    ],
)
def test_chat_gives_its_last_user_turn(chat, text, context):
    (turn,) = pickle.loads(pickle.dumps(as_samples([chat], "inputs")))
    assert (turn, turn.context, turn.earlier_turns[0]) == (text, context, "a")
