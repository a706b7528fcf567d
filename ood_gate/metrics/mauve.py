from ood_gate.metrics import base


class Mauve(base.TwoSampleMetric):
    summary = "MAUVE between the embeddings of two samples, from 0 to 1. Higher is closer."
