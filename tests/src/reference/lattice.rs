//! Lattices whose operators are functions. A positive atom is taken to bind what is stored, and never to meet it.

use std::collections::BTreeMap;

use draupnir_datalog::ast::{Program, Term, TermKind};

use super::functions::Caller;
use super::{Relation, Result, Stop};
use crate::types::Types;
use crate::value::{Tuple, Tuples, Value};

#[derive(Clone, Debug)]
pub struct Lattice {
    lub: String,
    /// `Glb` and `Bottom`.
    meet: Option<(String, Value)>,
}

impl Lattice {
    pub fn of(type_name: &str, program: &Program, types: &Types) -> Result<Self> {
        let operators = program.lattices.iter().filter(|it| it.name.text == type_name).flat_map(|it| &it.operators);
        let term = |name: &str| operators.clone().find(|it| it.relation.text == name)?.arguments.first();
        let function =
            |name| if let TermKind::User(name, _) = &term(name)?.kind { Some(name.text.clone()) } else { None };
        let lub = function("Lub").ok_or_else(|| Stop::Invalid(format!("{type_name} is no lattice")))?;
        Ok(Self { lub, meet: function("Glb").zip(term("Bottom").and_then(|it| constant(it, type_name, types))) })
    }
}

fn constant(term: &Term, type_name: &str, types: &Types) -> Option<Value> {
    let record = |tag: &str, parts: &[Term]| {
        let fields = parts.iter().zip(types.fields(type_name, tag)?).map(|(part, name)| constant(part, name, types));
        Some(Value::record(tag, fields.collect::<Option<_>>()?))
    };
    match &term.kind {
        TermKind::Integer(value) => Some(Value::integer(types.kind(type_name)?, *value)),
        TermKind::Symbol(bytes) => Some(Value::symbol(bytes)),
        TermKind::Nil => Some(Value::Nil),
        TermKind::Record(parts) => record("", parts),
        TermKind::Branch(tag, parts) => record(&tag.text, parts),
        _ => None,
    }
}

/// One tuple for each value of the other columns.
pub fn join(relation: &Relation, tuples: impl Iterator<Item = Tuple>, caller: Caller) -> Result<Tuples> {
    let mut joined: BTreeMap<Tuple, Tuple> = BTreeMap::new();
    for mut key in tuples {
        let mut values = key.split_off(key.len() - relation.lattices.len());
        for ((value, known), lattice) in
            values.iter_mut().zip(joined.remove(&key).unwrap_or_default()).zip(&relation.lattices)
        {
            *value = caller.combine(&lattice.lub, known, value.clone())?;
        }
        joined.insert(key, values);
    }
    Ok(joined.into_iter().map(|(key, values)| [key, values].concat()).collect())
}

/// Whether a negated atom holds. `None` is a wildcard.
pub fn excludes(relation: &Relation, row: &[Option<&Value>], caller: Caller) -> Result<bool> {
    let first = row.len() - relation.lattices.len();
    for tuple in relation.tuples.iter() {
        let agrees = |column: usize| -> Result<bool> {
            let lattice = column.checked_sub(first).and_then(|at| relation.lattices[at].meet.as_ref());
            Ok(match (row[column], lattice) {
                (Some(value), Some((glb, bottom))) => {
                    caller.combine(glb, tuple[column].clone(), value.clone())? != *bottom
                }
                (value, _) => value.is_none_or(|value| *value == tuple[column]),
            })
        };
        if (0..row.len()).try_fold(true, |all, column| Ok(all && agrees(column)?))? {
            return Ok(false);
        }
    }
    Ok(true)
}
