"""`oodsim evaluate`: measure one or more gates on the same rows, or estimate how well each would find a new class."""

import shlex
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from ood_gate import Evaluation, Mistake, OODGate, OperatingPoint
from ood_gate.cli.auxiliary_files import load_auxiliary_table
from ood_gate.cli.images import IMAGE_SUFFIXES, save_figure
from ood_gate.cli.inputs import MAX_ROWS, LoadedTable
from ood_gate.cli.json_output import JsonObject, serialize_summaries
from ood_gate.cli.output import CommandResult, TerminalTable
from ood_gate.cli.ranked_rows import MAX_SHOWN_CHARACTERS
from ood_gate.cli.reference import Reference, load_reference
from ood_gate.io import validate_output_path
from ood_gate.report.evaluation import describe_evaluation, format_auroc, format_rate, plot_evaluations
from ood_gate.report.formatting import format_count, format_exact_percent, format_percent, truncate_text
from ood_gate.utils.samples import join_text

_POINT_HEADER = ("alpha", "recall", "false alarms")
_MAX_SHOWN_CLASSES = 10


@dataclass(frozen=True)
class _EvaluatedGate:
    """The `evaluation` of the gate that `reference` gives with `encoder`, which is None for the default."""

    reference: Reference
    encoder: str | None
    evaluation: Evaluation

    @property
    def name(self) -> str:
        return f"{self.reference.source} with {self.encoder}" if self.encoder else self.reference.source


def run_command(arguments: Namespace) -> CommandResult:
    if arguments.output:
        sources = [*arguments.sources, arguments.in_domain, arguments.foreign]
        validate_output_path(arguments.output, sources, IMAGE_SUFFIXES)
    in_domain = load_auxiliary_table(arguments.in_domain, arguments) if arguments.in_domain else None
    foreign = load_auxiliary_table(arguments.foreign, arguments) if arguments.foreign else None
    inputs = [None if loaded is None else loaded.inputs for loaded in (in_domain, foreign)]
    gates = [
        _EvaluatedGate(reference, encoder, gate.evaluate(*inputs))
        for reference, encoder, gate in _iter_gates(arguments)
    ]

    summaries = [loaded.summary for loaded in (in_domain, foreign) if loaded]
    lines = [line for gate in gates for line in _describe_problems(gate, arguments.in_domain)]
    lines += dict.fromkeys(line for gate in gates for line in gate.reference.format_lines())
    lines += [f"Read {summary}." for summary in summaries]
    if arguments.output:
        save_figure(plot_evaluations({gate.name: gate.evaluation for gate in gates}), arguments.output)
        lines.append(f"Wrote {arguments.output}.")
    data = {
        "gates": [_serialize_gate(gate, in_domain, foreign) for gate in gates],
        "read": serialize_summaries(summaries),
    }
    if len(gates) > 1:
        return CommandResult(data, _describe_ranking(gates), lines, [_build_comparison_table(gates)])
    evaluation = gates[0].evaluation
    tables = [
        _build_alpha_table(evaluation),
        _build_mistake_table(evaluation.misses, foreign, "The worst misses:"),
        _build_mistake_table(evaluation.false_alarms, in_domain, "The worst false alarms:"),
        _build_class_table(evaluation),
    ]
    return CommandResult(data, describe_evaluation(evaluation), lines, tables)


def _iter_gates(arguments: Namespace) -> Iterator[tuple[Reference, str | None, OODGate]]:
    """Yield each saved gate, and a new gate for each training file and each encoder."""
    has_training_file = False
    for source in arguments.sources:
        source_arguments = Namespace(**vars(arguments), train=source, encoder=None)
        reference = load_reference(source_arguments, MAX_ROWS)
        has_training_file |= reference.training is not None
        for source_arguments.encoder in arguments.encoders if arguments.encoders and reference.training else [None]:
            yield reference, source_arguments.encoder, reference.get_or_fit_gate(source_arguments)
    if arguments.encoders and not has_training_file:
        raise ValueError("--encoder fits a new gate, but every argument is a saved gate. Pass the training file.")


