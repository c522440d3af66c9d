//! What the atoms of a body mean on a lattice column whose lattice has `Glb` and `Bottom`.

use std::collections::BTreeMap;

use draupnir_ir::{Argument, Atom, Call, Comparison, Diagnostic, Expr, Functor, FunctorId, Literal, Span, VariableId};

use super::{Closure, Draft, Role, Variables, aggregates, aggregates_mut, never};
use crate::schema::Schema;

/// The least value of a lattice, with its `Glb`.
pub(crate) struct Bottom<'a> {
    /// A draft whose one term is the least value.
    pub value: Draft<'a>,
    pub meet: FunctorId,
}

impl<'a> Draft<'a> {
    /// `bottoms` has one for each lattice.
    pub fn read_lattices(
        &mut self,
        schema: &Schema,
        bottoms: &[Option<Bottom<'a>>],
        span: Span,
    ) -> Result<(), Diagnostic> {
        Reading { schema, bottoms, variables: &mut self.variables, span }.scope(&mut self.body, 0)
    }
}

struct Reading<'a, 'r> {
    schema: &'r Schema<'r>,
    bottoms: &'r [Option<Bottom<'a>>],
    variables: &'r mut Variables<'a>,
    span: Span,
}

/// An argument in a lattice column, in whose place a new variable now takes the stored value.
struct Position<'a, 'r> {
    stored: VariableId,
    argument: Expr,
    lattice: &'r Bottom<'a>,
}

impl<'a, 'r> Reading<'a, 'r> {
    fn scope(&mut self, body: &mut Vec<Literal>, depth: usize) -> Result<(), Diagnostic> {
        aggregates_mut(body).try_for_each(|aggregate| self.scope(&mut aggregate.body, depth + 1))?;
        let mut positions = Vec::new();
        for mut literal in std::mem::take(body) {
            match &mut literal {
                Literal::Atom(atom) => positions.extend(self.open(atom, depth)),
                Literal::Negated(atom) => {
                    let opened = &self.open(atom, depth + 1);
                    if opened.is_empty() {
                        body.push(literal);
                        continue;
                    }
                    let mut overlap = vec![Literal::Atom(atom.clone())];
                    for Position { stored, argument, lattice } in opened {
                        let shared = self.meet(lattice, *stored, argument.clone());
                        self.above_bottom(lattice, shared, depth + 1, &mut overlap);
                    }
                    body.extend(never(overlap, depth, self.span, self.variables));
                    continue;
                }
                _ => {}
            }
            body.push(literal);
        }
        let mut closure = Closure::new(body, self.variables);
        let outer =
            (0..self.variables.origins.len()).filter(|&variable| self.variables.origins[variable].depth < depth);
        outer.chain(aggregates(body).map(|aggregate| aggregate.result)).for_each(|variable| closure.assume(variable));
        // The named variables have the lowest numbers, and computed arguments may follow from them.
        let mut groups: BTreeMap<Option<VariableId>, Vec<Position>> = BTreeMap::new();
        for position in positions {
            let variable = if let Expr::Variable(variable) = position.argument { Some(variable) } else { None };
            groups.entry(variable).or_default().push(position);
        }
        let written = body.len();
        for (variable, group) in groups {
            closure.settle();
            match variable.filter(|&variable| !closure.is_grounded(variable)) {
                Some(variable) => {
                    self.check_alone(variable, &group, &body[..written])?;
                    closure.assume(variable);
                    self.bind(variable, &group, depth, body);
                }
                None => body.extend(group.into_iter().map(|Position { stored, argument, lattice }| {
                    Literal::Compare(Comparison::Same, self.meet(lattice, stored, argument.clone()), argument)
                })),
            }
        }
        Ok(())
    }

    fn open(&mut self, atom: &mut Atom, depth: usize) -> Vec<Position<'a, 'r>> {
        let columns = atom.arguments.iter_mut().zip(self.schema.attributes(atom.relation));
        let positions = columns.filter_map(|(place, attribute)| {
            let (lattice, argument) = (self.bottoms[attribute.lattice?].as_ref()?, place.term()?);
            let stored = self.variables.fresh(self.span, depth, Role::Argument, attribute.declared.stored);
            *place = Argument::Variable(stored);
            Some(Position { stored, argument, lattice })
        });
        positions.collect()
    }

    fn check_alone(&self, variable: VariableId, group: &[Position], others: &[Literal]) -> Result<(), Diagnostic> {
        if group.len() == 1 || !others.iter().any(|literal| literal.names(variable)) {
            return Ok(());
        }
        let origin = self.variables.origins[variable];
        let message =
            format!("`{}` is in several lattice columns, so no other literal of the body may use it", origin.name);
        Err(Diagnostic::error(origin.span, message))
    }

    /// Gives a variable the one stored value, or the `Glb` of several.
    fn bind(&mut self, variable: VariableId, group: &[Position<'a, '_>], depth: usize, body: &mut Vec<Literal>) {
        let mut value = group[0].stored;
        for Position { stored, lattice, .. } in &group[1..] {
            let next = self.variables.fresh(self.span, depth, Role::Argument, self.variables.kinds[variable]);
            body.push(Literal::Compare(
                Comparison::Same,
                Expr::Variable(next),
                self.meet(lattice, value, Expr::Variable(*stored)),
            ));
            value = next;
        }
        body.push(Literal::Compare(Comparison::Same, Expr::Variable(variable), Expr::Variable(value)));
        if group.len() > 1 {
            self.above_bottom(group[0].lattice, Expr::Variable(value), depth, body);
        }
    }

    fn meet(&self, lattice: &Bottom, stored: VariableId, other: Expr) -> Expr {
        let (functor, kind) = (Functor::User(lattice.meet), self.variables.kinds[stored]);
        let arguments = vec![Expr::Variable(stored), other];
        Expr::Call(Box::new(Call::new(functor, [kind; 2], arguments, self.span)))
    }

    fn above_bottom(&mut self, lattice: &Bottom<'a>, value: Expr, depth: usize, body: &mut Vec<Literal>) {
        let (mut bottom, literals) = lattice.value.copy_for(self.variables, depth, Vec::new());
        body.extend(literals);
        body.push(Literal::Compare(Comparison::NotEqual, value, bottom.remove(0)));
    }
}
