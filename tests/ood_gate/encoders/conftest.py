import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub.file_download
import huggingface_hub.hf_api
import pytest
from encoder_support import OLD_COMMIT, TINY_MODEL_ID, build_tiny_bert, load_sentence_transformer, write_files

from ood_gate import encoders
from ood_gate.encoders import HubOptions, loading


class ModelHub(ThreadingHTTPServer):
    """A mock Hub on loopback, which serves the same files under every repository id.

    Attributes:
        commits: The files of each commit. The last commit is `main`.
        requests: The path of each request so far.
        lists_files: Whether the API lists a commit's files.
        get_failure: Takes a request's path, and may return a status code and headers to respond with instead.
    """

    def __init__(self, cache_directory):
        super().__init__(("127.0.0.1", 0), ModelHubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits = {OLD_COMMIT: build_tiny_bert()}
        self.requests = []
        self.lists_files = True
        self.get_failure = lambda path: None
        self.cache_directory = cache_directory
        self.snapshot_directory = cache_directory / "models--me--tiny/snapshots" / OLD_COMMIT

    def load_encoder(self, *, offline=False, revision=None):
        """Load the tiny model as a new process would."""
        loading._load_named_model.cache_clear()
        hub_options = HubOptions(local_files_only=offline, cache_dir=self.cache_directory)
        return encoders.load(TINY_MODEL_ID, revision=revision, hub_options=hub_options)

    def cache_files(self, *filenames):
        """Download only `filenames`, as another library would."""
        for filename in filenames:
            huggingface_hub.hf_hub_download(TINY_MODEL_ID, filename)

    def stop_listening(self):
        self.shutdown()
        self.server_close()


class ModelHubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append(self.path)
        if failure := hub.get_failure(self.path):
            self.write_response(*failure)
            return
        path = self.path.partition("?")[0]
        revision, _, filename = path.partition("/resolve/" if "/resolve/" in path else "/revision/")[2].partition("/")
        commit = list(hub.commits)[-1] if revision == "main" else revision
        files = hub.commits.get(commit, {})
        listing = {"id": TINY_MODEL_ID, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
        content = files.get(filename) if filename else hub.lists_files and json.dumps(listing).encode()
        if files and content:
            self.write_response(200, {"X-Repo-Commit": commit, "ETag": hashlib.sha256(content).hexdigest()}, content)
        else:
            self.write_response(404, {})  # Like a mirror's 404, it names no commit.

    do_HEAD = do_GET

    def write_response(self, status_code, headers, content=b""):
        self.send_response(status_code)
        for name, value in (headers | {"Content-Length": str(len(content))}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def model_hub(tmp_path, monkeypatch):
    """A running `ModelHub`, which `huggingface_hub` uses with an empty cache, no token and no delay between retries."""
    with ModelHub(tmp_path / "cache") as hub:
        time_without_sleep = SimpleNamespace(**vars(time) | {"sleep": lambda seconds: None})
        monkeypatch.setattr(huggingface_hub.utils._http, "time", time_without_sleep)
        constants = huggingface_hub.constants
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        url_template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        for module in (constants, huggingface_hub.file_download):  # Before version 1, the second has its own copy.
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", url_template, raising=False)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(hub.cache_directory))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", hub.url)
        assert huggingface_hub.hf_hub_url(TINY_MODEL_ID, "config.json").startswith(hub.url)
        threading.Thread(target=hub.serve_forever, args=[0.01], daemon=True).start()
        yield hub
        hub.shutdown()


@pytest.fixture(autouse=True)
def default_precision(monkeypatch):
    monkeypatch.delenv("OODSIM_PRECISION", raising=False)


@pytest.fixture(scope="session")
def english_sentence_transformer():
    return load_sentence_transformer(encoders.ENGLISH)


@pytest.fixture(scope="session")
def router_model(tmp_path_factory):
    """A model whose query and document routes differ in their weights and in their window sizes."""
    query, document = (
        load_sentence_transformer(write_files(build_tiny_bert(seed), tmp_path_factory.mktemp("route")))
        for seed in range(2)
    )
    query.max_seq_length = 24
    router_class = pytest.importorskip("sentence_transformers.models").Router
    return type(query)(modules=[router_class.for_query_document(list(query), list(document))])