def _describe_problems(gate: _EvaluatedGate, in_domain_source: str | None) -> Iterator[str]:
    evaluation, source = gate.evaluation, gate.reference.source
    if evaluation.needs_calibration and in_domain_source:
        command = ["update", source] if gate.reference.saved_gate else ["fit", source, "-o", "gate"]
        command += ["--encoder", gate.encoder] if gate.encoder else []
        yield (
            f"{gate.name} flags {format_percent(evaluation.false_alarm_rate)} of the in-domain rows, clearly more than "
            f"alpha, {format_exact_percent(evaluation.alpha)}: they differ from the rows that calibrated it. To "
            f"calibrate it on them, run: {shlex.join(['oodsim', *command, '--calibration', in_domain_source])}"
        )
    if evaluation.fitted_row_count:
        yield f"Left out {format_count(evaluation.fitted_row_count)} that {gate.name} was fitted on."


def _describe_ranking(gates: list[_EvaluatedGate]) -> str:
    best, second, *_ = sorted(gates, key=lambda gate: -(gate.evaluation.auroc or 0))
    if best.evaluation.auroc_interval is None or second.evaluation.auroc is None:
        return f"The false alarms of {len(gates)} gates. Add --foreign FILE to compare their recall."
    is_clear = second.evaluation.auroc < best.evaluation.auroc_interval[0]
    return f"{best.name} has the highest AUROC{'' if is_clear else f', but {second.name} is within its interval'}."


def _build_comparison_table(gates: list[_EvaluatedGate]) -> TerminalTable:
    rows = [[gate.name, format_auroc(gate.evaluation), *_format_point(gate.evaluation)] for gate in gates]
    is_estimate = bool(gates[0].evaluation.class_aurocs)
    caption = "For a new class, estimated from each gate's own:" if is_estimate else "On the same rows:"
    return TerminalTable(("gate", "AUROC", *_POINT_HEADER), rows, caption)


def _build_alpha_table(evaluation: Evaluation) -> TerminalTable:
    rows = [_format_point(point) for point in evaluation.operating_points]
    return TerminalTable(_POINT_HEADER, rows, "For each alpha, with 95% intervals:")


def _format_point(point: OperatingPoint) -> list[str]:
    return [
        format_exact_percent(point.alpha),
        format_rate(point.recall, point.recall_interval),
        format_rate(point.false_alarm_rate, point.false_alarm_interval),
    ]


def _build_mistake_table(mistakes: list[Mistake], loaded: LoadedTable | None, caption: str) -> TerminalTable:
    rows = [
        [str(row["file_row"]), f"{row['distance']:.2f}", truncate_text(str(row["text"] or ""), MAX_SHOWN_CHARACTERS)]
        for row in _serialize_mistakes(mistakes, loaded)
    ]
    return TerminalTable(("file row", "distance", "text"), rows, caption)


def _build_class_table(evaluation: Evaluation) -> TerminalTable:
    rows = [[str(label), f"{auroc:.3f}"] for label, auroc in evaluation.class_aurocs.items()]
    return TerminalTable(("class", "AUROC"), rows[:_MAX_SHOWN_CLASSES], "The classes that are hardest when held out:")


def _serialize_gate(gate: _EvaluatedGate, in_domain: LoadedTable | None, foreign: LoadedTable | None) -> JsonObject:
    evaluation = gate.evaluation
    return {
        "source": gate.reference.source,
        "encoder": gate.encoder,
        **asdict(evaluation),
        "misses": _serialize_mistakes(evaluation.misses, foreign),
        "false_alarms": _serialize_mistakes(evaluation.false_alarms, in_domain),
    }


def _serialize_mistakes(mistakes: list[Mistake], loaded: LoadedTable | None) -> list[JsonObject]:
    return [
        {
            "file_row": loaded.row_numbers[mistake.index],
            "text": None if mistake.text is None else join_text(mistake.text),
            "distance": mistake.distance,
            "p_value": mistake.p_value,
        }
        for mistake in mistakes
        if loaded
    ]
