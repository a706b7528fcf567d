"""Loading a gate from a directory or a Hugging Face Hub repository, and uploading one."""

import os
import tempfile
from http import HTTPStatus
from pathlib import Path
from typing import Any

from ood_gate.encoders import hub_errors
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.persistence.directory import ARRAYS_PATTERN, read_document, save_document
from ood_gate.persistence.document import Document
from ood_gate.utils.hub import is_hub_id


def load_document(source: str | os.PathLike[str], **hub_options: Any) -> Document:
    """Load the gate at `source`, a directory or a Hub id. `hub_options` are passed to `hf_hub_download`."""
    if isinstance(source, str) and is_hub_id(source):
        return read_document(lambda file_name: _download_file(source, file_name, hub_options), source)
    return read_document(lambda file_name: _read_file(source, file_name), source)


def push_document(document: Document, repo_id: str, private: bool, token: str | None) -> str:
    """Upload `document` to `repo_id` in one commit, and return the repository's URL."""
    from huggingface_hub import HfApi

    api = HfApi(token=token)
    repo_url = api.create_repo(repo_id, private=private, exist_ok=True)
    if private and not api.repo_info(repo_url.repo_id).private:
        raise ParameterError(
            t"{repo_url.repo_id} exists and is public. Choose another {Parameter('repo_id')}, or pass "
            t"{Parameter('private', False)}."
        )
    with tempfile.TemporaryDirectory() as directory:
        save_document(Path(directory), document)
        api.upload_folder(repo_id=repo_url.repo_id, folder_path=directory, delete_patterns=ARRAYS_PATTERN)
    return str(repo_url)


def _read_file(directory: str | os.PathLike[str], file_name: str) -> bytes:
    try:
        return Path(directory, file_name).read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError) as error:
        raise FileNotFoundError(
            f"Found no {file_name} at {directory}. Pass a directory with all files that `save_pretrained` wrote, or a "
            "gate's Hub id."
        ) from error


def _download_file(repo_id: str, file_name: str, hub_options: dict[str, Any]) -> bytes:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repo_id, file_name, **hub_options)).read_bytes()
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        cause = hub_errors.describe_cause(error)
        if hub_errors.is_not_found(error):
            raise FileNotFoundError(
                f"Found no {file_name} at {repo_id}, locally or on the Hub. Pass a directory that `save_pretrained` "
                f"wrote, or a gate's Hub id (with a `token` if it is private). Cause: {cause}"
            ) from error
        if hub_errors.get_status_code(error) in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise PermissionError(
                f"The Hub denied access to {repo_id}. Pass a `token` with read permission. Cause: {cause}"
            ) from error
        raise ConnectionError(
            f"Could not download {file_name} from {repo_id}. Check the connection to the Hub, or retry later. "
            f"Cause: {cause}"
        ) from error
