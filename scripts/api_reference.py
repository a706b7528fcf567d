"""Write docs/api.md from the docstrings of the public names. A test checks that the page is current."""

import inspect
from annotationlib import Format
from collections.abc import Callable, Iterator
from pathlib import Path

import ood_gate
from ood_gate import matrix

PAGE = Path(__file__).parents[1] / "docs/api.md"
_MAX_SIGNATURE_WIDTH = 100
_OPENING = """# API reference

`python scripts/api_reference.py` writes this page from the docstrings, whose examples run as tests. Import these names
from `ood_gate`, and `matrix` from `ood_gate.matrix`. The [metrics](guides/metrics.md) have a page of their own.
"""


def render_page() -> str:
    names = sorted(ood_gate.__all__, key=lambda name: name != "OODGate")
    public = [*(getattr(ood_gate, name) for name in names), matrix.matrix, matrix.Matrix]
    return "\n".join([_OPENING, *(section for each in public for section in _render_sections(each))])


def _render_sections(public: type | Callable[..., object]) -> Iterator[str]:
    yield _render_section(f"## {public.__name__}", public.__name__, public)
    for name, member in vars(public).items() if isinstance(public, type) else ():
        member = getattr(public, name, member)
        if (name == "__call__" or not name.startswith("_")) and _is_documented(member):
            yield _render_section(f"### {public.__name__}.{name}", name, member)


def _is_documented(member: object) -> bool:
    return (inspect.isroutine(member) or isinstance(member, property)) and bool(member.__doc__)


def _render_section(heading: str, name: str, member: object) -> str:
    """Return the docstring's summary as prose, then the signature and the rest of the docstring as a text block."""
    summary, _, details = (inspect.getdoc(member) or "").partition("\n\n")
    block = "\n\n".join(filter(None, [_format_signature(name, member), details]))
    return f"{heading}\n\n{summary}\n" + (f"\n```text\n{block}\n```\n" if block else "")


def _format_signature(name: str, member: object) -> str:
    if not callable(member) or hasattr(member, "__dataclass_fields__"):
        return ""
    signature = inspect.signature(member, annotation_format=Format.STRING)
    signature = signature.replace(parameters=[each for each in signature.parameters.values() if each.name != "self"])
    return name + signature.format(max_width=_MAX_SIGNATURE_WIDTH, quote_annotation_strings=False)


if __name__ == "__main__":
    PAGE.write_text(render_page(), "utf-8")
