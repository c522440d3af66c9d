//! A few new relations with their rules and facts.

use std::fmt::Write;

use super::Generator;
use super::domain::{NODE, Sort, literal, type_name};
use crate::outcome::{Files, OPEN};
use crate::value::{Kind, Value};

/// A relation's number and the domains of its columns.
#[derive(Clone, Default)]
pub struct Signature {
    pub id: usize,
    pub columns: Vec<Sort>,
    /// The columns in the order in which they are written, so that no form fixes which one comes first or last.
    pub order: Vec<usize>,
    /// The relation of which it is the `debug_delta`.
    pub delta_of: Option<String>,
    /// Whether only its own piece may read it.
    pub is_hidden: bool,
    /// Whether the language leaves its rows open.
    pub is_open: bool,
}

impl Signature {
    pub fn name(&self) -> String {
        format!("{}{}", if self.is_open { OPEN } else { "r" }, self.id)
    }

    /// Puts what belongs to each column in the written order.
    pub fn arrange<'a, T>(&self, items: &'a [T]) -> impl Iterator<Item = &'a T> {
        self.order.iter().map(move |&column| &items[column])
    }

    pub fn atom(&self, arguments: &[impl AsRef<str>]) -> String {
        let arguments: Vec<&str> = self.arrange(arguments).map(AsRef::as_ref).collect();
        format!("{}({})", self.name(), arguments.join(", "))
    }

    /// The value of one column in a row as it is stored.
    pub fn value<'a>(&self, tuple: &'a [Value], column: usize) -> Option<&'a Value> {
        tuple.get(self.order.iter().position(|&other| other == column)?)
    }
}

#[derive(Default)]
pub struct Piece {
    pub relations: Vec<Signature>,
    /// Facts, rules and `.input` directives.
    pub items: Vec<String>,
    pub files: Files,
    /// Whether it is kept, as the last of its program, if an operation in it fails.
    pub may_fail: bool,
    /// What follows the columns in a declaration, by relation.
    pub qualifiers: Vec<(usize, String)>,
    /// Whether it would show if a rule fired twice for one binding.
    pub shows_repeats: bool,
    /// Whether it may have results that the language leaves open.
    pub is_open: bool,
}

impl Piece {
    pub fn declare(&mut self, generator: &Generator, columns: Vec<Sort>) -> Signature {
        self.add(generator, Signature { columns, ..Signature::default() })
    }

    pub fn declare_hidden(&mut self, generator: &Generator, columns: Vec<Sort>) -> Signature {
        self.add(generator, Signature { columns, is_hidden: true, ..Signature::default() })
    }

    pub fn declare_open(&mut self, generator: &Generator, columns: Vec<Sort>) -> Signature {
        self.add(generator, Signature { columns, is_hidden: true, is_open: true, ..Signature::default() })
    }

    fn add(&mut self, generator: &Generator, mut relation: Signature) -> Signature {
        relation.id = generator.relations.len() + self.relations.len();
        relation.order = generator.random.shuffled(0..relation.columns.len());
        self.relations.push(relation.clone());
        relation
    }

    /// Makes all its relations open ones.
    pub fn rename_as_open(&mut self) {
        let names: Vec<(String, usize)> =
            self.relations.iter().map(|relation| (relation.name(), relation.id)).collect();
        let rename = |text: &mut String, end: &str| {
            names
                .iter()
                .for_each(|(old, id)| *text = text.replace(&format!("{old}{end}"), &format!("{OPEN}{id}{end}")));
        };
        self.items.iter_mut().for_each(|item| rename(item, "("));
        for relation in &mut self.relations {
            (relation.is_open, relation.is_hidden) = (true, true);
            relation.delta_of.iter_mut().for_each(|observed| rename(observed, ""));
        }
    }

    pub fn has(&self, relation: &Signature, qualifier: &str) -> bool {
        self.qualifiers.iter().any(|(id, text)| *id == relation.id && text.starts_with(qualifier))
    }

    /// Adds a rule, with its literals in any order.
    pub fn rule(&mut self, generator: &Generator, head: String, literals: impl IntoIterator<Item = String>) {
        self.items.push(format!("{head} :- {}.", generator.random.shuffled(literals).join(", ")));
    }

    pub fn text(&self, generator: &Generator) -> String {
        let mut text = String::new();
        for relation in &self.relations {
            let column = |(index, &sort): (usize, &Sort)| format!("c{index}: {}", type_name(&generator.domains, sort));
            let columns: Vec<String> = relation.columns.iter().enumerate().map(column).collect();
            let own = self.qualifiers.iter().filter(|(id, _)| *id == relation.id).map(|(_, text)| text.clone());
            // The keys of a choice come last.
            let (keys, words): (Vec<_>, Vec<_>) = own.partition(|text| text.starts_with("choice"));
            let _ = match &relation.delta_of {
                Some(observed) => writeln!(text, ".decl {} = debug_delta({observed})", relation.name()),
                None => writeln!(text, ".decl {}", [vec![relation.atom(&columns)], words, keys].concat().join(" ")),
            };
        }
        text + &self.items.join("\n") + "\n"
    }
}

impl Generator {
    pub fn kind(&self, sort: Sort) -> Kind {
        self.domains[sort].kind
    }

    pub fn is_numeric(&self, sort: Sort) -> bool {
        !matches!(self.kind(sort), Kind::Symbol | Kind::Record)
    }

    /// A value of a domain, as a term.
    pub fn constant(&self, sort: Sort) -> String {
        literal(&self.random.pick(&self.domains[sort].values)).expect("the symbols of a domain are UTF-8")
    }

    /// A relation so far that has at least `count` columns of a sort. It is seldom an empty one.
    pub fn relation_with(&self, sort: Sort, count: usize) -> Option<&Signature> {
        self.relation_where(|relation| relation.columns.iter().filter(|&&other| other == sort).count() >= count)
    }

    pub fn relation_where(&self, suits: impl Fn(&Signature) -> bool) -> Option<&Signature> {
        let needs_rows = self.random.chance(90);
        let has_rows = |relation: &Signature| self.tuples(relation).is_some_and(|tuples| !tuples.is_empty());
        self.random.choose(
            self.relations
                .iter()
                .filter(|relation| !relation.is_hidden && suits(relation) && (!needs_rows || has_rows(relation))),
        )
    }

    /// An atom of some relation so far, which has these terms in columns of their sorts and wildcards in the others.
    pub fn atom_over(&self, terms: &[(Sort, &str)]) -> Option<String> {
        let count = |sorts: &[Sort], sort: Sort| sorts.iter().filter(|&&other| other == sort).count();
        let wanted: Vec<Sort> = terms.iter().map(|&(sort, _)| sort).collect();
        let fits =
            |relation: &Signature| wanted.iter().all(|&sort| count(&relation.columns, sort) >= count(&wanted, sort));
        let exact = self.relation_where(|relation| fits(relation) && relation.columns.len() == terms.len());
        let relation = exact.filter(|_| self.random.chance(70)).or_else(|| self.relation_where(fits))?;

        let mut arguments = vec!["_"; relation.columns.len()];
        let mut free = if self.random.chance(75) {
            Vec::from_iter(0..arguments.len())
        } else {
            self.random.shuffled(0..arguments.len())
        };
        for &(sort, term) in terms {
            let place = free.iter().position(|&column| relation.columns[column] == sort)?;
            arguments[free.remove(place)] = term;
        }
        Some(relation.atom(&arguments))
    }

    /// An atom that links two nodes.
    pub fn edge(&self, from: &str, to: &str) -> Option<String> {
        self.atom_over(&[(NODE, from), (NODE, to)])
    }
}
