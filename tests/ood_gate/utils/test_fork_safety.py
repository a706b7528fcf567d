"""Each fork runs in a new interpreter, so that a deadlock or a leftover thread cannot affect other tests."""

import copy
import os
import pickle
import subprocess
import sys
from importlib.util import find_spec

import pytest

from ood_gate.utils.fork_safety import ForkSafeLock

requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")

PRELUDE = """
import os, signal, threading, time
from ood_gate.utils import fork_safety
from ood_gate.utils.fork_safety import ForkSafeLock, delay_fork

def assert_in_child(predicate):
    child_id = os.fork()
    if not child_id:
        signal.alarm(60)
        os._exit(0 if predicate() else 1)
    status = os.waitpid(child_id, 0)[1]
    assert status == 0, f"wait status {status}"
"""


def run_script(script):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", PRELUDE + script], env=environment, check=True, timeout=180)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda lock: pickle.loads(pickle.dumps(lock))])
def test_copy_of_held_lock_is_unlocked(clone):
    lock = ForkSafeLock()
    with lock:
        assert not clone(lock)._lock.locked()


@requires_fork
@pytest.mark.subprocess
def test_child_acquires_parent_lock_after_delay_block_ends():
    run_script("""
lock, entered, finished = ForkSafeLock(), threading.Event(), threading.Event()

def hold_lock():
    with lock:
        with delay_fork():
            entered.set()
            time.sleep(0.2)
            finished.set()
        time.sleep(1000)

def is_finished_under_lock():
    with delay_fork(), lock:
        return finished.is_set()

threading.Thread(target=hold_lock, daemon=True).start()
entered.wait()
assert_in_child(is_finished_under_lock)
""")


@requires_fork
@pytest.mark.subprocess
def test_fork_waits_for_download_that_acquires_file_lock(tmp_path):
    run_script(f"""
import filelock
entered, finished = threading.Event(), threading.Event()

def download_file():
    with delay_fork():
        entered.set()
        time.sleep(0.2)
        with filelock.FileLock({str(tmp_path / "lock")!r}):
            pass
        finished.set()

threading.Thread(target=download_file, daemon=True).start()
entered.wait()
assert_in_child(finished.is_set)
""")


@pytest.mark.skipif(sys.platform != "linux", reason="requires /proc")
@pytest.mark.subprocess
def test_fork_waits_for_native_thread_that_outlives_delay_block():
    """A thread unknown to `threading` simulates a pool's worker. NumPy releases the GIL while it sorts."""
    run_script("""
import _thread, numpy as np
fork_safety._NATIVE_THREAD_TIMEOUT = 60
numbers = np.random.default_rng(0).random(3_000_000)
with delay_fork():
    _thread.start_new_thread(numbers.sort, (), {"kind": "stable"})
    head = numbers[:32].copy()
    while (numbers[:32] == head).all() and (np.diff(head) < 0).any():
        time.sleep(0.001)
assert_in_child(lambda: (np.diff(numbers) >= 0).all())
""")


@requires_fork
@pytest.mark.subprocess
def test_child_drops_blas_limit_of_parent_thread():
    run_script("""
import numpy
from ood_gate.utils.parallel import limit_blas_threads
entered = threading.Event()

def hold_limit():
    with limit_blas_threads():
        entered.set()
        time.sleep(1000)

threading.Thread(target=hold_limit, daemon=True).start()
entered.wait()
assert limit_blas_threads()._holder_ids
assert_in_child(lambda: not limit_blas_threads()._holder_ids)
""")


@requires_fork
@pytest.mark.subprocess
def test_child_encodes_when_forked_during_encoding():
    """The first fork occurs while another thread loads the encoder, and the others while it compiles and runs."""
    run_script("""
from ood_gate import encoders
from ood_gate.utils.parallel import limit_blas_threads

def encode_text():
    with limit_blas_threads():
        return encoders.load(encoders.ENGLISH, precision="int8").embed(["a fine film"]).any()

def encode_until_stopped():
    while not stopped.is_set():
        encode_text()

stopped = threading.Event()
for _ in range(3):
    threading.Thread(target=encode_until_stopped).start()
try:
    for delay in (0.05, 0, 0.01):
        time.sleep(delay)
        assert_in_child(encode_text)
finally:
    stopped.set()
""")


@requires_fork
@pytest.mark.model
@pytest.mark.subprocess
@pytest.mark.skipif(find_spec("torch") is None, reason="requires torch")
def test_child_runs_torch_after_parent_started_thread_pool():
    run_script("""
import torch
torch.set_num_threads(2)

def run_parallel_kernel():
    return torch.ones(1_000_000).exp().all()

run_parallel_kernel()
assert_in_child(run_parallel_kernel)
assert torch.get_num_threads() == 2
""")
