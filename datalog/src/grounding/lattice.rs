//! What the atoms of a body mean on a lattice column whose lattice has `Glb` and `Bottom`.

use draupnir_ir::{Argument, Atom, Call, Comparison, Expr, Functor, FunctorId, Literal, Span, VariableId};

use super::{Groundness, OpenRule, Origin, Role, Variables, aggregates, aggregates_mut, never, same};
use crate::report::Fallible;
use crate::schema::Schema;

/// The least value of a lattice, with its `Glb`.
pub(crate) struct Bottom<'a> {
    /// A rule whose one term is the least value.
    pub value: OpenRule<'a>,
    pub meet: FunctorId,
}

/// Rewrites the atoms of one rule that have lattice columns.
pub(crate) struct LatticeReads<'a, 'r> {
    pub schema: &'r Schema<'r>,
    /// An entry for each lattice.
    pub bottoms: &'r [Option<Bottom<'a>>],
    pub variables: &'r mut Variables<'a>,
    pub span: Span,
}

/// An argument in a lattice column, in whose place a new variable takes the stored value.
struct Position<'a, 'r> {
    stored: VariableId,
    argument: Expr,
    lattice: &'r Bottom<'a>,
}

impl Position<'_, '_> {
    fn variable(&self) -> Option<VariableId> {
        if let Expr::Variable(variable) = self.argument { Some(variable) } else { None }
    }
}

impl<'a, 'r> LatticeReads<'a, 'r> {
    pub fn scope(&mut self, body: &mut Vec<Literal>, depth: usize) -> Fallible<()> {
        aggregates_mut(body).try_for_each(|aggregate| self.scope(&mut aggregate.body, depth + 1))?;
        let mut positions = Vec::new();
        for mut literal in std::mem::take(body) {
            if let Literal::Negated(atom) = &mut literal
                && let opened @ [_, ..] = &self.open(atom, depth + 1)[..]
            {
                let mut overlap = vec![Literal::Atom(atom.clone())];
                for Position { stored, argument, lattice } in opened {
                    let shared = self.meet(lattice, *stored, argument.clone());
                    self.above_bottom(lattice, shared, depth + 1, &mut overlap);
                }
                body.extend(never(overlap, depth, self.span, self.variables));
                continue;
            }
            if let Literal::Atom(atom) = &mut literal {
                positions.extend(self.open(atom, depth));
            }
            body.push(literal);
        }
        let mut closure = Groundness::new(body, self.variables);
        let outer = (0..self.variables.origins.len()).filter(|&it| self.variables.origins[it].depth < depth);
        outer.chain(aggregates(body).map(|aggregate| aggregate.result)).for_each(|variable| closure.assume(variable));
        // The named variables have the lowest numbers, and computed arguments may follow from them.
        positions.sort_by_cached_key(|position| position.variable().map_or(0, |variable| variable + 1));
        let written = body.len();
        for group in positions.chunk_by(|one, next| one.variable() == next.variable()) {
            closure.settle();
            let Some(variable) = group[0].variable().filter(|&variable| !closure.is_grounded(variable)) else {
                let meet = |it: &Position| self.meet(it.lattice, it.stored, it.argument.clone());
                body.extend(group.iter().map(|position| same(meet(position), position.argument.clone())));
                continue;
            };
            if group.len() > 1 && body[..written].iter().any(|literal| literal.names(variable)) {
                let Origin { name, span, .. } = self.variables.origins[variable];
                let message =
                    format!("`{name}` is in several lattice columns, so no other literal of the body may use it");
                return Err(span.error(message));
            }
            closure.assume(variable);
            self.bind(variable, group, depth, body);
        }
        Ok(())
    }

    fn open(&mut self, atom: &mut Atom, depth: usize) -> Vec<Position<'a, 'r>> {
        let columns = atom.arguments.iter_mut().zip(self.schema.attributes(atom.relation));
        let positions = columns.filter_map(|(place, attribute)| {
            let lattice = self.bottoms[attribute.lattice?].as_ref()?;
            let argument = place.term()?;
            let stored = self.variables.fresh(self.span, depth, Role::Argument, attribute.declared.stored);
            *place = Argument::Variable(stored);
            Some(Position { stored, argument, lattice })
        });
        positions.collect()
    }

    /// Gives a variable the one stored value, or the `Glb` of several.
    fn bind(&mut self, variable: VariableId, group: &[Position<'a, '_>], depth: usize, body: &mut Vec<Literal>) {
        let mut value = group[0].stored;
        for Position { stored, lattice, .. } in &group[1..] {
            let next = self.variables.fresh(self.span, depth, Role::Argument, self.variables.kinds[variable]);
            body.push(same(Expr::Variable(next), self.meet(lattice, value, Expr::Variable(*stored))));
            value = next;
        }
        body.push(same(Expr::Variable(variable), Expr::Variable(value)));
        if group.len() > 1 {
            self.above_bottom(group[0].lattice, Expr::Variable(value), depth, body);
        }
    }

    fn meet(&self, lattice: &Bottom, stored: VariableId, other: Expr) -> Expr {
        let kinds = [self.variables.kinds[stored]; 2];
        Call::new(Functor::User(lattice.meet), kinds, vec![Expr::Variable(stored), other], self.span).into()
    }

    fn above_bottom(&mut self, lattice: &Bottom<'a>, value: Expr, depth: usize, body: &mut Vec<Literal>) {
        let (mut bottom, literals) = lattice.value.copy_for(self.variables, depth, Vec::new());
        body.extend(literals);
        body.push(Literal::Compare(Comparison::NotEqual, value, bottom.remove(0)));
    }
}
