"""The result of a command, and its rendering for a terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class TerminalTable:
    """A table in a command's output. One without rows is omitted."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""


@dataclass(frozen=True)
class CommandResult:
    """A command's output: `data` with `--json`, otherwise the other fields. `is_shifted` also sets the exit code."""

    data: Mapping[str, object]
    headline: str
    lines: Sequence[str]
    tables: Sequence[TerminalTable] = ()
    is_shifted: bool = False


def render_result(result: CommandResult) -> str:
    """Render `result` for the width and colour support of standard output."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as capture:
        console.print(remove_control_characters(result.headline), style="bold red" if result.is_shifted else "bold")
        for line in result.lines:
            console.print(remove_control_characters(line), soft_wrap=True)
        for table in result.tables:
            if not table.rows:
                continue
            rich_table = Table(*map(remove_control_characters, table.header), box=box.SIMPLE_HEAD, show_edge=False)
            for row in table.rows:
                rich_table.add_row(*map(remove_control_characters, row))
            console.print(f"\n{remove_control_characters(table.caption)}".rstrip(), rich_table, sep="\n")
    return capture.get()


def remove_control_characters(text: str) -> str:
    """Replace each non-printable character with a space, so that data cannot inject terminal escape sequences."""
    return "".join(character if character.isprintable() else " " for character in text)
