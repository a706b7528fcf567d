"""Validation of users' arguments: inputs as `Samples`, per-row values, group names and missing values.

Each function's `name` is the subject of its error messages; see `as_subject`.
"""

import os
import reprlib
from collections.abc import Iterable, Mapping, Set, Sized
from numbers import Real
from typing import Any

import numpy as np

from ood_gate.exceptions import InputTooLongError, Parameter, ParameterError, ParameterTypeError
from ood_gate.utils.chats import UserTurn, is_chat, iter_user_turns, normalize_chat
from ood_gate.utils.hashing import hash_texts
from ood_gate.utils.samples import Samples, Text, replace_lone_surrogates

MAX_CHARACTERS = 1_000_000
MAX_COORDINATE = 1e15  # a sum of such squares still fits float32
MISSING_MARKERS = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "none", "null"})
"""Lower-case texts that stand for a missing value in spreadsheets and logs."""

_IGNORE_INDEX = -100  # the padding value of labels in transformers
_MAX_INTEGER_COORDINATE = 1_000  # most token ids are larger, and counts and quantized embeddings are smaller
_NUMERIC_KINDS = "fiub"


def as_subject(name: str) -> Parameter | str:
    """Return an identifier such as "data" as a `Parameter`, and a description such as "the new sample" unchanged."""
    return Parameter(name) if name.isidentifier() else name


def is_single_input(data: Any) -> bool:
    """Return whether `data` is one string, one dict or one chat. A tuple is a collection of inputs, like a list."""
    if isinstance(data, dict):
        return isinstance(data.get("text", data.get("question")), str)
    return isinstance(data, str) or is_chat(data)


def as_rows(data: Any, name: str) -> Any:
    """Convert any container of inputs to a list or a 2-D numeric array. The rows themselves are not validated."""
    if is_single_input(data):
        return [data]
    if isinstance(data, Mapping) and "input_ids" in data and "text" not in data:
        raise _build_token_id_error(name)
    if hasattr(data, "column_names") or hasattr(data, "columns") or isinstance(data, Mapping):
        raise ParameterTypeError(t"{as_subject(name)} is a whole table. Pass its text column, such as data['text'].")
    if isinstance(data, bytes | Set | os.PathLike) or not (isinstance(data, Iterable) or _is_indexable(data)):
        raise ParameterTypeError(
            t"{as_subject(name)} is {reprlib.repr(data)}. Pass a list of texts, text pairs or vectors."
        )
    if hasattr(data, "detach"):  # a torch tensor
        data = (data.double() if data.is_floating_point() else data).detach().cpu().numpy()
    if isinstance(data, np.ndarray):
        return np.asarray(data) if data.ndim == 2 and data.dtype.kind in _NUMERIC_KINDS else data.tolist()
    return list(data)


def as_samples(data: Any, name: str, *, allow_empty: bool = False, first_row: int = 0) -> Samples:
    """Convert `data` to validated texts or vectors. Error messages number the rows from `first_row`.

    >>> as_samples(["A dull film.", {"question": "Who?", "context": "A tale."}], "data")
    ['A dull film.', ('Who?', 'A tale.')]
    """
    array = data[0] if isinstance(data, tuple) and data else data  # a model's outputs may be a tuple
    if getattr(array, "ndim", 0) > 2:
        raise ParameterError(
            t"{as_subject(name)} has the shape {tuple(array.shape)}, as logits or hidden states for each token do. "
            t"Pass the texts, or one embedding for each."
        )
    rows = as_rows(data, name)
    if len(rows) == 0:
        if allow_empty:
            return []
        raise ParameterError(t"{as_subject(name)} is empty. Pass at least one text, text pair or vector.")
    if isinstance(rows, np.ndarray):
        return _validate_vectors(rows, name, first_row)
    if all(map(_is_number, rows)):
        raise ParameterTypeError(
            t"{as_subject(name)} has one number for each row, such as {reprlib.repr(rows[0])}: class labels or scores, "
            t"not inputs. Pass the texts, or their embeddings in a 2-D array."
        )
    if isinstance(rows[0], Mapping) and "input_ids" in rows[0] and not is_single_input(rows[0]):
        raise _build_token_id_error(name)
    if _as_vector(rows[0]) is not None:
        return _validate_vectors(_stack_vectors(rows, name, first_row), name, first_row)
    return [_validate_text(row, name, index) for index, row in enumerate(rows, first_row)]


