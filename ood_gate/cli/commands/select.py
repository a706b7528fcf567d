"""`oodsim select`: write the rows of a pool that are closest to a target sample."""

from argparse import Namespace

from ood_gate.cli.inputs import InputOptions, LoadedTable
from ood_gate.cli.json_output import serialize_summaries
from ood_gate.cli.log_reader import Log
from ood_gate.cli.output import CommandResult
from ood_gate.io import OUTPUT_SUFFIXES, open_row_writer, validate_output_path
from ood_gate.report.formatting import format_count
from ood_gate.selection import select_rows


def run_command(arguments: Namespace) -> CommandResult:
    validate_output_path(arguments.output, [arguments.source, arguments.target], OUTPUT_SUFFIXES)
    source_options = InputOptions.from_arguments(arguments)
    target_options = InputOptions.from_arguments(arguments, file_role="target")
    with target_options.open_table(arguments.target) as table:
        if arguments.target_column is None:
            target_options = target_options.drop_missing_column(table)
        target = LoadedTable.from_table(table, target_options.get_input_columns(table))
    with source_options.open_table(arguments.source) as table:
        source = LoadedTable.from_table(table, source_options.get_input_columns(table))
        indices = select_rows(
            source.inputs, target.inputs, arguments.count, encoder=arguments.encoder, device=arguments.device
        )
        rows = Log.from_table(table, sample_size=None).read_rows(indices)
        with open_row_writer(arguments.output, table, added_columns=()) as write_row:
            for row in rows:
                write_row(row, {})
    data = {
        "rows": len(source.inputs),
        "selected": [row.number for row in rows],
        "read": serialize_summaries([source.summary, target.summary]),
    }
    lines = [f"Read {source.summary}.", f"Read {target.summary}.", f"Wrote {arguments.output}."]
    return CommandResult(data, f"Selected {len(rows):,} of {format_count(len(source.inputs))}.", lines)
