//! The calls of functions. Each is a literal of its own, and each of its streams has a scope.

use draupnir_datalog::ast::{Flowing, Formula, Name, Term};

use super::super::alternatives::{alternatives, names, terms_of};
use super::super::clause::{Argument, Call, Expr, Literal, Stream, Variable, Variables};
use super::super::{Result, Stop};
use super::{Lowering, Scope};

impl<'a> Lowering<'a> {
    /// Adds a call, and gives its result.
    pub(super) fn user_call(
        &mut self,
        name: &Name,
        terms: &'a [Term],
        order: &'a [(Term, bool)],
        body: Option<&'a Formula>,
    ) -> Result<Variable> {
        let (database, result) = (self.database, self.kinds.fresh());
        let header = &database.functions.get(&name.text)?.tree;
        self.kinds.fix(result, self.type_of(&header.result));
        let mut sources = match body {
            Some(Formula::Any(parts)) => parts.iter(),
            _ => body.map_or(&[][..], std::slice::from_ref).iter(),
        };
        let (mut arguments, mut injected) = (Vec::new(), Variables::new());
        for (term, (_, parameter)) in terms.iter().zip(&header.parameters) {
            let type_name = self.type_of(parameter);
            if parameter.is_stream {
                let source =
                    sources.next().ok_or_else(|| Stop::Invalid(format!("a stream of {} has no body", name.text)))?;
                let first_mention = self.mentioned.len();
                arguments.push(Argument::Stream(self.stream(term, type_name, order, source)?));
                injected.extend(self.mentioned[first_mention..].iter().filter(|&&variable| variable < result));
            } else {
                let (value, variable) = (self.term_of(term, type_name)?, self.kinds.fresh_of(type_name));
                self.scope.body.push(Literal::Same { sides: [Expr::Variable(variable), value], written: None });
                arguments.push(Argument::Value(variable));
                injected.insert(variable);
            }
        }
        let reads = database.functions.atoms(&name.text)?.into_iter().filter_map(|it| database.find(it).ok()).collect();
        let (function, emits, descending) =
            (name.text.clone(), header.result.is_stream, order.iter().map(|key| key.1).collect());
        self.scope.body.push(Literal::Call(Call { result, function, emits, arguments, descending, injected, reads }));
        Ok(result)
    }

    /// The type that a rule sees.
    pub(super) fn type_of(&self, flowing: &'a Flowing) -> &'a str {
        Some(flowing.of.name.text.as_str()).filter(|name| self.database.types.kind(name).is_some()).unwrap_or("number")
    }

    fn stream(
        &mut self,
        item: &'a Term,
        type_name: &str,
        order: &'a [(Term, bool)],
        body: &'a Formula,
    ) -> Result<Stream> {
        let [leaves] = &alternatives(body, false)[..] else {
            return Err(Stop::Invalid("a stream has a disjunction".into()));
        };
        let inner = Scope { visible: self.scope.visible.clone(), body: Vec::new() };
        let outer = std::mem::replace(&mut self.scope, inner);
        let results = || order.iter().map(|(key, _)| key).chain([item]);
        let named = self.declare(names(results().chain(terms_of(leaves))));
        self.conjunction(leaves, true)?;
        let mut terms = order.iter().map(|(key, _)| Ok(self.term(key)?.0)).collect::<Result<Vec<_>>>()?;
        terms.push(self.term_of(item, type_name)?);

        let body = std::mem::replace(&mut self.scope, outer).body;
        let mut ties: Vec<(usize, Vec<Variable>)> = Vec::new();
        for literal in &body {
            match literal {
                Literal::Atom(atom) => ties.push((atom.relation, atom.arguments.iter().flatten().copied().collect())),
                Literal::Range(variable, _) => ties.push((usize::MAX, vec![*variable])),
                Literal::Call(call) if call.emits => ties.push((usize::MAX, vec![call.result])),
                _ => {}
            }
        }
        ties.sort_by_key(|&(relation, _)| relation);
        Ok(Stream {
            body,
            terms,
            counted: ties.into_iter().flat_map(|(_, variables)| variables).chain(named).collect(),
        })
    }
}
