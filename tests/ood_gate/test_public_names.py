"""The import paths and members that the documentation shows, and what importing them costs."""

import pkgutil
import subprocess
import sys
from dataclasses import fields

import pytest

import ood_gate

PUBLIC_TYPES = """AnswerVerdict Change ClassChange Classification Estimate Evaluation Explanation Flood
Mistake Monitor Neighbour OODError OODGate OperatingPoint Period Shift Status Timeline Topic Verdict select_rows"""
GATE_MEMBERS = """acall alpha calibration_distances check check_frame check_training classes classify compare embed
estimate evaluate explain fit fit_trust foreign_labels from_pretrained get_params has_texts has_trust max_error monitor
on_ood push_to_hub save_pretrained task timeline tradeoff update validation_accuracy validation_coverage"""
PUBLIC_PATHS = [
    *(f"ood_gate:{name}" for name in PUBLIC_TYPES.split()),
    *(f"ood_gate:Monitor.{name}" for name in ("update", "update_distances", "reset", "state_dict", "load_state_dict")),
    "ood_gate.cli:main",
    "ood_gate.demo:app",
    "ood_gate.demo:launch",
    "ood_gate.demo:metric_page",
    "ood_gate.encoders:ENGLISH",
    "ood_gate.encoders:MULTILINGUAL",
    "ood_gate.encoders:TextEncoder.embed",
    "ood_gate.encoders:load",
    "ood_gate.examples:banking_questions",
    "ood_gate.examples:film_reviews",
    "ood_gate.examples:new_messages",
    "ood_gate.examples:path",
    "ood_gate.examples:review_log",
    "ood_gate.examples:validation_reviews",
    "ood_gate.matrix:Matrix.closest",
    "ood_gate.matrix:matrix",
    "ood_gate.metrics.cosine:Cosine",
    "ood_gate.metrics.distances:METRICS",
    "ood_gate.metrics.jsd:Jsd",
    "ood_gate.metrics.mauve:Mauve",
    "ood_gate.metrics.wasserstein:Wasserstein",
    "ood_gate.report.heatmap:heat_map",
    "ood_gate.report.tradeoff:plot_tradeoff",
]


@pytest.mark.parametrize("path", PUBLIC_PATHS)
def test_public_path_resolves(path):
    assert pkgutil.resolve_name(path) is not None


def test_all_lists_the_public_types():
    assert PUBLIC_TYPES.split() == ood_gate.__all__


def test_internal_name_is_not_exported():
    assert not hasattr(ood_gate, "GateState")


def test_gate_has_exactly_the_documented_members():
    assert sorted(name for name in vars(ood_gate.OODGate) if not name.startswith("_")) == GATE_MEMBERS.split()


@pytest.mark.parametrize(
    ("type_name", "field_names"),
    [
        ("AnswerVerdict", "is_ood distance p_value p_correct abstain"),
        ("Neighbour", "position distance text"),
        ("Explanation", "verdict neighbours far_part far_span driver parts"),
        ("Estimate", "accuracy interval if_foreign_wrong if_foreign_answerable to_label verdicts guarantee_applies"),
        ("Shift", "is_shifted p_value cause ood_share topics classes floods"),
        ("Period", "is_shifted ood_share moved_share"),
        ("Timeline", "periods untimed rows sample"),
        ("Status", "alarm seen evidence"),
    ],
)
def test_result_type_has_the_documented_fields(type_name, field_names):
    assert set(field_names.split()) <= {field.name for field in fields(getattr(ood_gate, type_name))}


@pytest.mark.subprocess
def test_loading_and_calling_a_gate_imports_no_heavy_library(tmp_path):
    ood_gate.OODGate().fit([[float(index), 0.0] for index in range(50)]).save_pretrained(tmp_path)
    script = f"""
import sys
from ood_gate import OODError, OODGate
gate = OODGate.from_pretrained({str(tmp_path)!r}, list)
gate([[1.0, 2.0]])
gate.save_pretrained({str(tmp_path)!r})
print(sorted({{"ood_gate.selective.predictor", "pandas", "scipy.optimize", "scipy.stats", "torch"}} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE, text=True, timeout=120)
    assert result.stdout.strip() == "[]"
