//! The integer expressions of `#if`, by precedence climbing. As in C, they have 64 bits and may be unsigned.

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
type IfValue = Option<Integer>;

#[derive(Clone, Copy)]
struct Integer {
    bits: u64,
    is_unsigned: bool,
}

impl Integer {
    fn signed(bits: impl Into<u64>) -> Self {
        Self { bits: bits.into(), is_unsigned: false }
    }

    fn value(self) -> i128 {
        if self.is_unsigned { self.bits.into() } else { self.bits.cast_signed().into() }
    }
}

impl Preprocessor<'_, '_> {
    pub(super) fn condition(&mut self, tokens: &[Lexeme], whole: Span) -> Fallible<bool> {
        let tokens = self.expand_at(whole, tokens.to_vec(), false)?;
        let mut reader = IfParser { preprocessor: self, rest: &tokens, depth: 0 };
        let fault = match reader.above(0) {
            Ok(_) if !reader.rest.is_empty() => reader.unexpected("an operator"),
            Ok(Some(value)) => return Ok(value.bits != 0),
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
                let is_unsigned = [chosen, otherwise].into_iter().flatten().any(|branch| branch.is_unsigned);
                left.and_then(|test| if test.bits != 0 { chosen } else { otherwise })
                    .map(|it| Integer { is_unsigned, ..it })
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
                "!" => Some(Integer::signed(value.bits == 0)),
                "~" => Some(Integer { bits: !value.bits, ..value }),
                _ => apply(prefix, Integer::signed(0_u64), Some(value)),
            }));
        }
        if let [open, character, close, rest @ ..] = self.rest
            && [open.class, close.class] == [Class::Mark(b'\''); 2]
            && let &[byte] = self.preprocessor.spelling(character)
        {
            self.rest = rest;
            return Ok(Some(Integer::signed(byte)));
        }
        if self.eat("(") {
            let value = self.above(0)?;
            return self.expect(")").map(|()| value);
        }
        let preprocessor = self.preprocessor;
        let value = match self.rest.first().map(|token| (token.class, preprocessor.spelling(token))) {
            Some((Class::Word, b"defined")) => return self.defined(),
            // A name that is no macro.
            Some((Class::Word, _)) => Some(Integer::signed(0_u64)),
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
        Ok(Some(Integer::signed(self.preprocessor.is_defined(self.preprocessor.spelling(name)))))
    }
}

fn integer(text: &[u8]) -> Option<Integer> {
    let has_suffix = text.iter().any(|byte| byte.eq_ignore_ascii_case(&b'u'));
    let text = str::from_utf8(text).ok()?.trim_end_matches(['u', 'U', 'l', 'L']);
    let (digits, radix) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', b'b' | b'B', ..] => (&text[2..], 2),
        [b'0', ..] => (text, 8),
        _ => (text, 10),
    };
    let bits = u64::from_str_radix(digits, radix).ok()?;
    Some(Integer { bits, is_unsigned: has_suffix || bits.cast_signed() < 0 })
}

fn apply(operator: &str, left: Integer, right: IfValue) -> IfValue {
    let truth = |holds: bool| Some(Integer::signed(holds));
    match operator {
        "||" => return truth(left.bits != 0 || right?.bits != 0),
        "&&" => return truth(left.bits != 0 && right?.bits != 0),
        _ => {}
    }
    let right = right?;
    // A shift has the type of its left operand. Any other operator converts both if one is unsigned.
    let is_unsigned = left.is_unsigned || right.is_unsigned && !matches!(operator, "<<" | ">>");
    let [left, right] = [left, right].map(|operand| Integer { is_unsigned, ..operand }.value());
    let value = match operator {
        "==" => return truth(left == right),
        "!=" => return truth(left != right),
        "<=" => return truth(left <= right),
        ">=" => return truth(left >= right),
        "<" => return truth(left < right),
        ">" => return truth(left > right),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "+" => left + right,
        "-" => left - right,
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right)?,
        _ => left.checked_rem(right)?,
    };
    Some(Integer { bits: value as u64, is_unsigned })
}
