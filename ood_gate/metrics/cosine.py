from ood_gate.metrics import base


class Cosine(base.TwoSampleMetric):
    summary = "Mean cosine similarity between the embeddings of two samples, over all pairs. Higher is closer."
