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
    filled: bool = False
    value: Any = None


class Recent:
    """The last few values by key, up to a total weight. Two threads make one value only once."""

    def __init__(self, size: int, max_weight: int = 0) -> None:
        self._size = size
        self._max_weight = max_weight
        self._lock = threading.Lock()
        self._cells: OrderedDict[Hashable, _Cell] = OrderedDict()  # the last used comes last

    def get(self, key: Hashable, make: Callable[[], Any], weight: int = 0) -> Any:
        """The value for a key, which `make` gives if it is not held."""
        with self._lock:
            cell = self._cells.setdefault(key, _Cell(weight))
            self._cells.move_to_end(key)
            max_weight = max(weight, self._max_weight)  # the newest is held, however heavy
            while len(self._cells) > self._size or self._total_weight() > max_weight:
                self._cells.popitem(last=False)
        with cell.lock:
            if not cell.filled:
                cell.value = make()
                cell.filled = True
            return cell.value

    def _total_weight(self) -> int:
        return sum(cell.weight for cell in self._cells.values())
