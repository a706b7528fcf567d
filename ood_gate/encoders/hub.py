"""Access to a model's files, in a local directory or at one commit of a Hub repository.

`huggingface_hub` provides the timeouts, the retries and the fallback to the cache. A cached commit needs no request.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub

from ood_gate.encoders.hub_errors import describe_cause, get_status_code, is_not_found

# Every model has at least one of these files. The cache path of either identifies the commit of a revision.
_ROOT_CONFIG_FILES = ("config.json", "modules.json")
_DOWNLOADED_SUFFIXES = {".json", ".txt", ".model", ".jinja", ".codes", ".spm", ".safetensors"}
_EXPORT_DIRECTORIES = {"onnx", "openvino", "coreml"}


@dataclass(frozen=True)
class HubOptions:
    """The options of the same names in `huggingface_hub`."""

    token: str | bool | None = field(default=None, repr=False)
    local_files_only: bool = False
    cache_dir: str | os.PathLike[str] | None = None


class ModelFiles:
    """The files of the model in the local directory `name`."""

    commit: str | None = None
    cache_dir: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelFiles) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @property
    def _identity(self) -> tuple[str | None, ...]:
        return self.name, self.commit, self.cache_dir

    def find_file(self, filename: str) -> Path | None:
        """Return the local path, or None if the model has no such file. Raise OSError if it cannot be downloaded."""
        path = Path(self.name, filename)
        return path if path.is_file() else None

    def find_optional_file(self, filename: str) -> Path | None:
        """Like `find_file`, but return None if the file's existence is unknown. Use it for files that models omit."""
        return self.find_file(filename)

    def require_file(self, filename: str) -> Path:
        path = self.find_file(filename)
        if path is None:
            raise FileNotFoundError(f"it has no {filename}")
        return path

    def read_json(self, filename: str) -> Any:
        return json.loads(self.require_file(filename).read_bytes())

    def download_files(self) -> None:
        """Download the files that sentence-transformers reads, until one fails. A local model needs none."""


