"""Time of `check` under each choice of encoder, and against the int8 OpenVINO backend of sentence-transformers."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.timing import Fixtures, Timing, time_call, time_interleaved
from benchmarks.study.profiles import MPNET
from ood_gate import OODGate, encoders

_TRAINING_ROW_COUNT = 1_000


def time_encoders(fixtures: Fixtures) -> Iterator[Timing]:
    train, labels = (column[:_TRAINING_ROW_COUNT] for column in fixtures.load_labelled_texts("ood/hwu64", "train"))
    gates = {'`"fast"`': OODGate(encoder="fast"), "the default": OODGate(), "mpnet": OODGate(encoder=MPNET)}
    for gate in gates.values():
        gate.fit(train, labels)
    gates["`fine_tune=True`"] = tuned = OODGate()
    yield Timing(
        "`fit` with `fine_tune`, 1,000 texts",
        time_call(tuned.fit, train, labels, fine_tune=True),
        time_call(fixtures.peer_encoder.encode, train),
    )
    functions = [gate.check for gate in gates.values()]
    *durations, peer_seconds = time_interleaved(fixtures.queries[:2000], *functions, fixtures.peer_encoder.encode)
    for name, seconds in zip(gates, durations, strict=True):
        yield Timing(f"`check`, 600 texts, 1,000 training rows, {name}", seconds, peer_seconds)


def time_openvino_peer(fixtures: Fixtures) -> Iterator[Timing]:
    """The peer needs other versions of torch and transformers, so it answers from a process of its own."""
    if fixtures.openvino_python is None:
        raise ModuleNotFoundError(name="sentence-transformers[openvino], whose Python --openvino-python names")
    command: list[str | Path] = [
        fixtures.openvino_python,
        "-P",
        Path(__file__).with_name("openvino_peer.py"),
        encoders.ENGLISH,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

        def send_texts(texts: list[str]) -> None:
            assert peer.stdin and peer.stdout
            print(json.dumps(texts), file=peer.stdin, flush=True)
            if not peer.stdout.readline():
                sys.exit("The peer's process failed.")

        send_texts(fixtures.load_texts("ood/clinc150", "train")[:300])
        durations = time_interleaved(fixtures.queries, fixtures.gate.check, send_texts)
    yield Timing(
        '`check`, 1,650 short texts, against sentence-transformers with `backend="openvino"` in int8', *durations
    )
