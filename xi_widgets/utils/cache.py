"""A thread-safe least-recently-used cache."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, cast

_LOCK = Lock()


class LRUCache:
    """An LRU cache that stores only completed results, so an interrupt leaves it consistent.

    Computation holds no lock: two threads that request the same key both compute it.
    """

    def __init__(self, max_entries: int) -> None:
        self._max_entries = max_entries
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def __contains__(self, key: Hashable) -> bool:
        return key in self._entries

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value cached for `key`, calling `compute` on a miss."""
        with _LOCK:
            if key in self._entries:
                self._entries.move_to_end(key)
                return cast(T, self._entries[key])
        value = compute()
        self.set(key, value)
        return value

    def set(self, key: Hashable, value: object) -> None:
        with _LOCK:
            self._entries[key] = value
            if len(self._entries) > self._max_entries:
                self._entries.popitem(last=False)

    def evict(self, predicate: Callable[[Any], bool]) -> None:
        """Remove the entries whose key satisfies `predicate`."""
        with _LOCK:
            for key in list(filter(predicate, self._entries)):
                del self._entries[key]
