"""Run CBPE on the JSON request on stdin. NannyML pins old libraries, so this script runs in its own environment.

python -m venv nannyml && nannyml/bin/pip install nannyml statsmodels
python -m benchmarks trust --nannyml nannyml/bin/python
"""

import json
import os
import sys
import warnings
from typing import Any

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml
import numpy as np
import pandas as pd


def build_multiclass_frame(dataset: dict[str, Any]) -> pd.DataFrame:
    probabilities = np.array(dataset["probabilities"])
    frame = pd.DataFrame(probabilities).add_prefix("p")
    return frame.assign(y_pred=probabilities.argmax(axis=1).astype(str), y_true=np.array(dataset["labels"]).astype(str))


def build_top_label_frame(dataset: dict[str, Any]) -> pd.DataFrame:
    """Return the binary problem of whether each prediction is correct, which needs only the confidences."""
    is_correct = np.array(dataset["is_correct"], dtype=int)
    return pd.DataFrame({"p": dataset["confidences"], "y_pred": 1, "y_true": is_correct})


def estimate_accuracies(request: dict[str, Any], is_multiclass: bool) -> list[dict[str, float]]:
    """Return the estimated accuracy on each kind of traffic, for each trial in `request`."""
    build_frame = build_multiclass_frame if is_multiclass else build_top_label_frame
    reference = build_frame(request["validation"])
    probability_columns = {name[1:]: name for name in reference.columns if name.startswith("p")}
    estimator = nannyml.CBPE(
        metrics=["accuracy"],
        y_pred_proba=probability_columns if is_multiclass else "p",
        y_pred="y_pred",
        y_true="y_true",
        problem_type="classification_multiclass" if is_multiclass else "classification_binary",
        chunk_number=1,
    ).fit(reference)

    def estimate_accuracy(dataset: dict[str, Any]) -> float:
        result = estimator.estimate(build_frame(dataset).drop(columns="y_true")).filter(period="analysis").to_df()
        return float(result["accuracy", "value"].iloc[-1])

    return [{kind: estimate_accuracy(dataset) for kind, dataset in trial.items()} for trial in request["trials"]]


def main() -> None:
    warnings.simplefilter("ignore")
    request = json.load(sys.stdin)
    by_method = {"CBPE, top label": estimate_accuracies(request, is_multiclass=False)}
    if request["validation"]["probabilities"] is not None:
        by_method["CBPE"] = estimate_accuracies(request, is_multiclass=True)
    by_trial = [dict(zip(by_method, accuracies, strict=True)) for accuracies in zip(*by_method.values(), strict=True)]
    json.dump(by_trial, sys.stdout)


if __name__ == "__main__":
    main()
