from ood_gate.metrics import base


class Wasserstein(base.TwoSampleMetric):
    summary = "Exact 1-Wasserstein distance between the embeddings of two samples. Lower is closer."
