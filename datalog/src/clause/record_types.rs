//! The part of inference that gives records their types. A record has none by itself, so it waits for its context.

use std::collections::HashMap;

use draupnir_ir::{Diagnostic, counted};

use super::infer::{Inference, column};
use super::resolved::{Form, Literal, NodeId};
use crate::ast::{Kind, TermKind};
use crate::schema::Type;

impl<'a> Inference<'a, '_> {
    /// Passes the types of records on to their fields, and returns the records that have none. Those that are compared
    /// with each other have the types of their fields in common.
    pub fn records(&mut self) -> Vec<(NodeId, &'a [NodeId])> {
        let clause = self.clause;
        for (node, attribute) in clause.head.columns().filter(|(_, attribute)| attribute.declared.kind == Kind::Record)
        {
            self.unifier.narrow(node, &attribute.declared, || column(&clause.head, attribute));
        }
        let fields_of = |node: NodeId| {
            if let Form::Record(fields) = &clause.nodes[node].form { Some((node, &fields[..])) } else { None }
        };
        let mut waiting: Vec<_> = (0..clause.nodes.len()).rev().filter_map(fields_of).collect();
        let mut untyped = Vec::new();
        loop {
            let before = waiting.len();
            waiting.retain(|&(node, fields)| {
                self.unifier.type_of(node).map(|of| self.record(node, &of, fields)).is_none()
            });
            if waiting.len() < before {
                continue;
            }
            let mut firsts = HashMap::new();
            let mut first_of = |record: (NodeId, &'a [NodeId])| {
                *firsts.entry((self.unifier.class(record.0), record.1.len())).or_insert(record)
            };
            let pair = waiting
                .iter()
                .enumerate()
                .map(|(at, &record)| (at, first_of(record)))
                .find(|&(at, first)| first.0 != waiting[at].0);
            let Some((at, (_, others))) = pair else { return [waiting, untyped].concat() };
            let (node, fields) = waiting.remove(at);
            for (&field, &other) in fields.iter().zip(others) {
                self.unifier.same_type([field, other], clause.nodes[node].term.span, || {
                    "the fields of two compared records".into()
                });
            }
            untyped.push((node, fields));
        }
    }

    fn record(&mut self, node: NodeId, of: &Type, fields: &[NodeId]) {
        match self.schema.types.composites.fields(of) {
            Some(declared) if declared.len() == fields.len() => self.fields(of, declared, fields),
            Some(declared) => {
                let message = format!(
                    "`{}` has {}, but this record has {}",
                    of.name,
                    counted(declared.len(), "field"),
                    fields.len()
                );
                self.unifier.report.add(Diagnostic::error(self.clause.nodes[node].term.span, message));
            }
            None => self.require_record(node, of),
        }
    }

    fn require_record(&mut self, node: NodeId, of: &Type) {
        if !self.schema.types.composites.is_record(of) {
            let error = Diagnostic::error(
                self.clause.nodes[node].term.span,
                format!("`{}` is an algebraic type, not a record", of.name),
            );
            self.unifier
                .report
                .add(error.with_hint("its values are branches, such as `$Name(...)`, and it has no `nil`"));
        }
    }

    /// `nil` must be of a record type. A record needs a type, unless it is only compared with others of its length.
    pub fn check_context(&mut self, untyped: &[(NodeId, &[NodeId])]) {
        let clause = self.clause;
        let mut lengths: HashMap<usize, Vec<Option<usize>>> = HashMap::new();
        for node in (0..clause.nodes.len()).filter(|&node| matches!(clause.nodes[node].term.kind, TermKind::Nil)) {
            match self.unifier.type_of(node) {
                Some(of) => self.require_record(node, &of),
                None => lengths.entry(self.unifier.class(node)).or_default().push(None),
            }
        }
        untyped
            .iter()
            .for_each(|&(node, fields)| lengths.entry(self.unifier.class(node)).or_default().push(Some(fields.len())));
        let mut is_compared = vec![false; clause.nodes.len()];
        for literal in &clause.literals {
            if let Literal::Compare { left, right, .. } = *literal {
                (is_compared[left], is_compared[right]) = (true, true);
            }
        }
        let mut untyped = untyped.to_vec();
        untyped.sort_by_key(|&(node, _)| std::cmp::Reverse(node));
        for (node, fields) in untyped {
            fields.iter().for_each(|&field| is_compared[field] = true);
            let has_like_company =
                lengths[&self.unifier.class(node)].iter().all(|&length| length == Some(fields.len()));
            if self.unifier.type_of(node).is_none() && !(is_compared[node] && has_like_company) {
                let error = Diagnostic::error(clause.nodes[node].term.span, "nothing says which type this record has");
                self.unifier.report.add(error.with_hint("name it with `as([...], T)`"));
            }
        }
    }
}
