"""Select and format the rows with the largest distances."""

from collections.abc import Sequence
from dataclasses import dataclass

from ood_gate import Classification, Verdict
from ood_gate.analysis.ranking import rank_by_distance
from ood_gate.cli.output import TerminalTable
from ood_gate.report.formatting import truncate_text
from ood_gate.utils.samples import Samples, join_text

_MAX_SHOWN_ROWS = 10
MAX_SHOWN_CHARACTERS = 160


@dataclass(frozen=True)
class CheckedRow:
    """A row's number in its file, its text (None for a vector), and its verdict."""

    number: int
    text: str | None
    verdict: Verdict | Classification

    @property
    def is_blank(self) -> bool:
        return self.text is not None and not self.text.strip()


def get_row_text(inputs: Samples, index: int) -> str | None:
    """Return the input at `index` as one string, or None if `inputs` are vectors."""
    return join_text(inputs[index]) if isinstance(inputs, list) else None


def select_farthest_rows(rows: Sequence[CheckedRow]) -> list[CheckedRow]:
    """Return the first `_MAX_SHOWN_ROWS` of `rows` by decreasing distance, with each text once and a blank one last."""
    indices = rank_by_distance(
        [row.verdict.distance for row in rows],
        [None if row.text is None else row.text.strip() for row in rows],
        [row.is_blank for row in rows],
        drop_repeats=True,
    )
    return [rows[index] for index in indices[:_MAX_SHOWN_ROWS]]


def build_row_table(rows: Sequence[CheckedRow], caption: str) -> TerminalTable:
    cells = [
        [
            str(row.number),
            f"{row.verdict.distance:.2f}",
            "yes" if row.verdict.is_ood else "no",
            "(blank)" if row.is_blank else truncate_text(row.text or "", MAX_SHOWN_CHARACTERS),
        ]
        for row in rows
    ]
    return TerminalTable(("file row", "distance", "flagged", "text"), cells, caption)
