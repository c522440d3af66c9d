//! Recognises a rule that picks the least or greatest value of each group in its body, and moves that to its head.
//!
//! A head aggregate groups by the other columns, so a rule is rewritten only if its groups are exactly those.

use draupnir_ir::{Sources, Test};
use foldhash::{HashMap, HashSet};

use crate::ast::{Aggregate, Atom, Fold, Formula, Rule, Term, TermKind};

/// A rule with `min` or `max` in its head, made of the parts of one that has none.
pub(super) struct Rewrite<'t> {
    pub head: &'t Atom,
    pub column: usize,
    pub function: Fold,
    pub operand: &'t Term,
    pub body: Vec<&'t Formula>,
    /// The rule of the relation that only the original rule negates.
    pub helper: Option<&'t Rule>,
}

/// What an argument is to a rule that compares the rows of a group.
#[derive(Clone, Copy, PartialEq)]
enum ArgumentUse<'t> {
    /// A variable of the group, by its name in the rule that is rewritten.
    Key(&'t str),
    /// The value that is compared.
    Value,
    /// Anything.
    Free,
}

/// From the names of one scope to the keys that they stand for.
type KeyNames<'t> = HashMap<&'t str, &'t str>;

/// Gives the rule of a relation that has just one, and no facts or input.
type SoleRule<'f, 't> = &'f dyn Fn(&str) -> Option<&'t Rule>;

impl<'t> Rewrite<'t> {
    pub fn of(rule: &'t Rule, sole_rule: SoleRule<'_, 't>) -> Option<Self> {
        let ([head], None) = (&rule.heads[..], &rule.dominating) else { return None };
        let body = rule.body.conjuncts();
        head.arguments.iter().enumerate().find_map(|(column, term)| {
            if let Some(aggregate) = term.aggregate() {
                return Self::of_fold(head, column, aggregate, body.clone());
            }
            let value = term.variable()?;
            let mentions: Vec<_> = (0..body.len()).filter(|&index| body[index].variables().contains(&value)).collect();
            let without = |index: usize| [&body[..index], &body[index + 1..]].concat();
            let is_value = &|it: &Term| it.variable() == Some(value);
            match mentions[..] {
                [only] => Self::of_fold(head, column, equated(body[only], is_value)?, without(only)),
                [one, other] => [(one, other), (other, one)].into_iter().find_map(|(source, test)| {
                    let Formula::Atom(source) = body[source] else { return None };
                    Self::of_selection(head, column, source, body[test], without(test), sole_rule)
                }),
                _ => None,
            }
        })
    }

    /// A column of the head is the value of an aggregate, and `outer` is the rest of the body.
    fn of_fold(head: &'t Atom, column: usize, aggregate: &'t Aggregate, mut outer: Vec<&'t Formula>) -> Option<Self> {
        let operand = aggregate.target.as_ref().filter(|_| aggregate.function.is_extreme())?;
        let mut outside: HashSet<_> = others(head, column).flat_map(Term::variables).collect();
        outside.extend(outer.iter().flat_map(|literal| literal.variables()));
        let value = head.arguments[column].variable();
        let inside = aggregate.body.variables();
        let atoms = outer.iter().filter_map(|it| if let Formula::Atom(atom) = it { Some(atom) } else { None });
        let grounded: HashSet<_> = atoms.flat_map(|atom| &atom.arguments).filter_map(Term::variable).collect();
        let keys: HashSet<_> = others(head, column).filter_map(Term::variable).collect();
        // Any other variable that is shared is a witness, or makes finer groups than those of the head.
        let is_key = |name: &&str| keys.contains(name) && grounded.contains(name);
        let is_sound = inside.iter().filter(|name| outside.contains(*name)).all(is_key)
            && operand.variables().iter().all(|name| !outside.contains(name))
            && value.is_none_or(|value| !outside.contains(value) && !inside.contains(&value));
        outer.extend(aggregate.body.conjuncts());
        is_sound.then_some(Rewrite { head, column, function: aggregate.function, operand, body: outer, helper: None })
    }

    /// The value comes from the atom `source`, and `test` may say that no row of its group has a better one.
    fn of_selection(
        head: &'t Atom,
        column: usize,
        source: &'t Atom,
        test: &'t Formula,
        body: Vec<&'t Formula>,
        sole_rule: SoleRule<'_, 't>,
    ) -> Option<Self> {
        let operand = &head.arguments[column];
        let value = operand.variable()?;
        let keys = others(head, column).map(|it| it.variable().map(|key| (key, key)));
        let mut keys: KeyNames = keys.collect::<Option<_>>()?;
        let rest = body.iter().filter(|it| !matches!(it, Formula::Atom(atom) if atom.span == source.span));
        if keys.remove(value).is_some() || !rest.flat_map(|it| it.variables()).all(|name| keys.contains_key(name)) {
            return None;
        }
        let rows = pattern(source, &keys, value)?;
        let is_local = |name| source.arguments.iter().any(|argument| argument.variable() == Some(name));
        let mut helper = None;
        let function = if test.variables().into_iter().any(|it| is_local(it) && it != value && !keys.contains_key(it)) {
            return None;
        } else if let Some(extreme) = equated(test, &|it| it.variable() == Some(value)) {
            let (Formula::Atom(atom), Some(target)) = (&extreme.body, &extreme.target) else { return None };
            // An operand of the same name hides the value. Otherwise the value would fix a column.
            let is_fixed = target.variable()? != value && extreme.body.variables().contains(&value);
            let is_same = !is_fixed && pattern(atom, &keys, target.variable()?)? == rows;
            Some(extreme.function).filter(|function| function.is_extreme() && is_same)?
        } else if let Some(count) = equated(test, &|it| matches!(it.kind, TermKind::Integer(0))) {
            let (function, rival) = better(&count.body.conjuncts(), &keys, value)?;
            (count.function == Fold::Count && rival == rows).then_some(function)?
        } else {
            let (Formula::Not(_), [Formula::Atom(negated)]) = (test, test.parts()) else { return None };
            let rule = *helper.insert(sole_rule(&negated.relation.text)?);
            let (function, rival) = beaten(rule, negated, value, &rows)?;
            (rival == rows || Some(rival) == pattern(head, &keys, value)).then_some(function)?
        };
        Some(Rewrite { head, column, function, operand, body, helper })
    }

