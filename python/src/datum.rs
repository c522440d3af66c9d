//! A value on its way between Python and the engine, in a form that needs no GIL.

use std::fmt;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

/// The engine's own limit, which also stops at a list that holds itself.
const DEEPEST: usize = 128;

pub enum Datum {
    Nil,
    Truth(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(String),
    Decimal(String),
    Bytes(Vec<u8>),
    List(Vec<Datum>),
    Named(Vec<(String, Datum)>),
    /// The name of a branch, and the list of its fields.
    Branch(Box<(String, Datum)>),
}

fn branch_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static BRANCH: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    BRANCH.import(py, "draupnir._values", "Branch")
}

impl Datum {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::at_depth(object, 0)
    }

    /// The engine would take a bare branch for a row with one named field.
    pub fn into_row(self) -> Self {
        if matches!(self, Self::Branch(_)) { Self::List(vec![self]) } else { self }
    }

    /// Roughly, the bytes of its texts.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) | Self::Decimal(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(Self::text_bytes).sum::<usize>() + items.len(),
            Self::Named(fields) => fields.iter().map(|(name, field)| name.len() + field.text_bytes()).sum(),
            Self::Branch(branch) => branch.0.len() + branch.1.text_bytes(),
            _ => 0,
        }
    }

    fn at_depth(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        if depth > DEEPEST {
            return Err(PyValueError::new_err(format!("a value is nested more than {DEEPEST} deep")));
        }
        if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            return tuple.iter().map(|item| Self::at_depth(&item, depth + 1)).collect::<PyResult<_>>().map(Self::List);
        }
        if let Ok(truth) = object.cast::<PyBool>() {
            return Ok(Self::Truth(truth.is_true()));
        }
        if object.is_instance_of::<PyInt>() {
            // An integer that fits no word is handed over as its digits, which a symbol takes and a number refuses.
            let wide = |_| object.extract().map(Self::Unsigned).or_else(|_| Self::of(object.str()?.as_any()));
            return object.extract().map(Self::Signed).or_else(wide);
        }
        if let Ok(text) = object.cast::<PyString>() {
            return Ok(Self::Text(text.to_str()?.to_owned()));
        }
        if let Ok(float) = object.cast::<PyFloat>() {
            return Ok(Self::Float(float.value()));
        }
        if let Ok(bytes) = object.cast::<PyBytes>() {
            return Ok(Self::Bytes(bytes.as_bytes().to_owned()));
        }
        if object.is_none() { Ok(Self::Nil) } else { Self::of_other(object, depth + 1) }
    }

    /// Converts an object of a less usual type. `depth` is that of the values inside it.
    #[inline(never)]
    fn of_other(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        static CONVERTER: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        static DECIMAL: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let py = object.py();
        let field = |(name, value): (Bound<'_, PyAny>, _)| match name.extract() {
            Ok(name) => Ok((name, Self::at_depth(&value, depth)?)),
            Err(_) => Err(PyTypeError::new_err(format!("the name of a field must be a string, not {name:?}"))),
        };
        if let Ok(list) = object.cast::<PyList>() {
            return list.iter().map(|item| Self::at_depth(&item, depth)).collect::<PyResult<_>>().map(Self::List);
        }
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            // A conversion may run code that changes the dict.
            let fields: Vec<_> = dict.iter().collect();
            return fields.into_iter().map(field).collect::<PyResult<_>>().map(Self::Named);
        }
        if object.is_instance(branch_type(py)?)? {
            let branch = (object.getattr(intern!(py, "name"))?, object.getattr(intern!(py, "fields"))?);
            return Ok(Self::Branch(Box::new(field(branch)?)));
        }
        let convert = CONVERTER.import(py, "draupnir._convert", "converter")?.call1((object.get_type(),))?;
        let plain = convert.call1((object,))?;
        // What is not yet plain counts as a level, so that a chain of conversions ends.
        let is_plain = plain.is_exact_instance_of::<PyDict>() || plain.is_instance_of::<PyList>();
        Ok(match Self::at_depth(&plain, depth - usize::from(is_plain))? {
            Self::Text(digits) if object.is_instance(DECIMAL.import(py, "decimal", "Decimal")?)? => {
                Self::Decimal(digits)
            }
            other => other,
        })
    }
}

impl<'py> IntoPyObject<'py> for &Datum {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        match self {
            Datum::Nil => Ok(py.None().into_bound(py)),
            Datum::Truth(truth) => truth.into_bound_py_any(py),
            Datum::Signed(integer) => integer.into_bound_py_any(py),
            Datum::Unsigned(integer) => integer.into_bound_py_any(py),
            Datum::Float(float) => float.into_bound_py_any(py),
            Datum::Text(text) | Datum::Decimal(text) => text.into_bound_py_any(py),
            Datum::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Datum::List(items) => Ok(PyTuple::new(py, items)?.into_any()),
            Datum::Named(fields) => Ok(fields.iter().map(|(name, field)| (name, field)).into_py_dict(py)?.into_any()),
            Datum::Branch(branch) => branch_type(py)?.call1((&branch.0, &branch.1)),
        }
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Nil => out.serialize_none(),
            Self::Truth(truth) => out.serialize_bool(*truth),
            Self::Signed(integer) => out.serialize_i64(*integer),
            Self::Unsigned(integer) => out.serialize_u64(*integer),
            Self::Float(float) => out.serialize_f64(*float),
            Self::Text(text) => out.serialize_str(text),
            Self::Decimal(digits) => out.serialize_newtype_struct("Decimal", digits),
            Self::Bytes(bytes) => out.serialize_bytes(bytes),
            Self::List(items) => out.collect_seq(items),
            Self::Named(fields) => out.collect_map(fields.iter().map(|(name, field)| (name, field))),
            Self::Branch(branch) => out.collect_map([(&branch.0, &branch.1)]),
        }
    }
}

impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
        source.deserialize_any(AnyDatum)
    }
}

struct AnyDatum;

macro_rules! scalars {
    ($($method:ident($type:ty) => $variant:ident)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Datum, E> {
            Ok(Datum::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyDatum {
    type Value = Datum;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    scalars! {
        visit_i64(i64) => Signed
        visit_u64(u64) => Unsigned
        visit_f64(f64) => Float
        visit_str(&str) => Text
        visit_bytes(&[u8]) => Bytes
    }

    fn visit_none<E>(self) -> Result<Datum, E> {
        Ok(Datum::Nil)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut source: A) -> Result<Datum, A::Error> {
        let mut items = Vec::with_capacity(source.size_hint().unwrap_or(0));
        while let Some(item) = source.next_element()? {
            items.push(item);
        }
        Ok(Datum::List(items))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut source: A) -> Result<Datum, A::Error> {
        let branch = source.next_entry()?.ok_or_else(|| de::Error::custom("a branch has no name"))?;
        Ok(Datum::Branch(Box::new(branch)))
    }
}
