import pytest

from ood_gate.text.keywords import count_words, extract_keywords


@pytest.mark.parametrize(
    ("texts", "background_texts", "expected"),
    [
        (
            ["Mein Koffer ist weg", "Wo ist mein KOFFER?", "Koffer verloren"],
            ["Wo ist mein Geld", "Meine Karte ist weg"],
            "koffer",
        ),
        (["我的行李箱不见了", "行李箱在哪里", "我找不到行李箱"], ["我的银行卡不见了", "我的钱在哪里"], "行李箱"),
        (["私のスーツケースはどこ", "スーツケースがない"], ["私のカードはどこ", "お金がない"], "スーツケース"),
        (["กระเป๋าเดินทางของฉันหาย", "ฉันลืมกระเป๋าเดินทาง"], ["บัตรของฉันหาย", "ฉันลืมรหัส"], "กระเป๋าเดินทาง"),
        (["मेरा सूटकेस कहाँ है", "सूटकेस खो गया"], ["मेरा कार्ड कहाँ है", "पैसा खो गया"], "सूटकेस"),
        (["my credit score fell", "raise my credit score"], ["my card fell", "raise my limit"], "credit score"),
    ],
    ids=["German", "Chinese", "Japanese", "Thai", "Hindi", "phrase"],
)
def test_keyword_is_extracted_in_each_script(texts, background_texts, expected):
    background = count_words(f"{text} {number}" for text in background_texts for number in range(20))
    assert extract_keywords(texts, background) == [expected]


def test_texts_without_words_have_no_keywords():
    assert extract_keywords(["🙏", "?!"], count_words([])) == []
    assert extract_keywords([], count_words(["a card"])) == []
