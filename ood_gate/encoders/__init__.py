"""Text encoders, which map texts of any length to unit vectors.

`load` selects a backend: `static` for token tables, `openvino/` for BERT with mean pooling, and `generic` for the rest.
"""

from ood_gate.encoders.base import TextEncoder
from ood_gate.encoders.hub import HubOptions
from ood_gate.encoders.loading import ENGLISH, FAST, MULTILINGUAL, STATIC_BERT, Encoder, choose_default_encoder, load
from ood_gate.encoders.prompts import Role
from ood_gate.encoders.windows import Windows

__all__ = [
    "ENGLISH",
    "FAST",
    "MULTILINGUAL",
    "STATIC_BERT",
    "Encoder",
    "HubOptions",
    "Role",
    "TextEncoder",
    "Windows",
    "choose_default_encoder",
    "load",
]
