import evaluate
import pytest


@pytest.fixture
def metric():
    return evaluate.load("oodsim/wasserstein")
