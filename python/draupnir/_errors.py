"""The exceptions and the warning."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._database import Proof


@dataclass(frozen=True, kw_only=True)
class Diagnostic:
    """One error or warning. Lines and columns count from 1, and the end is just after what is wrong."""

    is_error: bool
    message: str
    hint: str | None
    name: str | None
    file: str | None
    line: int | None
    column: int | None
    end_line: int | None
    end_column: int | None
    rendered: str

    def __str__(self) -> str:
        return self.rendered


class Error(Exception):
    """Why a program was refused, or a run failed. Its text is what the command would print."""

    diagnostics: tuple[Diagnostic, ...] = ()
    committed: bool = False
    """Whether a commit stands in spite of it. That can be so only for an `UnsyncedError`."""


class ProgramError(Error):
    """The program breaks a rule of the language."""


class DataError(Error, ValueError):
    """An input holds something that is no row of its relation, or a key does not fit its columns."""


class EvaluationError(Error):
    """An operation failed, such as a division by zero. If it was a functor, its exception is the cause."""


class FileError(Error, OSError):
    """A file could not be opened, read or written."""


class MissingFileError(FileError, FileNotFoundError):
    """A file does not exist."""


class UnsyncedError(FileError):
    """The disk failed in the last step of a commit. `committed` says whether that stands, and a crash may change it."""


class BudgetError(Error):
    """The job does not fit in its memory, or in its limit on scratch files."""


class OptionError(Error, ValueError):
    """An option has a value that cannot be used, or an input names no relation."""


class TimeLimitError(Error, TimeoutError):
    """The run has reached its timeout."""


class SandboxError(Error):
    """A program in a sandbox reaches outside it."""


class LockedError(Error):
    """Another writer has the database."""


class NoProofError(Error, LookupError):
    """The fact that a proof is asked for does not hold."""

    why_not: "Proof | None" = None
    """Where each rule fails to give the fact. A pattern such as `path(x, x)` has none."""


class DraupnirWarning(UserWarning):
    """Something in a program or in its data is legal, but looks like a mistake."""


# Tracebacks and pickles then use the public names.
for _class in (Diagnostic, Error, *Error.__subclasses__(), *FileError.__subclasses__(), DraupnirWarning):
    _class.__module__ = "draupnir"
