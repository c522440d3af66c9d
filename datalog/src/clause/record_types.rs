//! The part of inference that gives records their types. A record has none by itself, so it waits for its context.

use draupnir_ir::counted;
use foldhash::HashMap;

use super::infer::{Inference, column};
use super::resolved::{NodeId, NodeKind};
use crate::ast::{Kind, TermKind};
use crate::schema::Type;

impl<'a> Inference<'a, '_> {
    /// Passes the types of records on to their fields, and returns the records that have none. Those that are compared
    /// with each other have the types of their fields in common.
    pub fn records(&mut self) -> Vec<(NodeId, &'a [NodeId])> {
        let clause = self.clause;
        for (node, attribute) in clause.head.columns().filter(|(_, it)| it.declared.kind == Kind::Record) {
            self.unifier.narrow(node, &attribute.declared, &|| column(&clause.head, attribute));
        }
        let fields_of = |node| if let NodeKind::Record(it) = clause.form(node) { Some((node, &it[..])) } else { None };
        let mut waiting: Vec<_> = (0..clause.nodes.len()).rev().filter_map(fields_of).collect();
        let mut untyped = Vec::new();
        loop {
            let before = waiting.len();
            waiting.retain(|&(node, it)| self.unifier.type_of(node).map(|of| self.record(node, &of, it)).is_none());
            if waiting.len() < before {
                continue;
            }
            let mut firsts = HashMap::default();
            let pair = waiting.iter().enumerate().find_map(|(at, &(node, fields))| {
                Some((at, firsts.insert((self.unifier.class(node), fields.len()), fields)?))
            });
            let Some((at, others)) = pair else { return [waiting, untyped].concat() };
            let (node, fields) = waiting.remove(at);
            let what = &|| "the fields of two compared records".into();
            for (&field, &other) in fields.iter().zip(others) {
                self.unifier.same_type([field, other], clause.span(node), what);
            }
            untyped.push((node, fields));
        }
    }

    fn record(&mut self, node: NodeId, of: &Type, fields: &[NodeId]) {
        let Some(record) = self.schema.types.composites.record(of) else { return self.require_record(node, of) };
        if record.fields.len() == fields.len() {
            return self.fields(record, fields);
        }
        let declared = counted(record.fields.len(), "field");
        let message = format!("`{}` has {declared}, but this record has {}", of.name, fields.len());
        self.unifier.report.add(self.clause.span(node).error(message));
    }

    fn require_record(&mut self, node: NodeId, of: &Type) {
        if !self.schema.types.composites.is_record(of) {
            let error = self.clause.span(node).error(format!("`{}` is an algebraic type, not a record", of.name));
            let hint = "its values are branches, such as `$Name(...)`, and it has no `nil`";
            self.unifier.report.add(error.with_hint(hint));
        }
    }

    /// `nil` must be of a record type. A record needs a type, unless it is only compared with others of its length.
    pub fn check_context(&mut self, untyped: &[(NodeId, &[NodeId])]) {
        let clause = self.clause;
        let mut lengths: HashMap<usize, Vec<Option<usize>>> = HashMap::default();
        for node in (0..clause.nodes.len()).filter(|&node| matches!(clause.nodes[node].term.kind, TermKind::Nil)) {
            match self.unifier.type_of(node) {
                Some(of) => self.require_record(node, &of),
                None => lengths.entry(self.unifier.class(node)).or_default().push(None),
            }
        }
        untyped.iter().for_each(|it| lengths.entry(self.unifier.class(it.0)).or_default().push(Some(it.1.len())));
        let mut is_compared = vec![false; clause.nodes.len()];
        clause.comparisons().flat_map(|it| [it.left, it.right]).for_each(|side| is_compared[side] = true);
        let mut untyped = untyped.to_vec();
        untyped.sort_by_cached_key(|&(node, _)| node);
        for (node, fields) in untyped.into_iter().rev() {
            fields.iter().for_each(|&field| is_compared[field] = true);
            let is_among_equals = lengths[&self.unifier.class(node)].iter().all(|&it| it == Some(fields.len()));
            if self.unifier.type_of(node).is_none() && !(is_compared[node] && is_among_equals) {
                let error = clause.span(node).error("nothing says which type this record has");
                self.unifier.report.add(error.with_hint("name it with `as([...], T)`"));
            }
        }
    }
}
