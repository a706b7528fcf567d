"""Recognition of Hugging Face Hub repository ids."""

import os
import re

_STRICT_ID = re.compile(r"[\w-]+/[\w.-]+")
_FILE_NAME = re.compile(r".*\.[A-Za-z][A-Za-z0-9]{1,6}")


def is_hub_id(source: str, *, strict: bool = False) -> bool:
    """Return whether `source` is a valid `owner/name` id and not an existing path. No request is sent.

    Args:
        source: A Hub id or a path.
        strict: Also reject a file extension and a dot in the owner, so that a mistyped path is not looked up.

    >>> is_hub_id("acme/gate-1.5", strict=True), is_hub_id("exports/log.csv", strict=True)
    (True, False)
    """
    if "/" not in source or os.path.exists(source):
        return False
    if strict and (not _STRICT_ID.fullmatch(source) or _FILE_NAME.fullmatch(source)):
        return False
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    try:
        validate_repo_id(source)
    except HFValidationError:
        return False
    return True
