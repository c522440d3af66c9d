//! The values of literals, and the facts that have nothing else.

use draupnir_ir::{Constant, Diagnostic, Relation, Span, WordSize};

use crate::ast::{Atom, Kind, Term, TermKind};
use crate::report::Reporter;
use crate::schema::{Attribute, Schema, Type};

/// Makes a row of each fact of literals, and returns the others. It takes them by value, so that the memory of each can
/// serve the rows of later ones.
pub(crate) fn take_rows(facts: Vec<Atom>, schema: &Schema, into: &mut [Relation], report: &mut Reporter) -> Vec<Atom> {
    let mut computed = Vec::new();
    for fact in facts {
        let Some((id, attributes)) = schema.atom(&fact, report) else { continue };
        match row(&fact.arguments, attributes, schema).filter(|_| into[id].traits.delta_of.is_none()) {
            Some(row) => into[id].facts.push(row),
            None => computed.push(fact),
        }
    }
    computed
}

fn row(terms: &[Term], attributes: &[Attribute], schema: &Schema) -> Option<Vec<Constant>> {
    let mut row = Vec::with_capacity(attributes.len());
    row.extend(terms.iter().zip(attributes).map_while(|(term, attribute)| value(term, &attribute.declared, schema)));
    Some(row).filter(|row| row.len() == attributes.len() && row.len() == terms.len())
}

/// The value of a term, if it is made of literals and has the type.
fn value(term: &Term, of: &Type, schema: &Schema) -> Option<Constant> {
    let composites = &schema.types.composites;
    match &term.kind {
        TermKind::Nil if !composites.is_record(of) => None,
        TermKind::Record(fields) => {
            Some(Constant::Record(0, row(fields, composites.record(of)?.fields, schema)?.into()))
        }
        TermKind::Branch(name, fields) => {
            let branch = composites.find(&name.text).filter(|it| it.of.shape == of.shape)?;
            let tag = branch.tag;
            let fields = row(fields, branch.fields, schema)?.into();
            Some(if of.stored == Kind::Number { Constant::Number(tag.into()) } else { Constant::Record(tag, fields) })
        }
        other => literal(other, of.kind, schema),
    }
}

/// The value of a term, if it is a literal that fits the kind.
pub(crate) fn literal(term: &TermKind, kind: Kind, schema: &Schema) -> Option<Constant> {
    let word_size = schema.settings.word_size;
    let keeps_digits = |value: i128| (value as f64) as i128 == value || (value as f64).to_string() == value.to_string();
    let fits = |value: &i128| range(kind, word_size).contains(value);
    let float = |value: f64| {
        let rounded = if word_size == WordSize::Bits32 { f64::from(value as f32) } else { value };
        rounded.is_finite().then_some(Constant::Float(rounded.to_bits()))
    };
    match (term, kind) {
        (TermKind::Integer(value), Kind::Number) => fits(value).then_some(Constant::Number(*value as i64)),
        (TermKind::Integer(value), Kind::Unsigned) => fits(value).then_some(Constant::Unsigned(*value as u64)),
        (TermKind::Integer(value), Kind::Float) if !schema.is_checked || keeps_digits(*value) => float(*value as f64),
        (TermKind::Unsigned(value), Kind::Unsigned) => fits(&i128::from(*value)).then_some(Constant::Unsigned(*value)),
        (TermKind::Float(value), Kind::Float) => float(*value),
        (TermKind::Symbol(bytes), Kind::Symbol) => Some(Constant::Symbol(bytes.clone())),
        (TermKind::Nil, Kind::Record) => Some(Constant::Nil),
        _ => None,
    }
}

fn range(kind: Kind, word_size: WordSize) -> std::ops::RangeInclusive<i128> {
    let values = 1_i128 << word_size.bits();
    if kind == Kind::Unsigned { 0..=values - 1 } else { -values / 2..=values / 2 - 1 }
}

/// The error for a literal that is too large.
pub(crate) fn misfit(span: Span, kind: Kind, word_size: WordSize) -> Diagnostic {
    let (least, greatest) = range(kind, word_size).into_inner();
    span.error(format!("this literal does not fit in `{kind}`")).with_hint(match (kind, word_size) {
        (Kind::Float, WordSize::Bits32) => "a `float` has 32 bits".into(),
        (Kind::Float, _) => {
            "a `float` keeps about 16 digits; with `.0` after it, or under `--souffle`, it is rounded".into()
        }
        _ => format!("`{kind}` runs from {least} to {greatest}"),
    })
}
