"""The Gradio demo, and a page for each metric's own Space."""

from ood_gate.utils.imports import import_optional

import_optional("gradio", "demo")

from ood_gate.demo.pages import app, metric_page  # noqa: E402
from ood_gate.demo.server import launch  # noqa: E402

__all__ = ["app", "launch", "metric_page"]
