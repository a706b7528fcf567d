import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ood_gate.encoders.openvino.batching import DynamicBatcher

TIMEOUT_SECONDS = 10


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_pending_jobs_run_as_one_batch_after_another_job_fails():
    batches = []
    can_finish = threading.Event()

    def double_items(items):
        batches.append(items)
        can_finish.wait(TIMEOUT_SECONDS)
        if -1 in items:
            raise ValueError("invalid item")
        return np.array(items) * 2

    batcher = DynamicBatcher(double_items, max_concurrency=1)
    with ThreadPoolExecutor(9) as executor:
        failing_future = executor.submit(batcher.process_items, [-1])
        wait_until(lambda: batches)
        futures = [executor.submit(batcher.process_items, [item, item + 100]) for item in range(8)]
        wait_until(lambda: len(batcher._pending_jobs) == 8)
        can_finish.set()
    assert isinstance(failing_future.exception(), ValueError)
    assert [future.result().tolist() for future in futures] == [[2 * item, 2 * item + 200] for item in range(8)]
    assert [len(batch) for batch in batches] == [1, 16]