def reject_token_ids(rows: Any, name: str) -> None:
    """Raise `ParameterError` if the valid vectors `rows`, as `as_rows` returns them, look like token ids.

    A gate does not call this, since a verdict must not depend on the other rows, and an outlier may be large.
    """
    if np.asarray(rows[0]).dtype.kind in "iu" and _are_large_token_ids(np.asarray(rows)):
        raise _build_token_id_error(name)


def require_same_kind(samples: Samples, name: str, reference: Samples, reference_name: str) -> None:
    """Raise `ParameterError` unless `samples` and `reference` are both texts, or both vectors of one length."""
    actual, expected = _describe_kind(samples), _describe_kind(reference)
    if actual != expected:
        raise ParameterError(
            t"Found {actual} in {as_subject(name)}, but {expected} in {as_subject(reference_name)}. "
            t"Pass both in the same form."
        )


def require_row_count(values: Sized, name: str, row_count: int) -> None:
    """Raise `ParameterError` unless `values` has `row_count` entries."""
    if len(values) != row_count:
        raise ParameterError(
            t"{as_subject(name)} has {len(values):,} entries for {row_count:,} rows. Pass one for each row."
        )


def as_row_values(values: Any, name: str, row_count: int) -> list[Any]:
    """Convert `values` to a list of `row_count` entries. A string is one entry."""
    entries = [values] if isinstance(values, str) else values.tolist() if hasattr(values, "tolist") else list(values)
    require_row_count(entries, name, row_count)
    return entries


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, `pandas.NA` or NaT, without importing pandas. No string is missing."""
    return not isinstance(value, str | int) and (value is None or str(value) in ("nan", "<NA>", "NaT"))


def require_present(value: object, name: str, index: int) -> None:
    """Raise `ParameterError` if `value`, the entry at `index`, is missing."""
    if is_missing(value):
        raise ParameterError(t"Row {index} of {as_subject(name)} is missing. Fill it in, or remove the row.")


def format_name(value: object) -> str:
    """Convert a label or a group's name to text. One missing value turns a column of integers into floats.

    >>> format_name(1.0), format_name("1.0")
    ('1', '1.0')
    """
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def format_cell_name(cell: object) -> str:
    """Like `format_name` for a file's cell, where such a float may have been written out as text.

    >>> format_cell_name(1.0), format_cell_name(" 1.0 "), format_cell_name("v1.0")
    ('1', '1', 'v1.0')
    """
    text = str(cell).strip()
    integer_part = text.removesuffix(".0")
    return integer_part if integer_part.lstrip("-").isdecimal() else text


def as_group_hashes(values: Any, name: str, row_count: int) -> np.ndarray:
    """Convert group names to (rows,) int64 hashes, which can be compared across calls."""
    group_names = []
    for index, value in enumerate(as_row_values(values, name, row_count)):
        require_present(value, name, index)
        group_names.append(format_name(value))
    return hash_texts(group_names)


def as_group_ids(values: Any, name: str, row_count: int) -> np.ndarray:
    """Convert group names to (rows,) consecutive integers from 0, which are valid within this call only."""
    return np.unique(as_group_hashes(values, name, row_count), return_inverse=True)[1]


def _is_indexable(data: Any) -> bool:
    """Recognize a sequence without `__iter__`, such as the `KeyDataset` of transformers."""
    return hasattr(data, "__getitem__") and hasattr(data, "__len__")


def _describe_kind(samples: Samples) -> str:
    return f"vectors of length {samples.shape[1]}" if isinstance(samples, np.ndarray) else "texts"


def _validate_text(row: Any, name: str, index: int) -> Text:
    """Return the text or the pair in `row`: a string, a chat, a pipeline's input dict, or a sequence of two."""
    sides = row
    if isinstance(row, str):
        sides = [row]
    elif is_chat(row):
        sides = [_get_last_user_turn(row, name, index)]
    elif isinstance(row, dict) and "text" in row:
        sides = [row["text"]] if row.get("text_pair") is None else [row["text"], row["text_pair"]]
    elif isinstance(row, dict) and "question" in row:
        sides = [row["question"], row.get("context")]
    elif not isinstance(row, list | tuple | np.ndarray) or len(row) != 2:
        sides = [None]
    for side in sides:
        if not isinstance(side, str):
            raise ParameterTypeError(
                t"Row {index} of {as_subject(name)} is {reprlib.repr(row)}, not a text or a pair of texts. "
                t"Remove the row, or replace it with a string. (Vectors go in a 2-D array, one to a row.)"
            )
        if len(side) > MAX_CHARACTERS:
            raise InputTooLongError(
                t"Row {index} of {as_subject(name)} has {len(side):,} characters; the limit is {MAX_CHARACTERS:,}. "
                t"Split it into shorter texts."
            )
    if len(sides) == 1 and isinstance(sides[0], UserTurn):
        return sides[0]
    texts = [replace_lone_surrogates(str(side)) for side in sides]
    return texts[0] if len(texts) == 1 else (texts[0], texts[1])


