//! The facts that stand in the text of the program.

use draupnir_compute::{Dictionary, encode};
use draupnir_cursors::{Result, Word};
use draupnir_ir::Constant;

/// The `wanted` columns of some facts, in that order.
pub(crate) fn encode_facts(facts: &[Vec<Constant>], wanted: &[usize], symbols: &Dictionary) -> Result<Vec<Vec<Word>>> {
    let encode_column = |&column: &usize| {
        // A column has one kind, so one of these stays empty.
        let mut words = Vec::new();
        let mut texts = Vec::new();
        for fact in facts {
            match &fact[column] {
                Constant::Symbol(text) => texts.push(&text[..]),
                other => words.push(encode(other, symbols)?),
            }
        }
        if !texts.is_empty() {
            symbols.intern(&texts, &mut words)?;
        }
        Ok(words)
    };
    wanted.iter().map(encode_column).collect()
}
