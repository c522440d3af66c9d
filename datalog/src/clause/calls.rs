//! Lowers the calls of functors and functions: to a term, a generator, or an aggregate of [`Part`]s.

use draupnir_ir::{
    Aggregate, Argument, Atom, Comparison, Expr, Fold, FunctorId, Kind, Literal, Lookup, Part, Span, UserFold,
    VariableId,
};

use super::lower::{Lowering, ONE};
use super::resolved::{Form, NodeId, Stream};
use crate::grounding::Role;
use crate::schema::Signature;

impl Lowering<'_, '_> {
    pub fn user_call(&mut self, node: NodeId, signature: &Signature, arguments: &[NodeId]) -> Expr {
        let (clause, callee) = (self.clause, (signature.id, self.clause.nodes[node].term.span));
        let effects = signature.body.as_ref().map(|body| body.effects.clone()).unwrap_or_default();
        if !signature.has_streams() && effects.lookups.is_empty() {
            let arguments = arguments.iter().map(|&argument| self.term(argument)).collect();
            let call = signature.declared().call(signature.id, arguments, callee.1);
            return if signature.emits() { self.generated(node, vec![call]) } else { call };
        }
        let stream = |&at: &NodeId| if let Form::Stream(stream) = &clause.nodes[at].form { Some(stream) } else { None };
        let values = arguments.iter().filter(|at| stream(at).is_none()).map(|&at| self.simple(at)).collect();
        Expr::Variable(self.part(callee, self.kinds[node], |this| {
            arguments
                .iter()
                .filter_map(stream)
                .for_each(|it| _ = this.part(callee, Kind::Number, |this| this.stream(it)));
            effects.lookups.iter().for_each(|it| _ = this.part(callee, Kind::Number, |this| this.table(it, callee.1)));
            (Part::Call { can_fail: !effects.is_sure() || effects.may_overflow }, values)
        }))
    }

    /// Adds an aggregate whose body `fill` makes, and gives its result.
    fn part(
        &mut self,
        (functor, span): (FunctorId, Span),
        kind: Kind,
        fill: impl FnOnce(&mut Self) -> (Part, Vec<Expr>),
    ) -> VariableId {
        let (result, outer) =
            (self.variables.fresh(span, self.depth, Role::Generated, kind), std::mem::take(&mut self.body));
        self.depth += 1;
        let (part, terms) = fill(self);
        self.depth -= 1;
        let (user, body) =
            (Some(Box::new(UserFold { functor, part, terms, span })), std::mem::replace(&mut self.body, outer));
        let aggregate = Aggregate { result, function: Fold::Sum, user, target: ONE, injected: Vec::new(), body };
        self.body.push(Literal::Aggregate(aggregate));
        result
    }

    /// A variable or a constant that has the value of a term.
    fn simple(&mut self, node: NodeId) -> Expr {
        let term = self.term(node);
        if !matches!(term, Expr::Call(_)) {
            return term;
        }
        let variable = Expr::Variable(self.fresh(node, Role::Argument));
        self.body.push(Literal::Compare(Comparison::Same, variable.clone(), term));
        variable
    }

    fn stream(&mut self, stream: &Stream) -> (Part, Vec<Expr>) {
        self.literals(&stream.body, true);
        let mut terms: Vec<Expr> = stream.order.iter().map(|&(key, _)| self.simple(key)).collect();
        let (item, mut ties) = (self.simple(stream.item), Vec::new());
        // The order in which the body is written must not show, where the declarations can say.
        let mut atoms: Vec<&Atom> =
            self.body.iter().filter_map(|it| if let Literal::Atom(atom) = it { Some(atom) } else { None }).collect();
        atoms.sort_by_key(|atom| atom.relation);
        atoms.iter().for_each(|atom| self.add_ties(&atom.arguments, &mut ties));
        ties.extend(self.body.iter().filter_map(|literal| match literal {
            Literal::Range(range) => Some(range.variable),
            Literal::Aggregate(it)
                if it.user.as_ref().is_some_and(|it| self.schema.functors.signatures[it.functor].emits()) =>
            {
                Some(it.result)
            }
            _ => None,
        }));
        terms.extend(ties.into_iter().map(Expr::Variable).chain([item]));
        (Part::Stream { descending: stream.order.iter().map(|key| key.1).collect() }, terms)
    }

    /// A record that is written out stands for its fields.
    fn add_ties(&self, arguments: &[Argument], ties: &mut Vec<VariableId>) {
        for variable in arguments.iter().filter_map(Argument::variable) {
            let written = self.body.iter().find_map(|literal| match literal {
                Literal::Record(it)
                    if it.variable == variable && self.variables.origins[variable].role == Role::Record =>
                {
                    Some(it)
                }
                _ => None,
            });
            match written {
                Some(record) => self.add_ties(&record.fields, ties),
                None => ties.push(variable),
            }
        }
    }

    fn table(&mut self, lookup: &Lookup, span: Span) -> (Part, Vec<Expr>) {
        let columns = self.schema.attributes(lookup.relation);
        let (mut arguments, mut terms) = (vec![Argument::Wildcard; columns.len()], Vec::new());
        for &column in lookup.key.iter().chain(&lookup.taken) {
            let variable = self.variables.fresh(span, self.depth, Role::Argument, columns[column].declared.stored);
            arguments[column] = Argument::Variable(variable);
            terms.push(Expr::Variable(variable));
        }
        self.body.push(Literal::Atom(Atom { relation: lookup.relation, arguments }));
        (Part::Table(lookup.clone()), terms)
    }
}
