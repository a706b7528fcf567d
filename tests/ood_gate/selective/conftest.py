import pytest
from blobs import create_gate, create_selective_gate


@pytest.fixture
def gate():
    """A fitted gate, before `fit_trust`."""
    return create_gate()


@pytest.fixture
def selective_gate():
    """The same gate after `fit_trust`."""
    return create_selective_gate()
