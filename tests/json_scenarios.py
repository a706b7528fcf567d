"""Commands that together print every key of `--json`, and their input files. `released/json_keys.json` has the keys."""

import numpy as np
import pandas as pd

COMMANDS = {
    "fit": "fit train.csv --label-column label --validation validation.csv --max-error 8% --strays -o gate",
    "check": "check gate log.csv",
    "compare": "compare gate log.csv",
    "compare_training_file": "compare train.csv log.csv --label-column label",
    "report": "report gate log.csv --time sent --by channel --every week --to-label to_label.csv",
    "update": "update gate log.csv --validation validation.csv --max-error 20% -o updated",
    "matrix": "matrix train.csv validation.csv log.csv",
}
_CLASS_CENTRES = dict(zip(("card", "fee", "loan", "crypto"), 6 * np.eye(8), strict=False))


def write_input_files():
    """Write the files that `COMMANDS` name to the working directory."""
    rng = np.random.default_rng(0)

    def create_table(**row_counts):
        labels = rng.permutation(np.repeat(list(row_counts), list(row_counts.values())))
        vectors = np.array([_CLASS_CENTRES[label] for label in labels]) + rng.normal(size=(len(labels), 8))
        confidences = rng.uniform(0.7, 1, len(labels)) ** 0.3
        is_correct = (rng.random(len(labels)) < confidences) & (labels != "crypto")
        predictions = np.where(is_correct, labels, np.where(labels == "card", "fee", "card"))
        columns = {"embedding": vectors.round(4).tolist(), "label": labels, "prediction": predictions}
        return pd.DataFrame(columns | {"confidence": confidences})

    create_table(card=150, fee=150, loan=150)[["embedding", "label"]].to_csv("train.csv", index=False)
    create_table(card=150, fee=150, loan=150).to_csv("validation.csv", index=False)
    weeks = [
        create_table(card=40, fee=40, loan=40).assign(sent="2026-03-03", channel="web"),
        create_table(card=120, fee=20, loan=20, crypto=50).assign(sent="2026-03-10", channel="app"),
    ]
    pd.concat(weeks).to_csv("log.csv", index=False)
