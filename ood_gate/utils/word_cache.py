"""A bounded cache of a function of words."""

from collections.abc import Callable
from typing import Any

_MAX_WORDS = 100_000
_MAX_WORD_LENGTH = 40  # characters; longer ones seldom repeat, and could take any amount of memory


class WordCache[Value](dict[str, Value]):
    """`cache[word]` is `function(word)`. A hit costs one dict lookup, and a pickle holds no word.

    >>> cache = WordCache(len)
    >>> cache["card"], "card" in cache
    (4, True)
    """

    def __init__(self, function: Callable[[str], Value]) -> None:
        self._function = function

    def __missing__(self, word: str) -> Value:
        value = self._function(word)
        if len(self) >= _MAX_WORDS:
            self.clear()
        if len(word) <= _MAX_WORD_LENGTH:
            self[word] = value
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._function,)
