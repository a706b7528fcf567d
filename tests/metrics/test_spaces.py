"""The directories under metrics/, each of which is a Space with a card and a script that `evaluate` can load."""

import doctest
import runpy
import sys

import evaluate
import pytest
from support import ROOT, make_normal_vectors

from ood_gate.metrics.distances import METRICS

pytestmark = pytest.mark.parametrize("name", METRICS)


def test_card_examples_pass(name):
    results = doctest.testfile(str(ROOT / "metrics" / name / "README.md"), module_relative=False)
    assert results.attempted > 0
    assert results.failed == 0


def test_script_matches_installed_metric(name):
    x, y = make_normal_vectors(30), make_normal_vectors(20, seed=1)
    result = evaluate.load(str(ROOT / "metrics" / name)).compute(references=x, predictions=y)
    assert result == evaluate.load(f"oodsim/{name}").compute(references=x.tolist(), predictions=y.tolist())
    assert list(result) == [name, f"{name}_baseline", f"{name}_p_value"]


def test_script_names_missing_distribution(name, monkeypatch):
    for module_name in [module_name for module_name in sys.modules if module_name.partition(".")[0] == "ood_gate"]:
        monkeypatch.delitem(sys.modules, module_name)
    monkeypatch.setitem(sys.modules, "ood_gate", None)
    script_path = str(ROOT / "metrics" / name / f"{name}.py")
    # `evaluate` advises `pip install NAME` for each import that it finds.
    assert evaluate.loading.get_imports(script_path) == []
    with pytest.raises(ImportError, match=r"in a clone of oodsim, run `pip install \.`"):
        runpy.run_path(script_path)
