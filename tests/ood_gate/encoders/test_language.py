import pytest
from support import SHARED_DATA_DIRECTORY, read_shared_texts

from benchmarks.data import load_records
from ood_gate.encoders import ENGLISH, MULTILINGUAL, choose_default_encoder

pytestmark = pytest.mark.shared_data


def test_only_english_selects_english_encoder():
    records = load_records(SHARED_DATA_DIRECTORY / "ood/sib200_multilingual", "validation")
    languages = {record["lang"] for record in records}
    selected = {
        language: choose_default_encoder([record["text"] for record in records if record["lang"] == language])
        for language in languages
    }
    assert selected == dict.fromkeys(languages, MULTILINGUAL) | {"eng_Latn": ENGLISH}


@pytest.mark.parametrize("dataset", ["ood/clinc150", "ood/20newsgroups", "ood/ag_news", "study/sst2"])
def test_english_datasets_select_english_encoder(dataset):
    assert choose_default_encoder(read_shared_texts(dataset, "validation")) == ENGLISH
