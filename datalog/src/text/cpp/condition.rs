//! The integer expressions of `#if`, by precedence climbing. Values have 128 bits, so both kinds of C's fit.

use draupnir_ir::Span;

use super::{Class, Lexeme, Preprocessor};
use crate::limits;
use crate::report::Fallible;

/// The infix operators by how tightly they bind, from level 1 on.
const LEVELS: [&[&str]; 11] = [
    &["?"],
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

/// How tightly the prefix operators bind.
const PREFIX: u8 = 12;

/// A value, or none after a division by zero, which counts only where it is used.
type IfValue = Option<i128>;

impl Preprocessor<'_, '_> {
    pub(super) fn condition(&mut self, tokens: &[Lexeme], whole: Span) -> Fallible<bool> {
        let tokens = self.expand_at(whole, tokens.to_vec(), false)?;
        let mut reader = IfParser { preprocessor: self, rest: &tokens, depth: 0 };
        let fault = match reader.above(0) {
            Ok(_) if !reader.rest.is_empty() => reader.unexpected("an operator"),
            Ok(Some(value)) => return Ok(value != 0),
            Ok(None) => "divides by zero".to_owned(),
            Err(fault) => fault,
        };
        Err(whole.error(format!("this condition {fault}")))
    }
}

struct IfParser<'a, 'p, 'f> {
    preprocessor: &'a Preprocessor<'p, 'f>,
    rest: &'a [Lexeme],
    depth: usize,
}

impl IfParser<'_, '_, '_> {
    fn starts_with(&self, marks: &str) -> bool {
        self.rest.len() >= marks.len()
            && marks.bytes().zip(self.rest).all(|(mark, token)| token.class == Class::Mark(mark))
    }

    fn eat(&mut self, marks: &str) -> bool {
        let found = self.starts_with(marks);
        self.rest = &self.rest[if found { marks.len() } else { 0 }..];
        found
    }

    fn expect(&mut self, marks: &str) -> Result<(), String> {
        if self.eat(marks) { Ok(()) } else { Err(self.unexpected(&format!("`{marks}`"))) }
    }

    fn unexpected(&self, expected: &str) -> String {
        match self.rest.first().map(|token| self.preprocessor.spelling(token)) {
            Some(found) => format!("has `{}` in the place of {expected}", String::from_utf8_lossy(found)),
            None => format!("ends before {expected}"),
        }
    }

    /// The longest infix operator that comes next, with its level.
    fn operator(&self) -> Option<(&'static str, u8)> {
        let all = LEVELS.into_iter().zip(1..).flat_map(|(same, level)| same.iter().map(move |&it| (it, level)));
        all.filter(|(operator, _)| self.starts_with(operator)).max_by_key(|(operator, _)| operator.len())
    }

    /// An expression whose infix operators all bind tighter than `level`.
    fn above(&mut self, level: u8) -> Result<IfValue, String> {
        self.depth += 1;
        if self.depth > limits::NESTING {
            return Err(format!("is nested more than {} levels deep", limits::NESTING));
        }
        let mut left = self.operand()?;
        while let Some((operator, precedence)) = self.operator().filter(|found| found.1 > level) {
            self.eat(operator);
            left = if operator == "?" {
                let chosen = self.above(0)?;
                self.expect(":")?;
                let otherwise = self.above(0)?;
                left.and_then(|test| if test != 0 { chosen } else { otherwise })
            } else {
                let right = self.above(precedence)?;
                left.and_then(|left| apply(operator, left, right))
            };
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Result<IfValue, String> {
        if let Some(prefix) = ["!", "~", "-", "+"].into_iter().find(|mark| self.eat(mark)) {
            return Ok(self.above(PREFIX)?.and_then(|value| match prefix {
                "!" => apply("==", 0, Some(value)),
                "~" => Some(!value),
                _ => apply(prefix, 0, Some(value)),
            }));
        }
        if let [open, character, close, rest @ ..] = self.rest
            && [open.class, close.class] == [Class::Mark(b'\''); 2]
            && let &[byte] = self.preprocessor.spelling(character)
        {
            self.rest = rest;
            return Ok(Some(byte.into()));
        }
        if self.eat("(") {
            let value = self.above(0)?;
            return self.expect(")").map(|()| value);
        }
        let preprocessor = self.preprocessor;
        let value = match self.rest.first().map(|token| (token.class, preprocessor.spelling(token))) {
            Some((Class::Word, b"defined")) => return self.defined(),
            // A name that is no macro.
            Some((Class::Word, _)) => Some(0),
            Some((Class::Number, digits)) => integer(digits),
            _ => None,
        };
        let value = value.ok_or_else(|| self.unexpected("an integer"))?;
        self.rest = &self.rest[1..];
        Ok(Some(value))
    }

    fn defined(&mut self) -> Result<IfValue, String> {
        self.rest = &self.rest[1..];
        let is_enclosed = self.eat("(");
        let [name @ Lexeme { class: Class::Word, .. }, rest @ ..] = self.rest else {
            return Err(self.unexpected("the name of a macro"));
        };
        self.rest = rest;
        if is_enclosed {
            self.expect(")")?;
        }
        Ok(Some(self.preprocessor.is_defined(self.preprocessor.spelling(name)).into()))
    }
}

fn integer(text: &[u8]) -> Option<i128> {
    let text = str::from_utf8(text).ok()?.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, radix).ok().map(i128::from)
}

fn apply(operator: &str, left: i128, right: IfValue) -> IfValue {
    Some(match operator {
        "||" => (left != 0 || right? != 0).into(),
        "&&" => (left != 0 && right? != 0).into(),
        "==" => (left == right?).into(),
        "!=" => (left != right?).into(),
        "<=" => (left <= right?).into(),
        ">=" => (left >= right?).into(),
        "<" => (left < right?).into(),
        ">" => (left > right?).into(),
        "<<" => left.wrapping_shl(right? as u32),
        ">>" => left.wrapping_shr(right? as u32),
        "|" => left | right?,
        "^" => left ^ right?,
        "&" => left & right?,
        "+" => left.wrapping_add(right?),
        "-" => left.wrapping_sub(right?),
        "*" => left.wrapping_mul(right?),
        "/" => left.checked_div(right?)?,
        _ => left.checked_rem(right?)?,
    })
}
