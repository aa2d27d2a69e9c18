"""What a result that is a table offers in a notebook."""

from abc import ABC, abstractmethod
from typing import Any


class Tabular(ABC):
    @abstractmethod
    def to_pandas(self) -> Any: ...

    def to_xarray(self) -> Any:
        """The table of `to_pandas`, with a variable for each column."""
        return self.to_pandas().to_xarray()
