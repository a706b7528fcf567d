"""A call of a gated model: check each input, route it as `on_ood` specifies, and attach its verdict to its output."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from ood_gate.adapters import ModelAdapter, Predictions, adapt_model
from ood_gate.adapters.model import Rows
from ood_gate.results import AnswerVerdict, OODError, Verdict
from ood_gate.selective.features import CorrectnessFeatures
from ood_gate.state import GateState

OnOOD = str | Callable[[list[Any]], Any]
GatedOutput = dict[str, Any]  # a model's output with its verdict under "ood"
OutputsByRow = dict[int, Any]


@dataclass(frozen=True)
class GatedCall:
    """One call, with the gate's state and `on_ood` from when it began. `args` and `kwargs` go to the model.

    A row is *rejected* if it is flagged or the gate abstains on it, unless `on_ood` is "flag". The flag is known before
    the model runs and the abstention only afterwards, so rows are rejected at both points.
    """

    state: GateState
    model: ModelAdapter
    on_ood: OnOOD
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]

    def process_batch(self, rows: Rows, first_row: int = 0) -> list[GatedOutput]:
        """Return one output for each of `rows`. Errors number them from `first_row`."""
        if self.state.predictor and self.state.predictor.fingerprint:
            self.state.predictor.fingerprint.verify_model(self.model, self.kwargs)
        verdicts, features, outputs = self._check_rows(rows, first_row)
        accepted = self._select_accepted_rows(verdicts, first_row)
        if outputs is None:
            model_outputs = self.model(_take_rows(rows, accepted), *self.args, **self.kwargs)
            outputs = dict(zip(accepted, model_outputs, strict=True))
        verdicts = self._add_p_correct(verdicts, features, outputs)
        rejected = self._select_rejected_rows(verdicts, first_row)
        fallback_outputs = self._fallback(_take_rows(rows, rejected))
        return _attach_verdicts(outputs | dict(zip(rejected, fallback_outputs, strict=True)), verdicts)

    async def process_batch_async(self, rows: Rows) -> list[GatedOutput]:
        """Run `process_batch` without blocking the event loop."""
        if self.state.predictor and self.state.predictor.fingerprint:
            await self.state.predictor.fingerprint.verify_model_async(self.model, self.kwargs)
        verdicts, features, outputs = await asyncio.to_thread(self._check_rows, rows)
        accepted = self._select_accepted_rows(verdicts)
        if outputs is None:
            model_outputs = await self.model.acall(_take_rows(rows, accepted), *self.args, **self.kwargs)
            outputs = dict(zip(accepted, model_outputs, strict=True))
        verdicts = self._add_p_correct(verdicts, features, outputs)
        rejected = self._select_rejected_rows(verdicts)
        fallback_outputs = await self._fallback.acall(_take_rows(rows, rejected))
        return _attach_verdicts(outputs | dict(zip(rejected, fallback_outputs, strict=True)), verdicts)

    def process_stream(self, inputs: Iterator[Any]) -> Iterator[GatedOutput]:
        """Yield one output for each of `inputs`, consuming as many at a time as the model's `batch_size`, or one."""
        first_row = 0
        while rows := list(islice(inputs, self.kwargs.get("batch_size") or 1)):
            yield from self.process_batch(rows, first_row)
            first_row += len(rows)

    def _check_rows(
        self, rows: Rows, first_row: int = 0
    ) -> tuple[list[Verdict], CorrectnessFeatures | None, OutputsByRow | None]:
        """Return the verdicts, the features if there is a predictor, and the outputs if scoring ran the model."""
        _, chunks, outputs = self.state.score_model_rows(self.model, rows, self.args, self.kwargs, first_row)
        verdicts = []
        features = []
        for scored in chunks:
            verdicts += scored.to_verdicts(self.state.alpha)
            if self.state.predictor:
                features.append(self.state.extract_features(scored))
        return (
            verdicts,
            CorrectnessFeatures.concatenate(features) if features else None,
            None if outputs is None else dict(enumerate(outputs)),
        )

    def _add_p_correct(
        self, verdicts: list[Verdict], features: CorrectnessFeatures | None, outputs: OutputsByRow
    ) -> list[Verdict]:
        """Return `verdicts` as `AnswerVerdict`s, if there are `features`. The gate abstains on a row without output."""
        if features is None:
            return verdicts
        rows = np.array(list(outputs), dtype=np.int64)
        predictions = Predictions.from_outputs(list(outputs.values()))
        return [
            verdict if row in outputs else AnswerVerdict(**vars(verdict), p_correct=None, abstain=True)
            for row, verdict in enumerate(self.state.add_p_correct(verdicts, features.take(rows), predictions, rows))
        ]

    def _select_accepted_rows(self, verdicts: list[Verdict], first_row: int = 0) -> list[int]:
        """Return the indices of the rows that go to the model."""
        return sorted(set(range(len(verdicts))).difference(self._select_rejected_rows(verdicts, first_row)))

    def _select_rejected_rows(self, verdicts: list[Verdict], first_row: int = 0) -> list[int]:
        """Return the indices of the rows that get the fallback's output. Under "raise", any such row is an error."""
        if self.on_ood == "flag":
            return []
        rejected = [row for row, verdict in enumerate(verdicts) if verdict.is_ood or getattr(verdict, "abstain", False)]
        if rejected and self.on_ood == "raise":
            raise OODError(f"Input {first_row + rejected[0]} {_describe_rejection(verdicts[rejected[0]])}.", verdicts)
        return rejected

    @property
    def _fallback(self) -> ModelAdapter:
        return adapt_model(_skip_rows if isinstance(self.on_ood, str) else self.on_ood)


def _describe_rejection(verdict: Verdict) -> str:
    if isinstance(verdict, AnswerVerdict) and not verdict.is_ood:
        return f"has a prediction below the threshold for `max_error` (p_correct = {verdict.p_correct:.3g})"
    return f"is out of domain (p = {verdict.p_value:.3g})"


def _skip_rows(rows: list[Any]) -> list[None]:
    return [None] * len(rows)


def _take_rows(rows: Rows, indices: list[int]) -> list[Any]:
    return [rows[index] for index in indices]


def _attach_verdicts(outputs: OutputsByRow, verdicts: list[Verdict]) -> list[GatedOutput]:
    """Return each row's output with its verdict under "ood".

    An output that is not a dict, or that has this key already, goes under "output".

    >>> _attach_verdicts({0: "Paris"}, [Verdict(is_ood=False, distance=0.9, p_value=0.6)])
    [{'output': 'Paris', 'ood': {'is_ood': False, 'distance': 0.9, 'p_value': 0.6}}]
    """
    gated_outputs = []
    for row, verdict in enumerate(verdicts):
        output = outputs[row]
        fields = output if isinstance(output, dict) and "ood" not in output else {"output": output}
        gated_outputs.append({**fields, "ood": dict(vars(verdict))})
    return gated_outputs
