import pytest
from mixtures import CLASS_NAMES, SHUFFLED_FILMS, sample_classes, sample_in_domain

from ood_gate import OODGate


@pytest.fixture(scope="session")
def gate():
    """A gate on the in-domain mixture. Tests must not modify it."""
    return OODGate().fit(sample_in_domain(600, 0))


@pytest.fixture(scope="session")
def labelled_gate():
    """`gate`, with class labels."""
    return OODGate().fit(sample_in_domain(600, 0), labels=CLASS_NAMES[sample_classes(600, 0)])


@pytest.fixture(scope="session")
def gate_with_blanks():
    """A gate on the first 60 of `SHUFFLED_FILMS`, with 20% blank rows."""
    return OODGate().fit(SHUFFLED_FILMS[:60] + [""] * 15)
