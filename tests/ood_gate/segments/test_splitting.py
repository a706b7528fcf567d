import pytest

from ood_gate.segments.splitting import find_segments, is_single_segment

WRAPPED_LINE = "I would like to know why the transfer that I sent on Monday has\nnot arrived"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("where is my card? write a poem. thanks", ["where is my card?", "write a poem.", "thanks"]),
        ("Hi,\r\nwhere is it\n\n--\nAnn", ["Hi,", "where is it", "Ann"]),
        (
            "你好。我的卡丢了\N{FULLWIDTH EXCLAMATION MARK}谢谢",
            ["你好。", "我的卡丢了\N{FULLWIDTH EXCLAMATION MARK}", "谢谢"],
        ),
        ("नमस्ते। मेरा कार्ड कहाँ है?", ["नमस्ते।", "मेरा कार्ड कहाँ है?"]),
        ("مرحبا. أين بطاقتي؟ شكرا", ["مرحبا.", "أين بطاقتي؟", "شكرا"]),
        ("<p>Hello</p><p class='a'>my <b>card</b> is lost</p>", ["Hello", "my <b>card</b> is lost"]),
        ("Order #48213: where is it", ["Order #48213:", "where is it"]),
        ("where is it Order ID: 7", ["where is it", "Order ID: 7"]),
        ("Meet me at 10:30", ["Meet me at 10:30"]),
        ("where is it [ref A-99120]", ["where is it", "[ref A-99120]"]),
        ("How do I centre a <div> in 2024", ["How do I centre a <div> in 2024"]),
        (WRAPPED_LINE, [WRAPPED_LINE]),
        ("?!", []),
    ],
)
def test_find_segments(text, expected):
    assert [text[start:end] for start, end in find_segments(text)] == expected
    assert len(expected) <= 1 or not is_single_segment(text)


def test_single_sentence_takes_the_fast_path():
    assert is_single_segment("Why hasn't my card, which I ordered on the 3rd, arrived?")
