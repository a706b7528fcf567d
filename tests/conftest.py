import os
import shutil
import threading
from weakref import WeakKeyDictionary

import numpy as np
import pytest
from servers import MockHub
from support import FILMS, ROOT, SENTIMENT_MODEL, SHARED_DATA_DIRECTORY

from ood_gate import OODGate
from ood_gate.encoders.openvino.encoder import OpenVINOEncoder

_DEMO_TESTS = ROOT / "tests/ood_gate/demo"
_ENCODER_TESTS = ROOT / "tests/ood_gate/encoders"
_BROWSER_TIMEOUT_MILLISECONDS = 240_000  # the demo's first response may include model downloads and importing torch

_encode_without_cache = OpenVINOEncoder.encode_windows
_embedding_caches = WeakKeyDictionary()  # encoder -> token ids -> vector


def pytest_collection_modifyitems(items):
    """Run the demo's tests first, so that one worker takes them all and starts the only server."""
    items.sort(key=lambda item: not item.path.is_relative_to(_DEMO_TESTS))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("shared_data") and not SHARED_DATA_DIRECTORY.exists():
        message = f"This test requires the public datasets in {SHARED_DATA_DIRECTORY}."
        if os.environ.get("CI"):
            pytest.fail(message, pytrace=False)
        pytest.skip(message)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Enable the embedding cache for a test. Unlike a fixture, a hook also covers the setup of its shared fixtures."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        if not item.path.is_relative_to(_ENCODER_TESTS) and not item.get_closest_marker("no_embedding_cache"):
            monkeypatch.setattr(OpenVINOEncoder, "encode_windows", _encode_with_cache)
        return (yield)


def _encode_with_cache(encoder, windows):
    cache = _embedding_caches.setdefault(encoder, {})
    keys = [tuple(window) for window in windows]
    if missing := {key: window for key, window in zip(keys, windows, strict=True) if key not in cache}:
        cache.update(zip(missing, _encode_without_cache(encoder, list(missing.values())), strict=True))
    return np.array([cache[key] for key in keys])


@pytest.fixture(scope="session")
def sentiment_pipeline():
    import transformers

    return transformers.pipeline("text-classification", SENTIMENT_MODEL)


@pytest.fixture(scope="session")
def film_gate():
    """A gate fitted on `FILMS`. Tests share it, and must not modify it."""
    return OODGate().fit(FILMS)


@pytest.fixture(scope="session")
def saved_gate_directory(film_gate, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gate")
    film_gate.save_pretrained(directory)
    return directory


@pytest.fixture
def mock_hub():
    with MockHub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    """Chromium. With session scope, Playwright's running event loop would break `asyncio.run` in later tests."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=_BROWSER_TIMEOUT_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser):
    """Return a function that opens a URL in a new browser session. A script error or an external request fails."""
    errors = []
    contexts = []

    def block_request(route):
        errors.append(route.request.url)
        route.abort()

    def open_page(url, **context_options):
        contexts.append(browser.new_context(**context_options))
        page = contexts[-1].new_page()
        page.route(lambda requested_url: not requested_url.startswith(url), block_request)
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
