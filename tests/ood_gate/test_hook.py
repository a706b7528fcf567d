import shutil

import evaluate
import pytest
from support import ROOT


@pytest.mark.parametrize("name", ["oodsim/Wasserstein", "oodsim/wassertein", "OODSim/jsd", "oodsim/"])
def test_unknown_name_in_namespace_is_rejected_without_hub_lookup(name, monkeypatch):
    monkeypatch.setattr(evaluate.loading, "HubEvaluationModuleFactory", lambda *_, **__: pytest.fail("Hub lookup"))
    with pytest.raises(FileNotFoundError, match="oodsim/wasserstein"):
        evaluate.load(name)


def test_local_path_under_directory_named_oodsim_loads(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "metrics/jsd", tmp_path / "oodsim/metrics/jsd")
    monkeypatch.chdir(tmp_path)
    assert evaluate.load("oodsim/metrics/jsd").name == "jsd"
