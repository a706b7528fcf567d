"""`oodsim matrix`: compute one metric between every pair of datasets."""

from argparse import Namespace
from itertools import combinations
from pathlib import Path, PurePath

from ood_gate.cli.images import IMAGE_SUFFIXES, save_figure
from ood_gate.cli.inputs import InputOptions, LoadedTable
from ood_gate.cli.json_output import serialize_matrix, serialize_summaries
from ood_gate.cli.output import CommandResult, TerminalTable
from ood_gate.io import validate_output_path
from ood_gate.matrix import DEFAULT_ROWS, MAX_DATASETS, Cell, Matrix, matrix
from ood_gate.metrics.distances import load_metric_class


def run_command(arguments: Namespace) -> CommandResult:
    sources, output_path = arguments.sources, arguments.output
    load_metric_class(arguments.metric)  # rejects an unknown name before any file is read
    if not 2 <= len(set(sources)) == len(sources) <= MAX_DATASETS:
        raise ValueError(f"Pass 2 to {MAX_DATASETS} datasets, and each only once.")
    if output_path:
        validate_output_path(output_path, sources, IMAGE_SUFFIXES)
    datasets = _load_datasets(sources, InputOptions.from_arguments(arguments))
    result = matrix(
        {name: dataset.inputs for name, dataset in zip(_choose_names(sources), datasets, strict=True)},
        arguments.metric,
        encoder=arguments.encoder,
        device=arguments.device,
        rows=DEFAULT_ROWS if arguments.rows is None else arguments.rows,
    )
    lines = [
        *(f"Read {dataset.summary}." for dataset in datasets),
        f"Samples of {result.rows:,} rows are compared. The baseline is what two would score if they did not differ.",
    ]
    if output_path:
        _write_heat_map(output_path, result)
        lines.append(f"Wrote {output_path}.")
    data = serialize_matrix(result) | {"read": serialize_summaries(dataset.summary for dataset in datasets)}
    cells = [result[first, second] for first, second in combinations(result.names, 2)]
    cells.sort(key=lambda cell: cell.value, reverse=result.higher_is_closer)
    header = ("dataset", "against", result.metric, "95% interval", "baseline")
    caption = f"Every pair, closest first ({'higher' if result.higher_is_closer else 'lower'} is closer):"
    headline = f"The closest pair is {cells[0].first} and {cells[0].second}."
    return CommandResult(data, headline, lines, [TerminalTable(header, [*map(_format_cell, cells)], caption)])


def _load_datasets(sources: list[str], options: InputOptions) -> list[LoadedTable]:
    """Load `sources`. `options.column` applies to those that have it, and at least one must."""
    datasets = []
    is_column_found = options.column is None
    for source in sources:
        with options.open_table(source) as table:
            is_column_found = is_column_found or bool(table.find_column(options.column))
            is_column_required = not is_column_found and source == sources[-1]
            table_options = options if is_column_required else options.drop_missing_column(table)
            datasets.append(LoadedTable.from_table(table, table_options.get_input_columns(table)))
    return datasets


def _choose_names(sources: list[str]) -> list[str]:
    """Return the first of these that is unique among `sources`: stems, file names, directory names, or `sources`."""
    paths = [PurePath(source) for source in sources]
    for names in (
        [path.name if "::" in path.name else path.name.partition(".")[0] for path in paths],
        [path.name for path in paths],
        [path.parent.name for path in paths],
    ):
        if all(names) and len(set(names)) == len(names):
            return names
    return sources


def _format_cell(cell: Cell) -> list[str]:
    low, high = cell.interval
    return [cell.first, cell.second, f"{cell.value:.4g}", f"{low:.4g} to {high:.4g}", f"{cell.baseline:.4g}"]


def _write_heat_map(output_path: Path, result: Matrix) -> None:
    from ood_gate.report.heatmap import heat_map  # Matplotlib is slow to import

    save_figure(heat_map(result), output_path)
