"""The base adapter, which calls a model with a list and returns exactly one output for each input."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ood_gate.adapters.states import ModelStates
from ood_gate.exceptions import Parameter, ParameterTypeError

Rows = Sequence[Any] | np.ndarray


class ModelAdapter:
    """A callable from a list of inputs to a list of outputs. Each subclass implements one library's conventions."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @property
    def returns_bare_dict(self) -> bool:
        """Whether the model's output for a single input is a dict, rather than a list of one."""
        return False

    @property
    def is_async(self) -> bool:
        """Whether the model's output must be awaited."""
        function = self._function
        return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)

    @property
    def classes(self) -> list[Hashable] | None:
        """Every label that the model can predict, in the model's order, or None if it does not list them."""
        return None

    @property
    def revision(self) -> tuple[object, ...]:
        """Objects and counters, of which at least one changes when the model is replaced or trained further."""
        return (self._function,)

    def __call__(self, rows: Rows, *args: Any, **kwargs: Any) -> list[Any]:
        """Return one output for each of `rows`. An async model is run to completion."""
        if not len(rows):
            return []
        outputs = self._run_model(list(rows), args, kwargs)
        if inspect.isawaitable(outputs):
            outputs = _run_awaitable(outputs)
        return _validate_outputs(outputs, len(rows))

    async def acall(self, rows: Rows, *args: Any, **kwargs: Any) -> list[Any]:
        """Return one output for each of `rows`. An async model is awaited, and any other runs in a thread."""
        if not len(rows):
            return []
        if self.is_async:
            outputs = self._run_model(list(rows), args, kwargs)
        else:
            outputs = await asyncio.to_thread(self._run_model, list(rows), args, kwargs)
        if inspect.isawaitable(outputs):
            outputs = await outputs
        return _validate_outputs(outputs, len(rows))

    def call_with_states(self, rows: Rows, *args: Any, **kwargs: Any) -> tuple[list[Any], ModelStates]:
        """Return the outputs for `rows`, and the hidden states of the same forward passes."""
        raise self._build_hidden_states_error()

    def compute_states(self, rows: Rows) -> ModelStates:
        """Return the hidden states for `rows`."""
        raise self._build_hidden_states_error()

    def normalize_rows(self, rows: Rows, kwargs: Mapping[str, Any]) -> Rows:
        """Return `rows` with one entry for each input. Under `is_split_into_words`, a list of words is one input."""
        if self._is_split_into_words(kwargs) and len(rows) and all(isinstance(row, str) for row in rows):
            return [list(rows)]
        return rows

    def extract_texts(self, rows: Rows, kwargs: Mapping[str, Any]) -> Rows:
        """Return the gate's input for each of `rows`. Under `is_split_into_words`, that is the row's joined words."""
        if not self._is_split_into_words(kwargs):
            return rows
        delimiter = kwargs.get("delimiter")
        return [_join_words(row, " " if delimiter is None else delimiter) for row in rows]

    def _is_split_into_words(self, kwargs: Mapping[str, Any]) -> bool:
        return bool(kwargs.get("is_split_into_words"))

    def _run_model(self, rows: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return self._function(rows, *args, **kwargs)

    def _build_hidden_states_error(self) -> TypeError:
        return ParameterTypeError(
            t"{Parameter('hidden_states', True)} requires a transformers text-classification pipeline. Pass one as "
            t"{Parameter('pipeline')}."
        )


class PlainInputAdapter(ModelAdapter):
    """A model that takes plain texts and has no tokenizer options."""

    def _run_model(self, rows: list[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # `evaluate.evaluator` calls every model as a transformers pipeline: with dict rows and `truncation`.
        if "truncation" in kwargs:
            rows = [_unwrap_text(row) if isinstance(row, dict) else row for row in rows]
            kwargs = {name: value for name, value in kwargs.items() if name != "truncation"}
        return super()._run_model(rows, args, kwargs)


def has_base_class(model: object, *class_names: str) -> bool:
    """Return `isinstance` by class name, which avoids importing the library of `model`."""
    return any(base.__name__ in class_names for base in type(model).__mro__)


def _unwrap_text(row: Mapping[str, Any]) -> str | tuple[str, str]:
    return row["text"] if row.get("text_pair") is None else (row["text"], row["text_pair"])


def _validate_outputs(outputs: object, row_count: int) -> list[Any]:
    """Return `outputs` as a list of length `row_count`, or raise a ValueError."""
    if row_count == 1 and isinstance(outputs, dict):
        return [outputs]
    if isinstance(outputs, Iterable) and not isinstance(outputs, str | Mapping):
        output_list = list(outputs)
        if len(output_list) == row_count:
            return output_list
        actual = f"{len(output_list)} outputs"
    else:
        actual = f"one {type(outputs).__name__}"
    raise ValueError(
        f"The model returned {actual} for {row_count} inputs. It must take a list and return one output for each input."
    )


def _run_awaitable(awaitable: Awaitable[object]) -> object:
    async def await_result() -> object:
        return await awaitable

    # The calling thread may already be running an event loop, as in a notebook.
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, await_result()).result()


def _join_words(row: Any, delimiter: str) -> Any:
    if isinstance(row, dict):
        return {key: _join_words(words, delimiter) for key, words in row.items()}
    if isinstance(row, list | tuple) and all(isinstance(word, str) for word in row):
        return delimiter.join(row)
    return row
