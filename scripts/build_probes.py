"""Fit the topic probes of the default encoders on the bank in `ood_gate/segments/data`, and write them there."""

from safetensors.numpy import save_file

from ood_gate.encoders.config import EncoderConfig
from ood_gate.preprocessing.featurizers import TextFeaturizer
from ood_gate.segments.probe import PROBE_PATHS, TopicProbe

for name, path in PROBE_PATHS.items():
    featurizer = TextFeaturizer.fit(EncoderConfig.create(str(name)), [], None)
    save_file(vars(TopicProbe.fit(featurizer)), path)
    print(f"Wrote {path}.")
