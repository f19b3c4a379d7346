"""Results that come a row at a time."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from tfscan.core.errors import UsageError

if TYPE_CHECKING:
    import pandas as pd

Row = TypeVar("Row", bound=tuple[Any, ...])


class Rows(Iterator[Row]):
    """A lazy iterator of rows. Nothing is read or scored, and `columns` may change, until the first is asked for."""

    def __init__(self, kind: type[Row], produce: Callable[["Rows[Row]"], Generator[Row, None, None]]) -> None:
        self._types = dict(kind.__annotations__)
        self.columns, self.statuses = list(self._types), Counter[str]()
        self._rows, self._has_begun = produce(self), False

    def __next__(self) -> Row:
        self._has_begun = True
        return next(self._rows)

    def close(self) -> None:
        self._rows.close()

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        if self._has_begun:
            raise UsageError("These rows have been read already. Keep the DataFrame or the list, or call again.")
        numbers = {name: kind for name, kind in self._types.items() if {int, float} & {kind, *get_args(kind)}}
        types = {name: "float64" if float in (kind, *get_args(kind)) else "Int64" for name, kind in numbers.items()}
        return pd.DataFrame(list(self), columns=list(self._types)).astype(types)[self.columns]
