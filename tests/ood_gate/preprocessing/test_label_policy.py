import pytest

from ood_gate.preprocessing.label_policy import OODLabelPolicy, OODLabels

LABELS = [("card",), ("oos",), ("Foreign",), ("spam",), ("oos", "card")]


def test_row_with_in_domain_label_is_not_ood():
    assert OODLabelPolicy().select_labels(LABELS) == OODLabels(["oos"], row_count=1, are_inferred=True)


def test_conventional_label_that_is_a_class_is_not_ood():
    assert OODLabelPolicy().select_labels(LABELS, classes=["oos"]).labels == []


def test_requested_label_prefers_exact_case():
    assert OODLabelPolicy(["Spam"]).select_labels([("Spam",), ("spam",)]).labels == ["Spam"]


@pytest.mark.parametrize(("uses_conventions", "expected"), [(True, ["Foreign", "oos", "spam"]), (False, ["spam"])])
def test_update_keeps_known_ood_labels(uses_conventions, expected):
    policy = OODLabelPolicy(uses_conventions=uses_conventions)
    assert policy.select_update_labels(LABELS, classes=["card"], known_ood_labels=["spam"]).labels == expected


@pytest.mark.parametrize(
    ("values", "expected_problem", "has_labels"),
    [
        (["a", "b"] * 3, None, True),
        (["a", "b", None] * 2, "missing_labels", False),
        (["a", "oos", None] * 2, "missing_labels", True),
        (["0.5", "1.5"] * 3, "scores", False),
        (["a"] * 6, "class_count", False),
        (list("abcdef"), "class_count", False),
        (["oos"] * 4 + ["a", "b"], "too_few_in_domain_rows", False),
    ],
)
def test_assess_column_names_problem(values, expected_problem, has_labels):
    detected = OODLabelPolicy().assess_column([value and (value,) for value in values], min_in_domain_rows=4)
    assert detected.problem == expected_problem
    assert (detected.labels is not None) == has_labels
