//! A flow: a set of tuples that data operators hold.

use draupnir_cursors::Merge;
use draupnir_ir::{Column, Variable, VariableId};
use serde::{Deserialize, Serialize};

use crate::rules::column;

/// An index into [`Graph::flows`](crate::Graph::flows), or past its end into the temporaries of a plan.
pub type FlowId = usize;

/// A set of tuples. One data operator receives it, and others may hold it in other orders.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Flow {
    /// The name that `explain` and the profile show.
    pub name: String,
    /// The flow's columns.
    pub columns: Vec<Column>,
    /// The columns that the receiving data operator holds, in its order. One that nothing reads may be missing.
    pub order: Vec<usize>,
    /// How that operator coalesces rows, or `None` if it keeps them as they come.
    pub merge: Option<Merge>,
}

impl Flow {
    /// A flow of distinct rows, stored in the declared order.
    pub(crate) fn set(name: String, columns: Vec<Column>) -> Self {
        Self { name, order: (0..columns.len()).collect(), columns, merge: Some(Merge::Distinct) }
    }
}

/// The columns of a flow of the bindings of some variables.
pub(crate) fn columns_of(variables: &[Variable], carried: &[VariableId]) -> Vec<Column> {
    carried.iter().map(|&at| column(&variables[at].name, variables[at].kind)).collect()
}