    /// The rule, in the words of the text.
    pub fn text(&self, sources: &Sources) -> String {
        let argument = |(column, term): (usize, &Term)| match column == self.column {
            true => format!("{}({})", self.function, sources.snippet(self.operand.span)),
            false => sources.snippet(term.span),
        };
        let arguments: Vec<_> = self.head.arguments.iter().enumerate().map(argument).collect();
        let body = joined(self.body.iter().copied(), ", ", sources);
        format!("{}({}) :- {body}.", sources.snippet(self.head.relation.span), arguments.join(", "))
    }
}

fn others(head: &Atom, column: usize) -> impl Iterator<Item = &Term> {
    head.arguments[..column].iter().chain(&head.arguments[column + 1..])
}

/// The aggregate that a literal equates with a term that passes a test.
fn equated<'t>(literal: &'t Formula, test: &dyn Fn(&Term) -> bool) -> Option<&'t Aggregate> {
    let Formula::Constraint(constraint) = literal else { return None };
    let mut sides = constraint.sides().into_iter().filter(|(side, _)| constraint.test == Test::Equal && test(side));
    sides.find_map(|(_, other)| other.aggregate())
}

/// The rows that an atom ranges over: its relation, and what each argument is.
type RowPattern<'t> = (&'t str, Vec<ArgumentUse<'t>>);

/// None unless the arguments are `_` or different variables, and `value` is one.
fn pattern<'t>(atom: &'t Atom, keys: &KeyNames<'t>, value: &str) -> Option<RowPattern<'t>> {
    let mut seen = HashSet::default();
    let slot = |term: &'t Term| match &term.kind {
        TermKind::Wildcard => Some(ArgumentUse::Free),
        TermKind::Variable(name) if seen.insert(name) => Some(match keys.get(name.as_str()) {
            Some(key) => ArgumentUse::Key(key),
            None if name == value => ArgumentUse::Value,
            None => ArgumentUse::Free,
        }),
        _ => None,
    };
    let slots: Vec<_> = atom.arguments.iter().map(slot).collect::<Option<_>>()?;
    slots.contains(&ArgumentUse::Value).then_some((&atom.relation.text, slots))
}

/// For an atom and a comparison that hold if a row beats `value`: which extreme is best, and the rows that may.
fn better<'t>(literals: &[&'t Formula], keys: &KeyNames<'t>, value: &str) -> Option<(Fold, RowPattern<'t>)> {
    let (atom, test) = match literals {
        [Formula::Atom(atom), Formula::Constraint(test)] | [Formula::Constraint(test), Formula::Atom(atom)] => {
            (atom, test)
        }
        _ => return None,
    };
    let (low, high) = match test.test {
        Test::Less => (test.left.variable()?, test.right.variable()?),
        Test::Greater => (test.right.variable()?, test.left.variable()?),
        _ => return None,
    };
    let (function, rival) = if high == value { (Fold::Min, low) } else { (Fold::Max, high) };
    let is_rival = [low, high].contains(&value) && atom.arguments.iter().all(|term| term.variable() != Some(value));
    Some((function, pattern(atom, keys, rival).filter(|_| is_rival)?))
}

/// Which extreme is best, and the rows that may beat `value`, for a rule that derives those of `rows` that are beaten
/// and whose relation `negated` reads.
fn beaten<'t>(rule: &'t Rule, negated: &'t Atom, value: &str, rows: &RowPattern<'t>) -> Option<(Fold, RowPattern<'t>)> {
    let ([head], None) = (&rule.heads[..], &rule.dominating) else { return None };
    let pairs = head.arguments.iter().zip(&negated.arguments).map(|(own, given)| own.variable().zip(given.variable()));
    let mut keys: KeyNames = pairs.collect::<Option<_>>()?;
    let own_value = *keys.iter().find(|&(_, &given)| given == value)?.0;
    keys.retain(|_, given| rows.1.contains(&ArgumentUse::Key(given)));
    if keys.len() + 1 != head.arguments.len() {
        return None;
    }
    let mut body = rule.body.conjuncts();
    let is_source =
        |it: &&Formula| matches!(it, Formula::Atom(atom) if pattern(atom, &keys, own_value).as_ref() == Some(rows));
    let locals = body.remove(body.iter().position(is_source)?).variables();
    let is_shared = |name| locals.contains(&name) && name != own_value && !keys.contains_key(name);
    better(&body, &keys, own_value).filter(|_| !body.iter().flat_map(|literal| literal.variables()).any(is_shared))
}

fn joined<'t>(parts: impl IntoIterator<Item = &'t Formula>, separator: &str, sources: &Sources) -> String {
    let text = |formula: &Formula| match formula {
        Formula::Atom(atom) => sources.snippet(atom.span),
        Formula::Constraint(constraint) => sources.snippet(constraint.span),
        Formula::Truth(truth) => truth.to_string(),
        Formula::Not(inner) => format!("!{}", joined([&**inner], "", sources)),
        Formula::All(parts) => format!("({})", joined(parts, ", ", sources)),
        Formula::Any(parts) => format!("({})", joined(parts, " ; ", sources)),
    };
    parts.into_iter().map(text).collect::<Vec<_>>().join(separator)
}
