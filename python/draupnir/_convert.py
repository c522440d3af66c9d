"""Turns other values into those that the native half knows: numbers, strings, bytes, None, lists and dicts.

A value gets the text that it has when it comes through Arrow. NumPy and pandas are not imported, since a value of
theirs means that they already are.
"""

import dataclasses
import datetime
import decimal
import enum
import functools
import operator
import os
import sys
import uuid
from collections.abc import Callable, Mapping
from typing import Any

Converter = Callable[[Any], object]

# A decimal whose exponent is beyond this keeps it, and is not written out. Arrow's widest has 76 digits.
_MOST_DIGITS = 76


@functools.lru_cache(maxsize=256)
def converter(kind: Any) -> Converter:
    """The function for the values of a type."""
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return lambda value: {name: getattr(value, name) for name in names}
    if issubclass(kind, tuple) and hasattr(kind, "_fields"):
        return lambda value: dict(zip(value._fields, value, strict=True))
    for base, convert in _converters():
        if issubclass(kind, base):
            return convert
    return _refuse


def _converters() -> list[tuple[Any, Converter]]:
    """The first whose type fits is taken."""
    known: list[tuple[Any, Converter]] = []
    if numpy := sys.modules.get("numpy"):
        known += [
            (numpy.datetime64, _datetime64),
            (numpy.timedelta64, _refuse),
            (numpy.floating, float),
            (numpy.ndarray | numpy.void, _array),
            (numpy.number | numpy.bool_, operator.methodcaller("item")),
        ]
    if pandas := sys.modules.get("pandas"):
        known += [(type(pandas.NA) | type(pandas.NaT), lambda _: None), (pandas.Series, _series)]
    if pyarrow := sys.modules.get("pyarrow"):
        known += [(pyarrow.Scalar, operator.methodcaller("as_py"))]
    return [
        *known,
        (tuple, list),
        (Mapping, dict),
        (datetime.datetime, _datetime),
        (datetime.date, operator.methodcaller("isoformat")),
        (datetime.time, _time),
        (decimal.Decimal, _decimal),
        (uuid.UUID, str),
        (enum.Enum, operator.attrgetter("name")),
        (os.PathLike, os.fspath),
        (bytearray | memoryview, bytes),
    ]


def _refuse(value: object) -> object:
    raise TypeError(f"a value of type `{type(value).__name__}` is no number, string, date, tuple, dict or Branch")


def _trim(text: str) -> str:
    """Leaves a fraction of a second with 0, 3, 6 or 9 digits, as few as it needs."""
    whole, _, fraction = text.partition(".")
    while fraction.endswith("000"):
        fraction = fraction[:-3]
    return f"{whole}.{fraction}" if fraction else whole


def _datetime(value: datetime.datetime) -> str:
    if value.utcoffset() is None:
        return _trim(value.isoformat(" "))
    return _trim(value.astimezone(datetime.UTC).replace(tzinfo=None).isoformat(" ")) + "+00"


def _time(value: datetime.time) -> str:
    if value.utcoffset() is not None:
        raise ValueError(f"the time {value} has a zone, but no date by which to give it in UTC")
    return _trim(value.isoformat())


def _datetime64(value: Any) -> str | None:
    if value != value:
        return None
    unit, _ = sys.modules["numpy"].datetime_data(value.dtype)
    if unit in ("Y", "M", "W", "D"):
        return str(value.astype("datetime64[D]"))
    return _trim(str(value.astype("datetime64[s]") if unit in ("h", "m") else value).replace("T", " "))


def _decimal(value: decimal.Decimal) -> object:
    if not value.is_finite():
        return float(value)
    return format(value, "f") if abs(value.adjusted()) <= _MOST_DIGITS else str(value)


def _array(value: Any) -> object:
    """`tolist` would drop the names of fields, and give a time in nanoseconds as an integer."""
    if value.dtype.names is None and value.dtype.kind not in "mM":
        return value.tolist()
    if value.ndim > 0:
        return list(value)
    return value[()] if value.dtype.names is None else {name: value[name] for name in value.dtype.names}


def _series(value: Any) -> object:
    """A row of a data frame, whose labels are the names of its columns, unless they only count them."""
    labels = list(value.index)
    if labels == list(range(len(labels))):
        return list(value)
    if len(set(labels)) < len(labels):
        raise ValueError(f"a Series has a label twice: {labels}")
    return dict(zip(labels, value, strict=True))
