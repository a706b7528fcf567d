"""Prompts: the prefixes with which a retrieval model was trained to distinguish queries from documents."""

import re
from collections.abc import Mapping
from typing import Literal

from ood_gate.exceptions import Parameter, ParameterError

Role = Literal["query", "document"]
ROLES: tuple[Role, ...] = ("query", "document")

# The keys under which sentence-transformers looks up each role's prompt.
_PROMPT_NAMES = {"query": ["query"], "document": ["document", "passage", "corpus"]}
# E5 (Wang et al. 2022, arXiv:2212.03533) gives its prefixes only in its model cards. Its instruct models use others.
_E5_NAME = re.compile(r"(multilingual-)?e5-(small|base|large)(-v2|-unsupervised)?", re.IGNORECASE)
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


def resolve_prompts(model_name: str | None, named_prompts: Mapping[str, str], default_prompt: str) -> dict[str, str]:
    """Return each role's prompt from `named_prompts`, or else E5's for an E5 model, or else `default_prompt`."""
    if model_name and not any(named_prompts.values()) and _E5_NAME.fullmatch(re.split(r"[/\\]", model_name)[-1]):
        return dict(_E5_PROMPTS)
    return {
        role: next(filter(None, map(named_prompts.get, names)), default_prompt) for role, names in _PROMPT_NAMES.items()
    }


def validate_prompts(prompts: object) -> dict[str, str]:
    """Return a copy of `prompts`, which must map roles to strings."""
    if not isinstance(prompts, Mapping) or not all(
        role in ROLES and isinstance(prompt, str) for role, prompt in prompts.items()
    ):
        raise ParameterError(t"{Parameter('prompts')} is {prompts!r}. Pass a dict such as {_E5_PROMPTS!r}.")
    return dict(prompts)
