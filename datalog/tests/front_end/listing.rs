//! Prints a checked program. `==` is IEEE equality, `[...]` lists injected variables, and a suffix gives the kind of a
//! variable that is not a number.

use draupnir_ir::{Argument, Atom, Comparison, Io, Kind, Literal, Program, Relation, Rule, VariableId};

pub fn program(program: &Program) -> String {
    let mut lines: Vec<_> = program.relations.iter().flat_map(relation).collect();
    lines.extend(program.rules.iter().map(|rule| Listing { program, rule }.rule()));
    lines.extend(program.subsumptions.iter().map(|rule| format!("delete {}", Listing { program, rule }.rule())));
    let strata = program.strata.iter().map(|stratum| {
        let names = join(&stratum.relations, |&id| program.relations[id].name.clone());
        if stratum.recursive { format!("({names})*") } else { names }
    });
    lines.push(format!("strata: {}", strata.collect::<Vec<_>>().join("; ")));
    lines.join("\n")
}

fn join<T>(items: impl IntoIterator<Item = T>, show: impl Fn(T) -> String) -> String {
    items.into_iter().map(show).collect::<Vec<_>>().join(", ")
}

fn relation(relation: &Relation) -> Vec<String> {
    let name = &relation.name;
    let io = |directive: &str, io: &Io| {
        let place = &io.place;
        let delimiter = io.delimiter.as_ref().map(|it| it.escape_ascii().to_string());
        let Io { format, name: table, headers, is_quoted, fields, compress, .. } = io;
        format!(
            ".{directive} {name}: {place:?}, {format:?}, name {table}, delimiter {delimiter:?}, headers {headers:?}, quoted {is_quoted:?}, fields {fields:?}, gzip {compress}"
        )
    };
    let mut lines = Vec::new();
    lines.extend(relation.inputs.iter().map(|input| io("input", input)));
    lines.extend(relation.outputs.iter().map(|output| io("output", output)));
    lines.extend(relation.print_size.then(|| format!(".printsize {name}")));
    lines.extend(relation.facts.iter().map(|row| format!("{name}({}).", join(row, ToString::to_string))));
    lines
}

struct Listing<'a> {
    program: &'a Program,
    rule: &'a Rule,
}

impl Listing<'_> {
    fn rule(&self) -> String {
        let head = &self.program.relations[self.rule.head];
        let terms = join(self.rule.terms.iter().enumerate(), |(column, term)| {
            let term = term.display(&|variable| self.variable(variable));
            match head.aggregate.filter(|aggregate| self.rule.aggregated && aggregate.column == column) {
                Some(aggregate) => format!("{}<{term}>", aggregate.function),
                None => term,
            }
        });
        format!("{}({terms}) :- {}.", head.name, join(&self.rule.body, |literal| self.literal(literal)))
    }

    /// Different variables of one name differ by primes.
    fn variable(&self, id: VariableId) -> String {
        let variable = &self.rule.variables[id];
        let namesakes = self.rule.variables[..id].iter().filter(|other| other.name == variable.name).count();
        let suffix = match variable.kind {
            Kind::Record => ":r",
            Kind::Number => "",
            Kind::Unsigned => ":u",
            Kind::Float => ":f",
            Kind::Symbol => ":s",
        };
        format!("{}{}{suffix}", variable.name, "'".repeat(namesakes))
    }

    fn atom(&self, atom: &Atom) -> String {
        let arguments = join(&atom.arguments, |argument| match argument {
            Argument::Variable(variable) => self.variable(*variable),
            Argument::Constant(constant) => constant.to_string(),
            Argument::Wildcard => "_".to_owned(),
        });
        format!("{}({arguments})", self.program.relations[atom.relation].name)
    }

    fn literal(&self, literal: &Literal) -> String {
        let name = |variable| self.variable(variable);
        match literal {
            Literal::Record(record) => record.display(&name),
            Literal::Atom(atom) => self.atom(atom),
            Literal::Negated(atom) => format!("!{}", self.atom(atom)),
            Literal::Compare(Comparison::Equal, left, right) => {
                format!("{} == {}", left.display(&name), right.display(&name))
            }
            Literal::Compare(comparison, left, right) => comparison.display(left, right, &name),
            Literal::Range(range) if let Some(call) = range.call() => {
                format!("{} in {}", name(range.variable), call.display(&name))
            }
            Literal::Aggregate(aggregate) if let Some(user) = &aggregate.user => format!(
                "{} is {:?}({})[{}] {} : {{ {} }}",
                name(aggregate.result),
                user.part,
                join(&user.terms, |term| term.display(&name)),
                join(aggregate.injected.iter().copied(), name),
                aggregate.target.display(&name),
                join(&aggregate.body, |literal| self.literal(literal)),
            ),
            Literal::Range(range) => {
                let bounds = join(&range.terms, |it| it.display(&name));
                format!("{} in range({bounds})", name(range.variable))
            }
            Literal::Aggregate(aggregate) => format!(
                "{} is {}[{}] {} : {{ {} }}",
                name(aggregate.result),
                aggregate.function,
                join(aggregate.injected.iter().copied(), name),
                aggregate.target.display(&name),
                join(&aggregate.body, |literal| self.literal(literal)),
            ),
        }
    }
}
