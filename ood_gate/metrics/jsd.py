from ood_gate.metrics import base


class Jsd(base.TwoSampleMetric):
    summary = "Jensen-Shannon distance between the quantised embeddings of two samples, from 0 to 1. Lower is closer."
