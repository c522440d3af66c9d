//! What the text of a body says, whatever its values are.

use draupnir_datalog::ast::{Callee, Expression, ExpressionKind, Functor, Kind, Pattern, PatternKind};

/// The expressions directly inside one.
pub fn parts(expression: &Expression) -> Vec<&Expression> {
    use ExpressionKind::*;
    match &expression.kind {
        Literal(_) | Truth(_) | Name(_) | Wildcard | Break | Continue | Return(None) => Vec::new(),
        Not(one) | Cast(one, _) | Field(one, _) | Let(_, _, one, _) | Return(Some(one)) | Emit(one) => vec![one],
        Compare(_, two) | And(two) | Or(two) | In(two) | Index(two) | Assign(_, two) | While(two) | For(_, two) => {
            two.iter().collect()
        }
        Intrinsic(_, all) | Named(_, all, _) | Call(_, all) | Brackets(all) | Branch(_, all) => all.iter().collect(),
        Dictionary(entries) => entries.iter().flatten().collect(),
        Block(statements, last) => statements.iter().chain(last.as_deref()).collect(),
        If(two, otherwise) => two.iter().chain(otherwise.as_deref()).collect(),
        Match(subject, arms) => {
            arms.iter().flat_map(|it| it.guard.iter().chain([&it.value])).chain([&**subject]).collect()
        }
        Tuples(_, arguments, body) => arguments.iter().chain([&**body]).collect(),
        Merge(arms) => arms.iter().map(|(.., body)| body).collect(),
    }
}

pub fn name(expression: &Expression) -> Option<&str> {
    if let ExpressionKind::Name(name) = &expression.kind { Some(name) } else { None }
}

/// Of `s += e`, `s -= e` and the same written out: the `s`, the `e`, and whether that is subtracted.
pub fn addition(statement: &Expression) -> Option<(&str, &Expression, bool)> {
    let ExpressionKind::Assign(operator, sides) = &statement.kind else { return None };
    let (sum, [place, value]) = (name(&sides[0])?, &**sides);
    let (functor, left, right) = match (operator, &value.kind) {
        (Some(functor), _) => (functor, place, value),
        (None, ExpressionKind::Intrinsic(Callee::Functor(functor), both)) => (functor, both.first()?, both.get(1)?),
        _ => return None,
    };
    match functor {
        Functor::Add | Functor::Subtract if name(left) == Some(sum) => {
            Some((sum, right, *functor == Functor::Subtract))
        }
        Functor::Add if name(right) == Some(sum) => Some((sum, left, false)),
        _ => None,
    }
}

/// Whether each mention of a variable is an addition to it, for each statement or term that has one.
pub fn uses(expression: &Expression, variable: &str) -> Vec<bool> {
    let inside =
        |parts: &mut dyn Iterator<Item = &Expression>| parts.flat_map(|it| uses(it, variable)).collect::<Vec<_>>();
    let hides = |pattern: &Pattern| declares(pattern, variable);
    if let Some((_, addend, _)) = addition(expression).filter(|it| it.0 == variable) {
        return [vec![true], uses(addend, variable)].concat();
    }
    match &expression.kind {
        ExpressionKind::Name(name) if name == variable => vec![false],
        ExpressionKind::Block(statements, _) => {
            let hidden =
                statements.iter().position(|it| matches!(&it.kind, ExpressionKind::Let(own, ..) if hides(own)));
            inside(&mut parts(expression).into_iter().take(hidden.map_or(usize::MAX, |at| at + 1)))
        }
        ExpressionKind::For(patterns, both) if patterns.iter().any(hides) => uses(&both[0], variable),
        ExpressionKind::Merge(arms) => inside(&mut arms.iter().filter(|it| !hides(&it.0)).map(|it| &it.2)),
        ExpressionKind::Match(subject, arms) => {
            let arms = arms.iter().filter(|it| !hides(&it.pattern));
            inside(&mut arms.flat_map(|it| it.guard.iter().chain([&it.value])).chain([&**subject]))
        }
        _ => inside(&mut parts(expression).into_iter()),
    }
}

fn declares(pattern: &Pattern, variable: &str) -> bool {
    match &pattern.kind {
        PatternKind::Name(name) => name == variable,
        PatternKind::Record(parts) | PatternKind::Branch(_, parts) => parts.iter().any(|it| declares(it, variable)),
        _ => false,
    }
}

/// The functor of rules that a name after a dot stands for.
pub fn intrinsic(name: &str) -> Option<Callee> {
    Some(match name {
        "strlen" => Callee::Functor(Functor::Strlen),
        "substr" => Callee::Functor(Functor::Substr),
        "cat" => Callee::Functor(Functor::Cat),
        "min" => Callee::Functor(Functor::Min),
        "max" => Callee::Functor(Functor::Max),
        "to_number" => Callee::Convert(Kind::Number),
        "to_unsigned" => Callee::Convert(Kind::Unsigned),
        "to_float" => Callee::Convert(Kind::Float),
        "to_string" => Callee::Convert(Kind::Symbol),
        _ => return None,
    })
}
