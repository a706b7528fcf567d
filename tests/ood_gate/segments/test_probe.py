import numpy as np
import pytest

from benchmarks.detection import wrappers
from ood_gate import encoders
from ood_gate.encoders.config import EncoderConfig
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.segments.bank import load_bank
from ood_gate.segments.probe import TopicProbe


@pytest.mark.model
def test_bundled_probe_is_fitted_on_the_current_bank():
    featurizer = TextFeaturizer.fit(EncoderConfig.create(encoders.ENGLISH), [], None)
    batch = featurizer.transform(load_bank()[0][::10])
    bundled, fitted = (build(featurizer).compute_logits(batch) for build in (TopicProbe.load_or_fit, TopicProbe.fit))
    assert np.abs(bundled - fitted).mean() < 0.1, "run python scripts/build_probes.py"


def test_bank_has_no_benchmark_text():
    benchmark_texts = wrappers.GREETINGS + wrappers.SIGNATURES + wrappers.FOOTERS + wrappers.UNRELATED_REQUESTS
    assert not set(benchmark_texts) & set(load_bank()[0])
