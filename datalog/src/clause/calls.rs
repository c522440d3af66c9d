//! Lowers the calls of functors and functions: to a term, a generator, or an aggregate of [`CallPart`]s.

use draupnir_ir::{Aggregate, Argument, Atom, CallPart, Expr, Fold, Kind, Literal, Lookup, Span, UserFold, VariableId};

use super::lower::RuleBuilder;
use super::resolved::{NodeId, Stream};
use crate::grounding::{Role, count, records, same};
use crate::schema::Signature;

/// Adds the literals of a part of a call to the current scope, and gives the part with its terms.
type Fill<'f, L> = &'f dyn Fn(&mut L) -> (CallPart, Vec<Expr>);

impl RuleBuilder<'_, '_> {
    pub fn user_call(&mut self, node: NodeId, signature: &Signature, arguments: &[NodeId]) -> Expr {
        let clause = self.clause;
        let span = clause.span(node);
        let effects = signature.body.as_ref().map(|body| body.effects.clone()).unwrap_or_default();
        if !signature.has_streams() && effects.lookups.is_empty() {
            let call = signature.declared().call(signature.id, self.terms(arguments), span);
            return if signature.emits() { self.generated(node, vec![call]) } else { call };
        }
        let plain = arguments.iter().filter(|&&at| clause.stream(at).is_none());
        let values: Vec<_> = plain.map(|&at| self.simple(at)).collect();
        Expr::Variable(self.part(signature, span, self.kinds[node], &|this| {
            for stream in arguments.iter().filter_map(|&at| clause.stream(at)) {
                this.part(signature, span, Kind::Number, &|this| this.stream(stream));
            }
            for lookup in &effects.lookups {
                this.part(signature, span, Kind::Number, &|this| this.table(lookup, span));
            }
            (CallPart::Call { can_fail: !effects.is_sure() || effects.may_overflow }, values.clone())
        }))
    }

    /// Adds an aggregate whose body `fill` makes, and gives its result.
    fn part(&mut self, callee: &Signature, span: Span, kind: Kind, fill: Fill<Self>) -> VariableId {
        let result = self.variables.fresh(span, self.depth, Role::Generated, kind);
        let outer = std::mem::take(&mut self.body);
        self.depth += 1;
        let (part, terms) = fill(self);
        self.depth -= 1;
        let user = Some(Box::new(UserFold { functor: callee.id, part, terms, span }));
        let body = std::mem::replace(&mut self.body, outer);
        self.body.push(Literal::Aggregate(Aggregate { function: Fold::Sum, user, ..count(result, body) }));
        result
    }

    /// A variable or a constant that has the value of a term.
    fn simple(&mut self, node: NodeId) -> Expr {
        let term = self.term(node);
        if !matches!(term, Expr::Call(_)) {
            return term;
        }
        let variable = Expr::Variable(self.fresh(node, Role::Argument));
        self.body.push(same(variable.clone(), term));
        variable
    }

    fn stream(&mut self, stream: &Stream) -> (CallPart, Vec<Expr>) {
        self.literals(&stream.body, true);
        let mut terms: Vec<Expr> = stream.order.iter().map(|&(key, _)| self.simple(key)).collect();
        let item = self.simple(stream.item);
        // The order in which the body is written must not show, where the declarations can say.
        let mut atoms: Vec<&Atom> = self.body.iter().filter_map(Literal::atom).collect();
        atoms.sort_by_cached_key(|atom| atom.relation);
        atoms.iter().for_each(|atom| self.add_ties(&atom.arguments, &mut terms));
        let emits = |call: &UserFold| self.schema.functors.signatures[call.functor].emits();
        terms.extend(self.body.iter().filter_map(|literal| match literal {
            Literal::Range(range) => Some(Expr::Variable(range.variable)),
            Literal::Aggregate(it) if it.user.as_deref().is_some_and(emits) => Some(Expr::Variable(it.result)),
            _ => None,
        }));
        terms.push(item);
        (CallPart::Stream { descending: stream.order.iter().map(|key| key.1).collect() }, terms)
    }

    /// Adds the variables among some arguments. A record that is written out stands for its fields.
    fn add_ties(&self, arguments: &[Argument], ties: &mut Vec<Expr>) {
        for variable in arguments.iter().filter_map(Argument::variable) {
            match records(&self.body).find(|it| it.variable == variable && self.variables.is_record(variable)) {
                Some(record) => self.add_ties(&record.fields, ties),
                None => ties.push(Expr::Variable(variable)),
            }
        }
    }

    fn table(&mut self, lookup: &Lookup, span: Span) -> (CallPart, Vec<Expr>) {
        let columns = self.schema.attributes(lookup.relation);
        let mut arguments = vec![Argument::Wildcard; columns.len()];
        let mut terms = Vec::new();
        for &column in lookup.key.iter().chain(&lookup.taken) {
            let variable = self.variables.fresh(span, self.depth, Role::Argument, columns[column].declared.stored);
            arguments[column] = Argument::Variable(variable);
            terms.push(Expr::Variable(variable));
        }
        self.body.push(Literal::Atom(Atom { relation: lookup.relation, arguments }));
        (CallPart::Table(lookup.clone()), terms)
    }
}
