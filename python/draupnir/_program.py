"""Compiling and running programs."""

import difflib
import numbers
import warnings
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from typing import Any, Protocol, Self, TypedDict, Unpack, cast

from . import _native
from ._errors import Diagnostic, DraupnirWarning, OptionError
from ._native import Budget, Relation
from ._values import Progress

Path = str | PathLike[str]


class ArrowStream(Protocol):
    """A table of pandas, Polars, PyArrow or DuckDB, or anything else with the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Inputs = Mapping[str, Iterable[object] | ArrowStream | Path]


class Results(dict[str, Relation]):
    """The `.output` relations of a run, by name."""

    sizes: dict[str, int]
    """The number of rows of each relation that `.printsize` names."""


class ProgramOptions(TypedDict, total=False):
    """How the text of a program is read."""

    functors: Mapping[str, Callable[..., object]] | None
    io_functors: Iterable[str] | None
    include_dirs: Iterable[Path] | None
    macros: Mapping[str, object] | None
    word_size: int | None
    sandbox: bool | None


class RunOptions(TypedDict, total=False):
    """The resources of a run."""

    memory: int | str | None
    threads: int | None
    temp_dir: Path | None
    max_disk: int | str | None
    budget: Budget | None
    timeout: float | None
    fact_dir: Path | None
    sorted: bool | None
    progress: Callable[[Progress], object] | None


class AllOptions(ProgramOptions, RunOptions, total=False):
    """Those of a program that is run once."""


# For each option, the types that it takes besides None, and what a message calls them.
_TYPES: dict[str, tuple[Any, str]] = {
    "functors": (Mapping, "a dict of functions"),
    "io_functors": (Iterable, "some names of functors"),
    "include_dirs": (Iterable | PathLike, "some paths"),
    "macros": (Mapping, "a dict"),
    "word_size": (numbers.Integral, "32 or 64"),
    "sandbox": (bool, "True or False"),
    "memory": (numbers.Integral | str, 'a number of bytes, or a string such as "512M"'),
    "threads": (numbers.Integral, "an integer"),
    "temp_dir": (str | PathLike, "a path"),
    "max_disk": (numbers.Integral | str, 'a number of bytes, or a string such as "20G"'),
    "budget": (Budget, "a `draupnir.Budget`"),
    "timeout": (numbers.Real, "a number of seconds"),
    "fact_dir": (str | PathLike, "a path"),
    "sorted": (bool, "True or False"),
    "progress": (Callable, "a function"),
}


class Program:
    """A program that passed every static check. It can be run any number of times, and from many threads at once.

    functors: a function for each `.functor`, by name.
    io_functors: the names of those that do I/O. No rule may call one, directly or through a `.fun`.
    include_dirs: where `#include` looks.
    macros: what is `#define`d before the text.
    word_size: the width of numbers, 32 or 64.
    sandbox: confines a program that is not trusted to `include_dirs` and `fact_dir`, and limits its runs.
    """

    def __init__(self, rules: str, *, name: str = "<rules>", **options: Unpack[ProgramOptions]) -> None:
        self._compiled = _compile(name, _text(rules), options)

    @classmethod
    def from_file(cls, path: Path, **options: Unpack[ProgramOptions]) -> Self:
        """Reads the rules from a file."""
        program = cls.__new__(cls)
        program._compiled = _compile(path, None, options)
        return program

    @property
    def warnings(self) -> tuple[Diagnostic, ...]:
        """What the checks found odd but legal."""
        return self._compiled.warnings()

    def eval(self, inputs: Inputs | None = None, **options: Unpack[RunOptions]) -> Results:
        """Evaluates the rules, and gives the `.output` relations by name.

        inputs: for each of some relations a data frame, an iterable of rows, or the path of a file.
        memory: the budget, in bytes or as "512M". What does not fit goes to scratch files.
        threads: the most that work at once.
        temp_dir, max_disk: the folder of the scratch files, and their limit.
        budget: a `Budget` to share with other runs.
        timeout: in seconds.
        fact_dir: where each `.input` that has no entry in `inputs` is read from.
        sorted: whether rows come in the order of their values.
        progress: is called with a `Progress` twenty times a second. What it raises stops the run.
        """
        return _run(self._compiled, inputs, options)


def eval(rules: str, inputs: Inputs | None = None, **options: Unpack[AllOptions]) -> Results:
    """Compiles some rules and evaluates them once. It takes the options of `Program` and of `Program.eval`."""
    own = {key: value for key, value in options.items() if key in ProgramOptions.__annotations__}
    others = {key: value for key, value in options.items() if key not in own}
    return _run(_compile("<rules>", _text(rules), cast(ProgramOptions, own)), inputs, others)


def _text(rules: object) -> str:
    if not isinstance(rules, str):
        raise TypeError(f"the rules must be a string, not `{type(rules).__name__}`; `Program.from_file` reads a file")
    return rules


def _settings(options: ProgramOptions) -> Mapping[str, object]:
    _check(options, ProgramOptions.__annotations__)
    functors, folders, word_size = options.get("functors") or {}, options.get("include_dirs"), options.get("word_size")
    if word_size not in (None, 32, 64):
        raise OptionError(f"error: the word size must be 32 or 64, not {word_size!r}")
    for key, functor in functors.items():
        if not callable(functor):
            raise TypeError(f"the functor `{key}` is not callable")
    return {
        "functors": list(functors.items()),
        "io_functors": _io_functors(options.get("io_functors") or (), functors),
        "include_dirs": [folders] if isinstance(folders, str | PathLike) else list(folders or ()),
        "macros": [(key, str(body)) for key, body in (options.get("macros") or {}).items()],
        "is_narrow": word_size == 32,
        "sandbox": bool(options.get("sandbox")),
    }


def _io_functors(given: Iterable[str], functors: Mapping[str, object]) -> list[str]:
    names = [given] if isinstance(given, str) else list(given)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"`io_functors` must hold names, not `{type(name).__name__}`")
        # A misspelt name would leave its functor taken for pure.
        if name not in functors:
            raise OptionError(f"error: `io_functors` names `{name}`, which is not in `functors`")
    return names


def _compile(name: Path, rules: str | None, options: ProgramOptions) -> _native.Program:
    compiled = _native.Program(name, rules, _settings(options))
    # Whether a relation stays empty depends on the inputs, so each run says that.
    _warn(warning for warning in compiled.warnings() if warning.name != "no-rules-nor-facts")
    return compiled


def _keywords(options: Mapping[str, object]) -> Mapping[str, object]:
    _check(options, RunOptions.__annotations__)
    return {key: options.get(key) for key in RunOptions.__annotations__}


def _sources(inputs: Inputs | None) -> list[tuple[str, object]]:
    if not isinstance(inputs, Mapping | None):
        raise TypeError(f"the inputs must be a dict from relations to their rows, not `{type(inputs).__name__}`")
    return list((inputs or {}).items())


def _run(compiled: _native.Program, inputs: Inputs | None, options: Mapping[str, object]) -> Results:
    relations, sizes, found = compiled.eval(_sources(inputs), _keywords(options))
    _warn(found)
    results = Results((relation.name, relation) for relation in relations)
    results.sizes = dict(sizes)
    return results


def _check(options: Mapping[str, object], known: Mapping[str, object]) -> None:
    for key, value in options.items():
        if key == "columns":
            raise TypeError(
                "there is no option 'columns': an input is matched by name, so rename or select its columns"
            )
        if key not in known:
            meant = "".join(f"; did you mean {it!r}?" for it in difflib.get_close_matches(key, known, 1))
            raise TypeError(f"unexpected keyword argument {key!r}{meant}")
        types, wanted = _TYPES[key]
        if value is not None and not isinstance(value, types):
            raise TypeError(f"`{key}` must be {wanted}, not `{type(value).__name__}`")


def _warn(diagnostics: Iterable[Diagnostic], depth: int = 4) -> None:
    for diagnostic in diagnostics:
        warnings.warn(diagnostic.rendered.removeprefix("warning: "), DraupnirWarning, stacklevel=depth)
