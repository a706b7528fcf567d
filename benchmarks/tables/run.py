"""Regenerate the tables in the docs and the README's headline figures from the result files.

The command replaces the text between `<!-- generated: NAME -->` and `<!-- end -->`, and changes nothing else.
"""

import argparse
import re
from pathlib import Path

from benchmarks.provenance import REPOSITORY_ROOT
from benchmarks.results import RESULTS_DIRECTORY
from benchmarks.tables import detection, drift, logs, published, selection, serving, speed, study, summary, trust

_MODULES = (summary, detection, published, drift, trust, selection, speed, serving, logs, study)
BLOCKS = {name: block for module in _MODULES for name, block in module.BLOCKS.items()}
PAGES = [
    REPOSITORY_ROOT / "README.md",
    REPOSITORY_ROOT / "docs/guides/encoders.md",
    *sorted(REPOSITORY_ROOT.glob("docs/benchmarks/*.md")),
]
_START_MARKER = "<!-- generated:"
_BLOCK_PATTERN = re.compile(rf"{_START_MARKER} (?P<name>[\w-]+) -->\n(?:(?!{_START_MARKER}).)*?<!-- end -->", re.DOTALL)


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    parser.parse_args(argv)
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        if (rendered := render_page(text, RESULTS_DIRECTORY)) != text:
            page.write_text(rendered, encoding="utf-8")
            print(f"Updated {page.relative_to(REPOSITORY_ROOT)}")
    return 0


def list_block_names(text: str) -> list[str]:
    return [match["name"] for match in _BLOCK_PATTERN.finditer(text)]


def render_page(text: str, results_directory: Path) -> str:
    """Return `text` with each block generated from the result files in `results_directory`."""
    names = list_block_names(text)
    if len(names) != text.count(_START_MARKER):
        raise ValueError(f"A `{_START_MARKER} NAME -->` line is malformed, or has no `<!-- end -->` before the next.")
    if unknown := [name for name in names if name not in BLOCKS]:
        raise ValueError(f"There is no block named {unknown[0]!r}. Use one of: {', '.join(BLOCKS)}.")

    def render_block(match: re.Match[str]) -> str:
        body = BLOCKS[match["name"]].render(results_directory)
        return f"{_START_MARKER} {match['name']} -->\n\n{body}\n\n<!-- end -->"

    return _BLOCK_PATTERN.sub(render_block, text)
