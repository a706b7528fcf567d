"""The root cause of a failed Hub request. `huggingface_hub` wraps most of them in a generic connection error."""

from http import HTTPStatus
from typing import Any


def get_status_code(error: BaseException) -> int | None:
    """Return the HTTP status code that caused `error`, or None if the server did not respond."""
    http_error = _find_http_error(error)
    return None if http_error is None else http_error.response.status_code


def describe_cause(error: BaseException) -> str:
    """Return one line with the HTTP status and the server's message, or else with the transport error."""
    http_error = _find_http_error(error)
    if http_error is None:
        cause = error.__cause__ or error
        return f"{type(cause).__name__}: {str(cause).strip().partition('\n')[0]}"
    response = http_error.response
    phrase = next((status.phrase for status in HTTPStatus if status == response.status_code), "")
    message = response.headers.get("X-Error-Message")
    return f"HTTP {response.status_code} {phrase}".strip() + (f" ({message})" if message else "")


def is_not_found(error: BaseException) -> bool:
    """Return whether the file, revision or repository is absent from the Hub or, in offline mode, from the cache.

    The Hub responds alike to a request for a repository that does not exist and for one that the token cannot see.
    """
    from huggingface_hub import errors

    if isinstance(error, errors.RepositoryNotFoundError):
        return not isinstance(error, errors.GatedRepoError)
    if isinstance(error, errors.LocalEntryNotFoundError) and isinstance(
        error.__cause__, errors.OfflineModeIsEnabled | None
    ):
        return True
    return get_status_code(error) == HTTPStatus.NOT_FOUND


def _find_http_error(error: BaseException | None) -> Any:
    while error is not None and getattr(error, "response", None) is None:
        error = error.__cause__
    return error
