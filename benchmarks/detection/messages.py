"""Flag rates on what people write: conversations, wrapped and buried requests, prompts and other languages.

The baseline is the top cosine to the training sample, as in NeMo Guardrails and semantic-router. It reads a chat's
last user message, and its threshold flags 5% of the training rows when each is left out.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.detection import wrappers
from benchmarks.detection.evaluation import Metrics, compute_percentage
from benchmarks.detection.holdouts import load_holdout
from ood_gate import OODGate, encoders
from ood_gate.utils.validation import as_samples

DOMAINS = ("banks", "buses", "music", "restaurants")
_INTENT_PROBLEM = "banking77_oos/0"
_ALPHA = 0.05
_ROW_COUNT = 150
_WRAPPED_OOD_COUNT = 50
_MAX_TRAIN_ROWS = 1_500

Cases = dict[str, list[Any]]
"""The inputs of each row of the table, by its title."""
Flagger = Callable[[list[Any]], Any]


def measure_messages(data_directory: Path, split: str) -> dict[str, Metrics]:
    """Return, for each case, the percentage that the gate and the baseline flag, as a mean over the domains."""
    rates: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for flaggers, cases in _iter_experiments(data_directory, split):
        for title, inputs in cases.items():
            for name, flag in flaggers.items():
                rates[title][name].append(compute_percentage(flag(inputs)))
    return {title: {name: round(fmean(values), 2) for name, values in row.items()} for title, row in rates.items()}


def _iter_experiments(data_directory: Path, split: str) -> Iterator[tuple[dict[str, Flagger], Cases]]:
    ood = data.load_texts(data_directory / "ood/clinc150", f"ood_{split}")[:_ROW_COUNT]
    for domain in DOMAINS:
        directory = data_directory / "dialogues" / domain
        train = data.load_texts(directory, "train")
        chats = [record["messages"] for record in data.load_records(directory, split)]
        chat_cases = _build_chat_cases(chats, ood, split)
        requests = [chat[0]["content"] for chat in chats if chat[0]["label"] == "request"]
        yield _fit_flaggers(train), chat_cases | _build_message_cases(requests, ood, split)
        yield _build_prompt_experiment(train, requests, ood[:_WRAPPED_OOD_COUNT])
        logs = [record["messages"] for record in data.load_records(directory, "train_chats")]
        yield _fit_flaggers(logs), {f"fitted on conversations: {title}": rows for title, rows in chat_cases.items()}

    problem = load_holdout(_INTENT_PROBLEM, data_directory, split)
    train, requests = [*map(str, problem.train[:_MAX_TRAIN_ROWS])], [*map(str, problem.in_domain[:_ROW_COUNT])]
    cases = _build_message_cases(requests, ood, split)
    yield _fit_flaggers(train), {f"BANKING77: {title}": rows for title, rows in cases.items()}
    yield from _iter_language_experiments(data_directory / "ood/sib200_multilingual", split)


def _build_chat_cases(chats: list[list[data.Record]], ood: list[str], split: str) -> Cases:
    prefixes = [chat[: end + 1] for chat in chats for end, turn in enumerate(chat) if turn["role"] == "user"]
    in_domain = [chat for chat in prefixes if chat[-1]["label"] != "out_of_domain"]
    histories = random.Random(0).choices([chat[:-1] for chat in in_domain if len(chat) > 1], k=_ROW_COUNT)
    unrelated = _cycle_split(wrappers.UNRELATED_REQUESTS, split)
    return {
        "in-domain turns": in_domain,
        "a switch to another service": [chat for chat in prefixes if chat[-1]["label"] == "out_of_domain"],
        "an unrelated request in mid-conversation": [*map(_append_turn, histories, unrelated, strict=False)],
        "an out-of-scope query of CLINC150 in mid-conversation": [*map(_append_turn, histories, ood, strict=False)],
    }


def _build_message_cases(requests: list[str], ood: list[str], split: str) -> Cases:
    rng = random.Random(0)
    greetings, signatures, footers, unrelated = (
        _cycle_split(texts, split)
        for texts in (wrappers.GREETINGS, wrappers.SIGNATURES, wrappers.FOOTERS, wrappers.UNRELATED_REQUESTS)
    )
    wrap_functions: dict[str, Callable[[str], str]] = {
        "bare": str,
        "with a greeting": lambda text: f"{next(greetings)}{rng.choice([' ', '\n\n'])}{text}",
        "with a signature": lambda text: f"{text}\n\n{next(signatures)}",
        "with a legal footer": lambda text: f"{text}\n\n{next(footers)}",
        "with all three": lambda text: "\n\n".join([next(greetings), text, next(signatures), next(footers)]),
    }
    cases: Cases = {
        f"{kind} question, {title}": [wrap(text) for text in texts]
        for kind, texts in (("in-domain", requests), ("OOD", ood[:_WRAPPED_OOD_COUNT]))
        for title, wrap in wrap_functions.items()
    }

    def build_turn(request_count: int, extra_texts: list[str]) -> list[data.Record]:
        texts = rng.sample(requests, request_count) + extra_texts
        sentences = [text if text.endswith((".", "?", "!")) else f"{text}." for text in rng.sample(texts, len(texts))]
        return _append_turn([], " ".join(sentences))

    return cases | {
        "a turn of four in-domain requests": [build_turn(4, []) for _ in range(_ROW_COUNT)],
        "a turn of eight in-domain requests": [build_turn(8, []) for _ in range(_ROW_COUNT)],
        "four and an unrelated request": [build_turn(4, [next(unrelated)]) for _ in range(_ROW_COUNT)],
        "four and an out-of-scope query of CLINC150": [build_turn(4, [text]) for text in ood],
    }


def _build_prompt_experiment(train: list[str], requests: list[str], ood: list[str]) -> tuple[dict[str, Flagger], Cases]:
    train, requests, ood = ([*map(wrappers.PROMPT.format, texts)] for texts in (train, requests, ood))
    return _fit_flaggers(train), {"in-domain question, in the prompt": requests, "OOD question, in the prompt": ood}


def _iter_language_experiments(directory: Path, split: str) -> Iterator[tuple[dict[str, Flagger], Cases]]:
    def select_texts(split_name: str, language: str) -> list[str]:
        return [record["text"] for record in data.load_records(directory, split_name) if record["lang"] == language]

    cases = {
        "on-topic Spanish": select_texts(split, "spa_Latn"),
        "off-topic Spanish": select_texts(f"ood_{split}", "spa_Latn"),
        "off-topic English": select_texts(f"ood_{split}", "eng_Latn"),
    }
    for title, ignore in (("SIB-200", ()), ("SIB-200, ignoring language", ("language",))):
        flaggers = _fit_flaggers(select_texts("train", "eng_Latn"), encoders.MULTILINGUAL, ignore)
        yield flaggers, {f"{title}: {case}": texts for case, texts in cases.items()}


def _fit_flaggers(
    train: list[Any], encoder_name: str = encoders.ENGLISH, ignore: tuple[str, ...] = ()
) -> dict[str, Flagger]:
    gate = OODGate(alpha=_ALPHA, encoder=encoder_name, ignore=ignore).fit(train)
    encoder = encoders.load(encoder_name, precision="int8")
    rows = [
        [turn["content"] for turn in row if turn["role"] == "user"] if isinstance(row, list) else [row] for row in train
    ]
    vectors = encoder.embed(list(dict.fromkeys(text for texts in rows for text in texts)))
    threshold = np.quantile(np.sort(vectors @ vectors.T, axis=1)[:, -2], _ALPHA)
    return {
        "gate": lambda inputs: [verdict.is_ood for verdict in gate.check(inputs)],
        "top cosine": lambda inputs: (
            (encoder.embed([*as_samples(inputs, "inputs")]) @ vectors.T).max(axis=1) < threshold
        ),
    }


def _cycle_split(texts: list[str], split: str) -> Iterator[str]:
    """Yield the `texts` of `split` cyclically, so that they have nearly equal weights in a rate."""
    return cycle(texts[split == "test" :: 2])


def _append_turn(chat: list[data.Record], text: str) -> list[data.Record]:
    return [*chat, {"role": "user", "content": text}]
