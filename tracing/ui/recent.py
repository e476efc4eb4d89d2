"""A small cache for what the page has open."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class _Cell:
    weight: int
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: list[Any] = field(default_factory=list)


class Recent:
    """The last few values by key, up to a total weight. Two threads make one value only once."""

    def __init__(self, size: int, heaviest: int = 0) -> None:
        self._size, self._heaviest, self._lock = size, heaviest, threading.Lock()
        self._cells: OrderedDict[Hashable, _Cell] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], Any], weight: int = 0) -> Any:
        with self._lock:
            cells = self._cells
            cell = cells.setdefault(key, _Cell(weight))
            cells.move_to_end(key)
            most = max(weight, self._heaviest)
            while len(cells) > self._size or sum(one.weight for one in cells.values()) > most:
                cells.popitem(last=False)
        with cell.lock:
            cell.value = cell.value or [make()]
            return cell.value[0]
