"""A disk cache of the OpenVINO encoder's embeddings, so that repeated runs encode each text once."""

import hashlib
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np

from ood_gate.encoders.openvino.encoder import OpenVINOEncoder

CACHE_PATH = Path.home() / ".cache/oodsim-benchmarks/embeddings.sqlite"
_PROBE_WINDOWS = [list(range(2000, 2010))]
_encode_uncached = OpenVINOEncoder.encode_windows


def enable_embedding_cache() -> None:
    """Make this process look up each window in `CACHE_PATH` before encoding it. Do not call this before a timing."""
    CACHE_PATH.parent.mkdir(parents=True, exist_ok=True)
    OpenVINOEncoder.encode_windows = _encode_cached  # type: ignore[method-assign, assignment]


@cache
def _compute_fingerprint(encoder: OpenVINOEncoder) -> bytes:
    """Return bytes that differ between models, and between precisions of one model."""
    return _encode_uncached(encoder, _PROBE_WINDOWS).tobytes()[:256]


def _encode_cached(encoder: OpenVINOEncoder, windows: list[list[int]]) -> np.ndarray:
    fingerprint = _compute_fingerprint(encoder)
    keys = [hashlib.sha1(fingerprint + np.array(window, np.int32).tobytes()).digest() for window in windows]
    with closing(sqlite3.connect(CACHE_PATH, timeout=60)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)")
        rows = (database.execute("SELECT key, vector FROM vectors WHERE key = ?", [key]).fetchone() for key in keys)
        cached = dict(filter(None, rows))
        missing = {key: window for key, window in zip(keys, windows, strict=True) if key not in cached}
        if missing:
            vectors = _encode_uncached(encoder, list(missing.values()))
            encoded = dict(zip(missing, map(np.ndarray.tobytes, vectors), strict=True))
            with database:
                database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", encoded.items())
            cached.update(encoded)
    return np.array([np.frombuffer(cached[key], np.float32) for key in keys])
