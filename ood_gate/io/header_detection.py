"""Detect the header row of a grid: a column name is an outlier among the values below it, and a data cell is not."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from ood_gate.io.cells import get_value_pattern, has_text_column_name
from ood_gate.io.errors import ReadError
from ood_gate.io.rows import ReadOptions
from ood_gate.utils.validation import MISSING_MARKERS

TextRow = list[str]  # a row's cells as stripped strings, without trailing empty ones

# A row's header score sums those of its cells. `_STRONG_SCORE` makes it a header, and `_WEAK_SCORE` ambiguous.
_DECISIVE_SCORE = 100_000  # outweighs any number of columns
_STRONG_SCORE = 2
_WEAK_SCORE = 1

_MAX_TITLE_ROWS = 20
_MAX_QUESTION_LENGTH = 200
_MAX_SUBHEADER_ROWS = 2  # as in an export from Qualtrics
_MISSING_TEXTS = MISSING_MARKERS | {"?"}
_NUMBER_OR_DATE = re.compile(r"year|0[^a-z]*")  # matches value patterns; capitals are the T, Z and PM of times
_SURVEY_PRONOUN = re.compile(r"\b(you|your|we|us|our)\b", re.IGNORECASE)
_RESPONDENT_PRONOUN = re.compile(r"\b(i|me|my)\b", re.IGNORECASE)


def find_header_rows(rows: Sequence[TextRow], row_numbers: Sequence[int], options: ReadOptions) -> range:
    """Return the indices of the header and of any rows of units below it, among a grid's first non-empty `rows`.

    Raises:
        ReadError: The best candidate is ambiguous, and `options.header` is None.
    """
    if options.header is False:
        return range(0)
    index, score = _find_best_candidate(rows, row_numbers, options)
    if not options.header and score < _WEAK_SCORE:
        return range(0)
    if not options.header and score < _STRONG_SCORE:
        excerpt = max(rows[index], key=len)[:80]
        raise ReadError(f"row {row_numbers[index]} ({excerpt!r}) could be a header or data. Say which it is.", "header")
    stop = index + 1
    while stop <= index + _MAX_SUBHEADER_ROWS and _starts_with_units(rows[stop:]):
        stop += 1
    return range(index, stop)


def _find_best_candidate(rows: Sequence[TextRow], row_numbers: Sequence[int], options: ReadOptions) -> tuple[int, int]:
    """Return the index and header score of the best row that is preceded only by possible title rows."""
    median_length = median(map(len, rows))
    first_full_index = next(index for index, row in enumerate(rows) if len(row) >= median_length)
    named = {index for index, row in enumerate(rows[:_MAX_TITLE_ROWS]) if has_text_column_name(row, options.columns)}
    after_gap = {index for index in range(1, len(rows)) if row_numbers[index] > row_numbers[index - 1] + 1}
    # A single cell below the first three rows is data, whatever it says.
    plausible = {index for index in named | after_gap if index <= 2 or len(rows[index]) > 1}
    candidates = {0, first_full_index, *plausible}.intersection(range(_MAX_TITLE_ROWS))
    ranks = {}
    for index, row in enumerate(rows[: max(candidates) + 1]):
        score = _score_row(row, rows[index + 1 :], options)
        is_full = index >= first_full_index
        if index in (0, first_full_index) or (index in candidates and score >= _STRONG_SCORE):
            # A title scores like a header, so the later row wins a tie. A repeated header counts for its first copy.
            ranks[rows.index(row)] = (min(max(score, 0), _STRONG_SCORE), is_full, index in named, index)
        if is_full and score <= -_STRONG_SCORE:
            break  # this row is data
    best_index = max(ranks, key=ranks.__getitem__)
    return best_index, ranks[best_index][0]


def _score_row(row: TextRow, rows_below: Sequence[TextRow], options: ReadOptions) -> int:
    """Sum the header scores of the cells of `row`."""
    if row == [str(index) for index in range(len(row))]:
        return _STRONG_SCORE  # pandas numbers the columns that have no name
    if len(row) > 1 or has_text_column_name(row, options.columns):
        # Concatenated files repeat their header. A repeated single cell is a frequent duplicate text instead.
        rows_below = [other for other in rows_below if other != row]
    scores = [_score_cell(text, _get_column_values(rows_below, index), options) for index, text in enumerate(row)]
    if not row[0] and all(other[0].isdecimal() for other in rows_below):
        scores.append(_STRONG_SCORE)  # the index column of pandas has no name
    return sum(scores)


def _score_cell(text: str, values: list[str], options: ReadOptions) -> int:
    """Score `text` as the name of the column of `values`. A negative score indicates data."""
    pattern_counts = Counter(map(get_value_pattern, values))
    is_categorical = 0 < 2 * len(pattern_counts) <= len(values)  # then "question" or "comment" may be a label
    if has_text_column_name([text], options.columns) and not is_categorical:
        return _DECISIVE_SCORE
    if text.casefold() in _MISSING_TEXTS or not values:
        return 0
    if get_value_pattern(text) in pattern_counts:
        return -_STRONG_SCORE
    # The fraction of singletons is the Good-Turing estimate of the probability that a data cell has a new pattern.
    singleton_count = sum(count == 1 for count in pattern_counts.values())
    if singleton_count <= 0.02 * len(values) or _is_text_above_numbers(text, values):
        return _STRONG_SCORE
    return _score_free_text_cell(text, values)


def _score_free_text_cell(text: str, values: list[str]) -> int:
    """Score `text` by its features of a column name or survey question, and by how few of `values` share them."""
    max_name_length = min(len(text), median(map(len, values)) / 2)
    features = _extract_name_features(text, max_name_length)
    if not features or len(text) > _MAX_QUESTION_LENGTH:
        return -_WEAK_SCORE
    match_count = sum(features <= _extract_name_features(value, max_name_length) for value in values)
    if len(features) > 1 and match_count <= 0.01 * len(values):
        return _STRONG_SCORE
    p_value = (match_count + 1) / (len(values) + 1)
    is_informative = len(features) > 1 or "question" in features
    return _WEAK_SCORE if is_informative and p_value <= 0.1 * len(features) else 0


def _extract_name_features(text: str, max_name_length: float) -> set[str]:
    features = {
        "short": len(text) <= max_name_length and len(text.split()) <= 3,
        "identifier": text.isidentifier() and text.isascii(),
        "unpunctuated": text[-1].isalnum(),
        "question": text.endswith(("?", ":", "\N{FULLWIDTH QUESTION MARK}")),
        "survey pronoun": _SURVEY_PRONOUN.search(text) and not _RESPONDENT_PRONOUN.search(text),
    }
    return {name for name, is_present in features.items() if is_present}


def _starts_with_units(rows: Sequence[TextRow]) -> bool:
    """Return whether the first of `rows` has two distinct texts above numeric columns, or one and no other text."""
    units, other_texts = set(), set()
    for index, text in enumerate(rows[0] if rows else []):
        is_unit = _is_text_above_numbers(text, _get_column_values(rows[_MAX_SUBHEADER_ROWS:], index))
        if is_unit and (text == "-" or text.casefold() not in _MISSING_TEXTS):
            units.add(text)
        elif text and not text.startswith(("(", "[")):
            other_texts.add(text)
    return len(units) > bool(other_texts) and not any(map(_is_number_or_date, other_texts))


def _is_text_above_numbers(text: str, values: list[str]) -> bool:
    is_numeric_column = bool(values) and all(map(_is_number_or_date, values))
    return is_numeric_column and not text[:1].isdigit() and not _is_number_or_date(text)


def _is_number_or_date(text: str) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(get_value_pattern(text)))


def _get_column_values(rows: Sequence[TextRow], column_index: int) -> list[str]:
    """Return the non-missing values of `rows` at `column_index`."""
    values = (row[column_index] for row in rows if column_index < len(row))
    return [value for value in values if value.casefold() not in _MISSING_TEXTS]
