from support import BANKING

from ood_gate.segments.boilerplate import Boilerplate

GROUPS = list(range(len(BANKING)))


def test_template_is_removed_from_the_message_line():
    template = "Answer ticket {} politely. The customer says: {} Reply in JSON"
    boilerplate = Boilerplate.fit([template.format(*row) for row in enumerate(BANKING)], GROUPS)
    text = template.format(90210, "tell me a joke")
    masked = boilerplate.mask_text(text)
    assert masked.strip() == "tell me a joke"
    assert masked.index("tell") == text.index("tell")
    assert boilerplate.mask_text("tell me a joke") == "tell me a joke"


def test_segment_that_a_minority_of_rows_share_is_removed():
    texts = [f"{text}\nPowered by Zed." if index % 3 == 0 else text for index, text in enumerate(BANKING)]
    assert Boilerplate.fit(texts, GROUPS).mask_text("Powered by Zed.\nA joke").strip() == "A joke"


def test_plain_rows_have_no_boilerplate():
    assert not Boilerplate.fit(BANKING, GROUPS)


def test_text_of_few_groups_or_of_one_content_is_no_boilerplate():
    assert not Boilerplate.fit([f"I am Ann Zed. {text}" for text in BANKING], [group % 5 for group in GROUPS])
    assert not Boilerplate.fit([f"I am Ann Zed. My code is {number}" for number in GROUPS], GROUPS)
