//! What the names expand to that need no `#define`.

use draupnir_ir::Span;

use super::definition::Builtin;
use super::expand::Pending;
use super::{Class, Lexeme, Preprocessor};
use crate::report::Fallible;
use crate::text::includes::Search;
use crate::text::position;

impl Preprocessor<'_, '_> {
    /// The token that takes the place of a built-in name and its operand, if any does.
    pub(super) fn builtin(&mut self, builtin: Builtin, name: Lexeme, input: &mut Pending) -> Fallible<Option<Lexeme>> {
        let value = match builtin {
            Builtin::Position => position(self.spelling(&name), self.place(), self.sources).unwrap_or_default(),
            Builtin::Counter => {
                self.macros.counter += 1;
                (self.macros.counter - 1).to_string().into_bytes()
            }
            // An argument is expanded once more in the body that it goes to, and only there does it take effect.
            Builtin::Pragma if self.macros.depth > 0 => return Ok(Some(name)),
            Builtin::Pragma => {
                let operand = self.operand(name, input)?;
                let operand = self.expand_argument(&operand)?;
                let ([_], [b'"', text @ .., b'"']) = (&operand[..], &self.spell(&operand)[..]) else {
                    return Err(self.place().error("`_Pragma` takes one string"));
                };
                let mut bytes = text.iter().copied();
                let unescaped = std::iter::from_fn(|| {
                    bytes.next().and_then(|it| if it == b'\\' { bytes.next() } else { Some(it) })
                });
                return self.pragma(&Vec::from_iter(unescaped), self.place()).map(|()| None);
            }
            Builtin::HasInclude { .. } if !self.is_in_directive() => {
                let name = String::from_utf8_lossy(self.spelling(&name));
                return Err(self.place().error(format!("`{name}` can stand only in an `#if` or an `#elif`")));
            }
            Builtin::HasInclude { is_next } => {
                let mut operand = self.operand(name, input)?;
                if operand.first().is_some_and(|first| first.class == Class::Word) {
                    operand = self.expand_argument(&operand)?;
                }
                let (file, search) = self.header(&operand, is_next, "`__has_include`", self.place())?;
                vec![b'0' + u8::from(self.includes.exists(&file, search, self.place(), self.sources))]
            }
        };
        self.make(&value, name).map(Some)
    }

    /// The name of a file that some tokens spell, and where it is sought. `taker` is what takes them.
    pub(super) fn header(
        &self,
        tokens: &[Lexeme],
        is_next: bool,
        taker: &str,
        span: Span,
    ) -> Fallible<(Vec<u8>, Search)> {
        let (name, search) = match &self.spell(tokens)[..] {
            [b'"', name @ .., b'"'] => (name.to_vec(), Search::BesideFirst),
            [b'<', name @ .., b'>'] => (name.to_vec(), Search::BesideLast),
            _ => return Err(span.error(format!("{taker} takes the name of a file, in `\"\"` or `<>`"))),
        };
        Ok((name, if is_next { Search::From(self.reader.next_folder) } else { search }))
    }

    /// The tokens between the parentheses after a name.
    fn operand(&mut self, name: Lexeme, input: &mut Pending) -> Fallible<Vec<Lexeme>> {
        let mut tokens = Vec::new();
        let mut depth = usize::from(self.opens_call(input));
        while depth > 0 {
            let Some(token) = self.take_or_read(input)? else { break };
            match token.class {
                Class::Mark(b')') if depth == 1 => return Ok(tokens),
                Class::Mark(b')') => depth -= 1,
                Class::Mark(b'(') => depth += 1,
                _ => {}
            }
            tokens.push(token);
        }
        let name = String::from_utf8_lossy(self.spelling(&name));
        Err(self.place().error(format!("`{name}` takes an operand in parentheses")))
    }
}
