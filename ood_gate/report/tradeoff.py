"""The risk-coverage plot of a gate with selective prediction."""

from typing import TYPE_CHECKING

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ood_gate.report.figures import BLUE, GREY, RED, create_figure

if TYPE_CHECKING:
    import pandas as pd


def plot_tradeoff(table: "pd.DataFrame") -> Figure:
    """Draw the table of `OODGate.tradeoff`: the errors avoided, and the error rate that remains.

    Example:
        >>> import pandas as pd
        >>> table = pd.DataFrame(
        ...     {
        ...         "handed_over": [0, 0.5],
        ...         "error": [0.1, 0.01],
        ...         "confidence_error": [0.1, 0.03],
        ...         "errors_avoided": [0, 0.95],
        ...         "confidence_errors_avoided": [0, 0.85],
        ...     }
        ... )
        >>> len(plot_tradeoff(table).axes)
        2
    """
    figure, (avoided, remaining) = create_figure(8, 3.4, column_count=2)
    handed_over = table["handed_over"]
    avoided.plot(handed_over, table["errors_avoided"], color=BLUE, linewidth=2.5, label="with the gate")
    avoided.plot(
        handed_over, table["confidence_errors_avoided"], color=RED, linestyle="--", label="by confidence alone"
    )
    avoided.plot([0, 1], [0, 1], color=GREY, linestyle=":", label="at random")
    avoided.set(ylabel="errors avoided")

    remaining.plot(handed_over, table["error"], color=BLUE, linewidth=2.5)
    remaining.plot(handed_over, table["confidence_error"], color=RED, linestyle="--")
    remaining.axhline(table["error"].iloc[0], color=GREY, linestyle=":")
    remaining.set(ylabel="error among answered inputs")

    for axes in (avoided, remaining):
        axes.set(xlabel="inputs handed over", xlim=(0, 1), ylim=(0, None))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure
