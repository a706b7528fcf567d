"""The heat map of a matrix of dataset distances."""

import os
import textwrap

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from ood_gate.matrix import Matrix

_TITLES = {
    "wasserstein": "Wasserstein distance",
    "jsd": "Jensen-Shannon distance",
    "cosine": "Mean cosine similarity",
    "mauve": "MAUVE",
}
_CELL_INCHES = 0.85
_MAX_NAME_LENGTH = 28


def heat_map(table: Matrix) -> Figure:
    """Draw each cell's value, margin and baseline, on a colour that is darker for farther. Save it with `savefig`.

    >>> from ood_gate.matrix import matrix
    >>> line = np.linspace(0, 1, 30)[:, None]
    >>> figure = heat_map(matrix({"here": line, "there": line + 1}))
    >>> [label.get_text() for label in figure.axes[0].get_yticklabels()]
    ['here', 'there']
    """
    dataset_count = len(table.names)
    labels = [_truncate_middle(name) for name in table.names]
    max_label_length = max(map(len, labels))
    side = max(3.4, _CELL_INCHES * dataset_count)
    size = (side + 1.6 + 0.08 * max_label_length, side + 1.4 + 0.045 * max_label_length)
    figure = Figure(size, dpi=130, layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(table.values, cmap="Blues_r" if table.higher_is_closer else "Blues", aspect="auto")
    _annotate_cells(axes, image, table)

    # A dollar sign in a dataset's name must not start a formula.
    axes.set_xticks(range(dataset_count), labels, rotation=30, ha="right", rotation_mode="anchor", parse_math=False)
    axes.set_yticks(range(dataset_count), labels, parse_math=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    direction = "higher" if table.higher_is_closer else "lower"
    axes.set_title(f"{_TITLES[table.metric]}: {direction} is closer", loc="left")

    colorbar = figure.colorbar(image, ax=axes, fraction=0.04, aspect=30)
    end_labels = ["farther", "closer"] if table.higher_is_closer else ["closer", "farther"]
    colorbar.set_ticks(image.get_clim(), labels=end_labels)
    colorbar.ax.tick_params(length=0)
    colorbar.ax.spines[:].set_visible(False)
    caption = textwrap.fill(_build_caption(table), int(15 * figure.get_figwidth()))
    figure.supxlabel(caption, x=0.02, ha="left", fontsize=8, color="#444444", parse_math=False)
    return figure


def _annotate_cells(axes: Axes, image: AxesImage, table: Matrix) -> None:
    for index, cell in enumerate(table.cells):
        row, column = divmod(index, len(table.names))
        brightness = np.dot(image.to_rgba(np.array(cell.value))[:3], (0.3, 0.6, 0.1))
        colour = "white" if brightness < 0.55 else "black"
        margin = max(abs(bound - cell.value) for bound in cell.interval)
        details = f"±{_format_value(margin, table)}\n({_format_value(cell.baseline, table)})"
        value = _format_value(cell.value, table)
        axes.text(column, row, value, ha="center", va="bottom", color=colour, weight="bold")
        axes.text(column, row + 0.04, details, ha="center", va="top", color=colour, fontsize=7.5)


def _format_value(value: float, table: Matrix) -> str:
    """Format `value` with three decimals, or three significant digits if `table` has an extreme scale."""
    return f"{value:.3f}" if 0.05 <= np.abs(table.values).max() < 100 else f"{value:.3g}"


def _truncate_middle(name: str) -> str:
    """Truncate `name` in the middle, since dataset names tend to differ at their ends."""
    half = _MAX_NAME_LENGTH // 2
    return name if len(name) <= _MAX_NAME_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _build_caption(table: Matrix) -> str:
    is_named = isinstance(table.encoder, str | os.PathLike)
    encoder_note = f", under {os.path.basename(str(table.encoder))}" if is_named else ""
    return (
        f"Samples of {table.rows:,} rows{encoder_note}. Below each value are its 95% margin and, in brackets, what it "
        "would be if the two datasets did not differ. The diagonal compares two samples of one dataset."
    )
