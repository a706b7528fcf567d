"""How far is this text from the training data? Similarity metrics for `evaluate`, and a calibrated gate."""

# Every interpreter runs this file at start-up (see `hook`), so it imports next to nothing, not even `typing`.
from ood_gate import hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ood_gate.drift.results import Change, ClassChange, Flood, Period, Shift, Status, Timeline, Topic
    from ood_gate.drift.stream.monitor import Monitor
    from ood_gate.evaluation.results import Evaluation, Mistake, OperatingPoint
    from ood_gate.gate import OODGate
    from ood_gate.results import AnswerVerdict, Classification, Explanation, Neighbour, OODError, Verdict
    from ood_gate.selection import select_rows
    from ood_gate.selective.accuracy import Estimate

__version__ = "0.3.0"
__all__ = [
    "AnswerVerdict",
    "Change",
    "ClassChange",
    "Classification",
    "Estimate",
    "Evaluation",
    "Explanation",
    "Flood",
    "Mistake",
    "Monitor",
    "Neighbour",
    "OODError",
    "OODGate",
    "OperatingPoint",
    "Period",
    "Shift",
    "Status",
    "Timeline",
    "Topic",
    "Verdict",
    "select_rows",
]
# The modules that define those names, searched in this order: the cheapest import first.
_PUBLIC_MODULES = (
    "results",
    "gate",
    "evaluation.results",
    "drift.results",
    "drift.stream.monitor",
    "selective.accuracy",
    "selection",
)

hook.register_metrics()


def __getattr__(name: str) -> object:
    """Import a public name on first use."""
    from importlib import import_module

    if name in __all__:
        for module_name in _PUBLIC_MODULES:
            if value := getattr(import_module(f"ood_gate.{module_name}"), name, None):
                return value
    raise AttributeError(f"module 'ood_gate' has no attribute {name!r}")