class HubModelFiles(ModelFiles):
    """The files of the Hub model `name`, all from the commit that `revision` resolves to.

    With `refresh`, a branch or tag is resolved on the Hub even if the cache has a commit for it.
    """

    commit: str

    def __init__(self, name: str, revision: str | None, options: HubOptions, refresh: bool = False) -> None:
        from huggingface_hub import constants

        super().__init__(name)
        self._options = options
        # Never None: sentence-transformers would then use SENTENCE_TRANSFORMERS_HOME instead.
        self.cache_dir = os.path.expanduser(options.cache_dir or constants.HF_HUB_CACHE)
        self._snapshot_directory = self._find_root_config(revision, refresh).parent
        self.commit = self._snapshot_directory.name

    def find_file(self, filename: str) -> Path | None:
        cache_entry = self._get_cache_entry(filename, self.commit)
        if isinstance(cache_entry, str):
            return Path(cache_entry)
        if cache_entry is not None:
            return None
        if self._filenames and filename not in self._filenames:
            return None
        try:
            return self._download_file(filename, self.commit)
        except OSError as error:
            if not self._filenames and get_status_code(error) == HTTPStatus.NOT_FOUND:
                return None
            cause = describe_cause(error)
            raise OSError(f"{filename} is not in the cache, and could not be downloaded: {cause}") from error

    def find_optional_file(self, filename: str) -> Path | None:
        if self._get_cache_entry(filename, self.commit) is None and self._filenames is None:
            return None
        return self.find_file(filename)

    def download_files(self) -> None:
        # Offline, a cache that another library filled may lack only unused files. The caller checks the required ones.
        with suppress(OSError):
            for filename in _select_downloads(self._filenames or []):
                self.find_file(filename)

    def _find_root_config(self, revision: str | None, refresh: bool) -> Path:
        """Return the cache path of one of `_ROOT_CONFIG_FILES` at `revision`."""
        cached_paths = {
            filename: entry
            for filename in _ROOT_CONFIG_FILES
            if isinstance(entry := self._get_cache_entry(filename, revision), str)
        }
        # Try a cached file first: if the Hub is unreachable, `hf_hub_download` returns it without retrying.
        first, second = sorted(_ROOT_CONFIG_FILES, key=lambda filename: filename not in cached_paths)
        if cached_paths and not refresh:
            return Path(cached_paths[first])
        try:
            return self._download_file(first, revision)
        except OSError as error:
            if get_status_code(error) != HTTPStatus.NOT_FOUND:
                raise
            return self._download_file(second, revision)

    def _get_cache_entry(self, filename: str, revision: str | None) -> object:
        """Return the path as a string, a sentinel if the file is recorded as missing, or None if it is not cached."""
        return huggingface_hub.try_to_load_from_cache(self.name, filename, cache_dir=self.cache_dir, revision=revision)

    def _download_file(self, filename: str, revision: str | None) -> Path:
        return Path(huggingface_hub.hf_hub_download(self.name, filename, revision=revision, **vars(self._options)))

    @cached_property
    def _filenames(self) -> list[str] | None:
        """The commit's files: empty if the server refuses to list them, and None if it is unreachable.

        The list is immutable, so it is cached on disk. `huggingface_hub` records a missing file only if the 404
        response names the commit, which a mirror's may not.
        """
        listing_path = self._snapshot_directory.parent.parent / "oodsim" / f"{self.commit}.json"
        with suppress(OSError, ValueError):
            return json.loads(listing_path.read_bytes())
        if self._options.local_files_only:
            return None
        from huggingface_hub import constants, utils

        try:
            # `model_info` does not retry a 429, and `list_repo_files` has no timeout.
            response = utils.http_backoff(
                "GET",
                f"{constants.ENDPOINT}/api/models/{self.name}/revision/{self.commit}",
                headers=utils.build_hf_headers(token=self._options.token),
                timeout=constants.HF_HUB_ETAG_TIMEOUT,
                retry_on_exceptions=(),
            )
            utils.hf_raise_for_status(response)
            filenames = [sibling["rfilename"] for sibling in response.json().get("siblings") or []]
        except Exception as error:  # Each major version of `huggingface_hub` raises another HTTP client's errors.
            return None if get_status_code(error) is None else []
        with suppress(OSError):  # The cache may be read-only.
            listing_path.parent.mkdir(exist_ok=True)
            listing_path.write_text(json.dumps(filenames))
        return filenames


def locate_model(
    name: str, revision: str | None = None, options: HubOptions | None = None, refresh: bool = False
) -> ModelFiles:
    """Return the files of the directory `name` if it exists, and otherwise those of the Hub model `name`."""
    if os.path.isdir(name):
        return ModelFiles(name)
    if os.path.isabs(name) or name.startswith("."):
        raise FileNotFoundError("there is no such directory")
    options = options or HubOptions()
    try:
        if "/" not in name and not _is_cached(name, revision, options):
            try:  # As in sentence-transformers, a name without an owner is first looked up among its own models.
                return HubModelFiles(f"sentence-transformers/{name}", revision, options, refresh)
            except OSError as error:
                # A mirror may respond with 403 for a model that it lacks. An outage must not select another model.
                if not is_not_found(error) and get_status_code(error) != HTTPStatus.FORBIDDEN:
                    raise
        return HubModelFiles(name, revision, options, refresh)
    except OSError as error:
        raise OSError(describe_cause(error)) from error


def _is_cached(name: str, revision: str | None, options: HubOptions) -> bool:
    try:
        HubModelFiles(name, revision, replace(options, local_files_only=True))
    except OSError:
        return False
    return True


def _select_downloads(filenames: list[str]) -> list[str]:
    """Select the settings, the vocabularies and one copy of the weights. Other copies are most of a repository."""
    paths = [PurePosixPath(filename) for filename in filenames]
    safetensors_directories = {path.parent for path in paths if path.suffix == ".safetensors"}

    def is_required(path: PurePosixPath) -> bool:
        if path.parts[0] in _EXPORT_DIRECTORIES:
            return False
        if path.match("pytorch_model*.bin"):
            return path.parent not in safetensors_directories
        return path.suffix in _DOWNLOADED_SUFFIXES

    return [str(path) for path in paths if is_required(path)]