def _get_last_user_turn(chat: list[Any], name: str, index: int) -> UserTurn:
    """Return the last user turn of `chat`, with its context."""
    try:
        messages = normalize_chat(chat)
    except ValueError as error:
        raise ParameterTypeError(
            t"Row {index} of {as_subject(name)} is a chat in which {error}. Replace that content with a string."
        ) from None
    turns = [turn for _, turn in iter_user_turns(messages)]
    if not turns:
        raise ParameterError(
            t"Row {index} of {as_subject(name)} is a chat with no turn whose role is 'user', apart from tool results. "
            t"Add the user's message, or pass its text."
        )
    turns[-1].earlier_turns = tuple(turns[:-1])
    return turns[-1]


def _as_vector(row: Any) -> np.ndarray | None:
    """Return `row` as a 1-D numeric array, or None if it is not one."""
    try:
        vector = np.asarray(None if isinstance(row, str) else row)
    except ValueError:
        return None
    return vector if vector.ndim == 1 and vector.dtype.kind in _NUMERIC_KINDS else None


def _stack_vectors(rows: list[Any], name: str, first_row: int) -> np.ndarray:
    vectors: list[Any] = [_as_vector(row) for row in rows]
    for index, vector in enumerate(vectors):
        if vector is None or len(vector) != len(vectors[0]):
            if _are_large_token_ids(vectors[0][None]):
                raise _build_token_id_error(name)
            raise ParameterError(
                t"Row {first_row + index} of {as_subject(name)} is {reprlib.repr(rows[index])}, but the first is a "
                t"vector of {len(vectors[0])} numbers. Give every row as a vector of that length."
            )
    return np.stack(vectors)


def _validate_vectors(vectors: np.ndarray, name: str, first_row: int) -> np.ndarray:
    """Return `vectors` as float32 or float64, if every coordinate is within `MAX_COORDINATE`."""
    if vectors.shape[1] == 0:
        raise ParameterError(t"The vectors of {as_subject(name)} are empty. Give each at least one number.")
    if _are_ids_or_padding(vectors) and vectors.min() == _IGNORE_INDEX:
        raise _build_token_id_error(name)
    if vectors.dtype not in (np.float32, np.float64):
        vectors = vectors.astype(np.float64)
    is_valid = (vectors.max(axis=1) <= MAX_COORDINATE) & (vectors.min(axis=1) >= -MAX_COORDINATE)
    if not is_valid.all():
        raise ParameterError(
            t"Row {first_row + is_valid.argmin()} of {as_subject(name)} holds NaN, infinity or a number beyond "
            t"{MAX_COORDINATE:g}. Remove the row, or compute its vector again."
        )
    return vectors


def _are_ids_or_padding(vectors: np.ndarray) -> bool:
    """Return whether `vectors` are integers with no negative but -100. Quantized embeddings have other negatives."""
    return vectors.dtype.kind in "iu" and not ((vectors < 0) & (vectors != _IGNORE_INDEX)).any()


def _are_large_token_ids(vectors: np.ndarray) -> bool:
    """Return whether (rows, dimensions) `vectors` have more than two columns, of which at least two hold large ids."""
    large_column_count = int((vectors > _MAX_INTEGER_COORDINATE).any(axis=0).sum())
    return _are_ids_or_padding(vectors) and vectors.shape[1] > 2 and large_column_count >= 2


def _build_token_id_error(name: str) -> ParameterError:
    return ParameterError(
        t"{as_subject(name)} holds token ids or labels, not embeddings. Pass the texts, which `tokenizer.batch_decode` "
        t"restores. If these integers really are vectors, pass them as floats."
    )


def _is_number(row: object) -> bool:
    return (
        (isinstance(row, Real) or getattr(row, "ndim", None) == 0) and not isinstance(row, str) and not is_missing(row)
    )
