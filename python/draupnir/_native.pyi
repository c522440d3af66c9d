from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any, Self, final

from ._errors import Diagnostic

__all__ = ["Budget", "Program", "Relation", "__version__", "command"]
__version__: str

@final
class Budget:
    """Memory and scratch space that several runs share, with the results that they leave."""

    def __new__(
        cls, memory: int | str, *, temp_dir: str | PathLike[str] | None = None, max_disk: int | str | None = None
    ) -> Self: ...

@final
class Relation:
    """An output relation, or those of its rows that have a key. The rows stay in the engine, inside its budget."""

    @property
    def name(self) -> str: ...
    @property
    def columns(self) -> tuple[str, ...]: ...
    def lookup(self, *leading: object, **named: object) -> Relation:
        """The rows that have these values in their leading columns, and in the named ones."""

    def __contains__(self, row: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[tuple[Any, ...]]: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Program:
    def __new__(cls, name: str | PathLike[str], text: str | None, options: Mapping[str, object]) -> Self: ...
    def warnings(self) -> tuple[Diagnostic, ...]: ...
    def eval(
        self, inputs: list[tuple[str, object]], keywords: Mapping[str, object]
    ) -> tuple[list[Relation], list[tuple[str, int]], tuple[Diagnostic, ...]]: ...

def command(arguments: list[str]) -> int: ...
