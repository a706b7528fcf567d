"""The model-written sentences that the topic probe is fitted on.

`data/topic.txt` and `data/no_topic.txt` have one sentence on each line. A line with `{placeholders}` is filled in
several times, with values from the sections of `data/slots.txt`.
"""

import random
import re
from pathlib import Path

DATA_DIRECTORY = Path(__file__).parent / "data"
_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_FILL_COUNTS = {"no_topic": 5, "topic": 16}  # topical lines have fewer templates, with more values


def load_bank() -> tuple[list[str], list[bool]]:
    """Return the distinct sentences, and whether each has a topic of its own."""
    sections = [section.splitlines() for section in _read_file("slots").split("\n\n")]
    slots = {heading.removeprefix("# "): values for heading, *values in sections}
    rng = random.Random(0)

    def fill_placeholders(line: str) -> str:
        return _PLACEHOLDER.sub(lambda match: fill_placeholders(rng.choice(slots[match[1]])), line)

    has_topic = {
        fill_placeholders(line): name == "topic"
        for name, fill_count in _FILL_COUNTS.items()
        for line in _read_file(name).splitlines() * fill_count
        if line and not line.startswith("# ")
    }
    return list(has_topic), list(has_topic.values())


def _read_file(name: str) -> str:
    return (DATA_DIRECTORY / f"{name}.txt").read_text(encoding="utf-8")
