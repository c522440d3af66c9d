//! A value on its way between Python and the engine, in a form that needs no GIL.

use std::fmt;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyMapping, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, intern};
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::ser::{Serialize, Serializer};

/// The engine's own limit, which also stops at a list that holds itself.
const DEEPEST: usize = 1000;

pub enum Datum {
    Nil,
    Truth(bool),
    Signed(i64),
    Unsigned(u64),
    Float(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Datum>),
    /// Fields by name, or the name of a branch with the list of its fields.
    Named(Vec<(String, Datum)>),
}

fn branch_type(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static BRANCH: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    BRANCH.import(py, "draupnir._values", "Branch")
}

impl Datum {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        Self::at_depth(object, 0)
    }

    /// Roughly, the bytes of its texts.
    pub fn text_bytes(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(Self::text_bytes).sum::<usize>() + items.len(),
            Self::Named(fields) => fields.iter().map(|(name, field)| name.len() + field.text_bytes()).sum(),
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
            // One that fits no word is handed over as its digits, which a symbol takes and a number refuses.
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
        if object.is_none() { Ok(Self::Nil) } else { Self::of_compound(object, depth + 1) }
    }

    #[inline(never)]
    fn of_compound(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Self> {
        let py = object.py();
        let field = |name: Bound<'_, PyAny>, value| Ok((name.extract()?, Self::at_depth(&value, depth)?));
        if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() {
            return object
                .try_iter()?
                .map(|item| Self::at_depth(&item?, depth))
                .collect::<PyResult<_>>()
                .map(Self::List);
        }
        if object.is_instance_of::<PyDict>() || object.cast::<PyMapping>().is_ok() {
            let fields =
                object.try_iter()?.map(|name| name.and_then(|name| field(name.clone(), object.get_item(name)?)));
            return fields.collect::<PyResult<_>>().map(Self::Named);
        }
        if object.is_instance(branch_type(py)?)? {
            let (name, fields) = (object.getattr(intern!(py, "name"))?, object.getattr(intern!(py, "fields"))?);
            return Ok(Self::Named(vec![field(name, fields)?]));
        }
        if let Some(names) = object.get_type().getattr_opt(intern!(py, "__dataclass_fields__"))? {
            let fields = names
                .try_iter()?
                .map(|name| name.and_then(|name| field(name.clone(), object.getattr(name.cast::<PyString>()?)?)));
            return fields.collect::<PyResult<_>>().map(Self::Named);
        }
        // NumPy's numbers and rows, and dates and times.
        for method in [intern!(py, "tolist"), intern!(py, "isoformat")] {
            if object.hasattr(method)? {
                return Self::at_depth(&object.call_method0(method)?, depth);
            }
        }
        let name = object.get_type().name()?;
        Err(PyTypeError::new_err(format!("a value of type `{name}` is no number, string, tuple, dict or Branch")))
    }

    pub fn to_python<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match self {
            Self::Nil => Ok(py.None().into_bound(py)),
            Self::Truth(truth) => truth.into_bound_py_any(py),
            Self::Signed(integer) => integer.into_bound_py_any(py),
            Self::Unsigned(integer) => integer.into_bound_py_any(py),
            Self::Float(float) => float.into_bound_py_any(py),
            Self::Text(text) => text.into_bound_py_any(py),
            Self::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
            Self::List(items) => Ok(PyTuple::new(py, items)?.into_any()),
            Self::Named(fields) => match &fields[..] {
                [(name, fields)] => branch_type(py)?.call1((name, fields)),
                _ => Err(PyTypeError::new_err("a branch has one name")),
            },
        }
    }
}

impl<'py> IntoPyObject<'py> for &Datum {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        self.to_python(py)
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
            Self::Bytes(bytes) => out.serialize_bytes(bytes),
            Self::List(items) => out.collect_seq(items),
            Self::Named(fields) => out.collect_map(fields.iter().map(|(name, field)| (name, field))),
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
        Ok(Datum::Named(source.next_entry()?.into_iter().collect()))
    }
}
