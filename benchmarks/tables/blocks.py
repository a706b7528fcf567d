"""A block is the generated text between two marker comments: a table, its command and its provenance."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import results
from benchmarks.provenance import Provenance


class ResultReader:
    """Reads the results of one block, and records their provenance and the rows that could not be filled."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.missing_rows: list[str] = []
        self._files: dict[str, dict[str, Any]] = {}
        self._citations: dict[tuple[str, str], list[Provenance]] = defaultdict(list)  # by processor and tool

    def read_entries(self, file_stem: str, keys: Iterable[str]) -> list[dict[str, Any]]:
        """Return the entries of `keys` without citing them, or an empty list unless all of them are stored."""
        if file_stem not in self._files:
            self._files[file_stem] = results.read_json(self.directory / f"{file_stem}.json")
        entries = [self._files[file_stem].get(key, {}) for key in keys]
        return entries if all(entries) else []

    def read_results(self, file_stem: str, keys: Iterable[str], tool: str = "oodsim") -> list[Any]:
        """Return the result of each of `read_entries(file_stem, keys)`, and cite it as measured with `tool`."""
        entries = self.read_entries(file_stem, keys)
        for entry in entries:
            self.cite(entry["provenance"], tool)
        return [entry["result"] for entry in entries]

    def read_result(self, file_stem: str, key: str, tool: str = "oodsim") -> dict[str, Any]:
        """Return and cite the result of `key`, or return an empty dict if it is not stored."""
        return next(iter(self.read_results(file_stem, [key], tool)), {})

    def iter_rows(self, file_stem: str, keys_by_row: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the name and the result of each row that is stored, and add the others to `missing_rows`."""
        for row_name, key in keys_by_row.items():
            if result := self.read_result(file_stem, key):
                yield row_name, result
            else:
                self.missing_rows.append(row_name)

    def cite(self, provenance: Provenance, tool: str, purpose: str = "") -> None:
        """Add `provenance` to the block's provenance line. `purpose` says which of the figures it covers."""
        name = " ".join(filter(None, [tool, provenance["versions"].get(tool), purpose and f"for {purpose}"]))
        self._citations[provenance["processor"], name].append(provenance)

    def format_provenance(self) -> str:
        tools_by_processor = defaultdict(list)
        for (processor, name), records in self._citations.items():
            commits = [f"commit {record['commit']}" for record in records if record["commit"]]
            precisions = [record["precision"] for record in records]
            is_peer = not name.startswith("oodsim")  # a commit of this repository does not identify a peer's code
            details = list(dict.fromkeys(filter(None, precisions if is_peer else [*commits, *precisions])))
            tools_by_processor[processor].append(f"{name} ({', '.join(details)})" if details else name)
        return " ".join(f"On {processor}: {'; '.join(tools)}." for processor, tools in tools_by_processor.items())


@dataclass(frozen=True)
class Block:
    """How to generate one block.

    Attributes:
        format_body: Returns the Markdown, or "" if its results are not stored.
        arguments: The arguments of `python -m benchmarks` that measure those results. None for a block that shows no
            command or provenance.
        environment: Variable assignments that precede the command.
    """

    format_body: Callable[[ResultReader], str]
    arguments: str | None
    environment: str = ""

    def render(self, results_directory: Path) -> str:
        reader = ResultReader(results_directory)
        body = self.format_body(reader)
        if self.arguments is None:
            return body
        command = f"{self.environment} python -m benchmarks {self.arguments}".strip()
        if not body:
            return f"No result is stored for this table. `{command}` measures it."
        notes = [f"Command: `{command}`.", reader.format_provenance()]
        if reader.missing_rows:
            notes.append(f"Not measured: {'; '.join(dict.fromkeys(reader.missing_rows))}.")
        return f"{body}\n\n{' '.join(notes)}"
