//! Converts the arguments and the value of the host's closures, as rows are converted.

use std::fmt;
use std::sync::Arc;

use draupnir_compute::{Call, Closure, TypedClosure};
use draupnir_formats::{Cause, FieldKind, Layout, RowBuffer, Value};
use draupnir_ir::{Kind, UserFunctor};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Takes the arguments as one row.
type Erased = dyn Fn(&Layout, &RowBuffer) -> Result<Value, Cause> + Send + Sync;

/// A closure of any type.
#[derive(Clone)]
pub(super) struct HostClosure(Arc<Erased>);

#[derive(Debug)]
struct Converting {
    closure: HostClosure,
    parameters: Layout,
    result: Layout,
}

impl HostClosure {
    pub fn new<A: DeserializeOwned, R: Serialize>(
        call: impl Fn(A) -> Result<R, Cause> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(move |layout, rows| {
            let arguments = layout.decode(rows, 0).map_err(|cause| format!("it cannot take its arguments: {cause}"))?;
            Ok(Value::of(&call(arguments)?)?)
        }))
    }
}

impl Closure for HostClosure {
    fn typed(&self, declared: &UserFunctor, is_narrow: bool) -> Box<dyn TypedClosure> {
        let layout = |kinds: &[Kind]| Layout {
            names: (1..=kinds.len()).map(|number| format!("argument {number}")).collect(),
            is_narrow,
            ..Layout::plain(kinds.iter().copied().map(FieldKind::from).collect(), ",")
        };
        Box::new(Converting {
            closure: self.clone(),
            parameters: layout(&declared.parameters),
            result: layout(&[declared.result]),
        })
    }
}

impl TypedClosure for Converting {
    fn caller(&self) -> Box<Call<'_>> {
        let mut row = RowBuffer::default();
        Box::new(move |arguments, text| {
            row.reset(arguments.len());
            row.push(&self.parameters.fields, |at, _| arguments[at]);
            let word = self.result.encode_one(0, &self.closure.0(&self.parameters, &row)?, text);
            Ok(word.map_err(|problem| format!("its value is not of the declared type: {problem}"))?)
        })
    }
}

impl fmt::Debug for HostClosure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Closure")
    }
}
