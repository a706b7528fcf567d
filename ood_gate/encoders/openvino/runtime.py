"""Import OpenVINO without telemetry, and compile and run graphs from any thread or forked process."""

import os
import platform
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ood_gate.utils.fork_safety import ForkSafeLock, delay_fork

# OpenVINO's types, which cannot be imported before `_import_without_telemetry` has run.
type Node = Any
type Graph = Any
type InferRequest = Any

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _import_without_telemetry() -> Any:
    """Hide `openvino_telemetry` during the import, which otherwise sends an event to Intel. OpenVINO uses a stub."""
    telemetry_module = sys.modules.pop("openvino_telemetry", None)
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        import openvino
        import openvino.opset13
    finally:
        del sys.modules["openvino_telemetry"]
        if telemetry_module:
            sys.modules["openvino_telemetry"] = telemetry_module
    return openvino


openvino = _import_without_telemetry()
ops = openvino.opset13
_compile_lock = ForkSafeLock()


class GraphRunner:
    """Runs `graph` for any number of threads. It is compiled on first use, once in each process."""

    def __init__(
        self, graph: Graph, thread_count: int, stream_count: int, *, float_precision: str, is_int8: bool
    ) -> None:
        self._graph = graph
        self._stream_count = stream_count
        self._settings = {
            "INFERENCE_PRECISION_HINT": float_precision,
            "INFERENCE_NUM_THREADS": thread_count,
            "NUM_STREAMS": stream_count,
            "ENABLE_CPU_PINNING": False,
        }
        if is_int8:  # Snippets fuse more operations under static shapes, and the rounding can then change a level.
            self._settings["SNIPPETS_MODE"] = "DISABLE"
        if not IS_X86:  # On Arm, the default mode rounds even f32 products to bf16.
            self._settings["EXECUTION_MODE_HINT"] = "ACCURACY"
        # A forked child lacks the threads of its parent's compiled model, so it must neither use nor free that model.
        self._pools_by_pid: dict[int, _RequestPool] = {}

    def run_batches(self, batches: Iterable[Sequence[np.ndarray]], *, pipelined: bool = False) -> list[np.ndarray]:
        """Return the output for each batch. If `pipelined`, all streams run while the next batches are generated."""
        batches = iter(batches)
        outputs = []
        with delay_fork():
            if os.getpid() not in self._pools_by_pid:
                outputs += self._compile_and_run_first(batches)
            pool = self._pools_by_pid[os.getpid()]
            if pipelined:
                return outputs + pool.run_pipelined(batches, max_in_flight=2 * self._stream_count)
            return outputs + [pool.run_batch(arrays) for arrays in batches]

    def _compile_and_run_first(self, batches: Iterator[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """Run the first batch under the lock: it initializes NumPy in OpenVINO's bindings, and two such deadlock."""
        with _compile_lock:
            if os.getpid() in self._pools_by_pid:
                return []
            pool = _RequestPool(openvino.Core().compile_model(self._graph, "CPU", self._settings))
            first_output = pool.run_batch(next(batches))
            self._pools_by_pid[os.getpid()] = pool
            return [first_output]


class _RequestPool:
    """The reusable inference requests of a compiled model. Each holds the buffers of one inference."""

    def __init__(self, compiled_model: Any) -> None:
        self._compiled_model = compiled_model
        self._idle_requests: deque[InferRequest] = deque()

    def run_batch(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        request = self._acquire_request(arrays)
        (output,) = request.infer().values()
        self._idle_requests.append(request)
        return output

    def run_pipelined(self, batches: Iterable[Sequence[np.ndarray]], max_in_flight: int) -> list[np.ndarray]:
        # A request holds no reference to its input arrays, so they are kept beside it.
        in_flight: deque[tuple[InferRequest, Sequence[np.ndarray]]] = deque()
        outputs = []

        def finish_oldest_request() -> None:
            request, _ = in_flight[0]
            request.wait()
            outputs.append(request.get_output_tensor().data.copy())
            in_flight.popleft()
            self._idle_requests.append(request)

        try:
            for arrays in batches:
                request = self._acquire_request(arrays)
                in_flight.append((request, arrays))
                request.start_async()
                if len(in_flight) > max_in_flight:
                    finish_oldest_request()
        finally:
            while in_flight:
                finish_oldest_request()
        return outputs

    def _acquire_request(self, arrays: Sequence[np.ndarray]) -> InferRequest:
        try:
            request = self._idle_requests.pop()
        except IndexError:
            request = self._compiled_model.create_infer_request()
        # Passing the arrays to `infer` instead would add a tenth to the time for a short text.
        request.set_input_tensors({i: openvino.Tensor(array, shared_memory=True) for i, array in enumerate(arrays)})
        return request
