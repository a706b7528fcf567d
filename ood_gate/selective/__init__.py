"""Selective prediction: the probability that a prediction is correct, abstention, and accuracy without labels.

`predictor.SelectivePredictor` is the entry point. It needs `scipy.optimize`, which is slow to import, so this file
imports nothing. Only `features` and `batch` are imported with the gate.
"""
