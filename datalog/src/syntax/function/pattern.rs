//! The patterns of `let`, `for` and `match`.

use crate::ast::{ExpressionKind, Functor, Pattern, PatternKind};
use crate::syntax::parser::{Parsed, Parser};
use crate::syntax::token::Token;

impl Parser<'_> {
    pub(super) fn pattern(&mut self) -> Parsed<Pattern> {
        let start = self.span;
        let mut choices = self.separated(Token::Bar, |parser| parser.nested(Self::one_pattern))?;
        if choices.len() == 1 {
            return Ok(choices.remove(0));
        }
        Ok(Pattern { kind: PatternKind::Any(choices), span: start.to(self.previous) })
    }

    fn one_pattern(&mut self) -> Parsed<Pattern> {
        let start = self.span;
        let kind = match self.token {
            Token::Underscore => (PatternKind::Wildcard, self.advance()).0,
            Token::OpenBracket => {
                self.advance();
                PatternKind::Record(self.list_up_to(Token::CloseBracket, "`,` or `]`", Self::pattern)?)
            }
            Token::Dollar => {
                let (_, name) = (self.advance(), self.qualified_name("the name of a branch")?);
                PatternKind::Branch(name, self.parenthesised(Self::pattern)?)
            }
            Token::Integer
            | Token::Unsigned
            | Token::Float
            | Token::String
            | Token::Nil
            | Token::Truth(_)
            | Token::Infix(Functor::Subtract) => match self.primary()? {
                value if matches!(value.kind, ExpressionKind::Intrinsic(..)) => {
                    return Err(
                        self.fail(draupnir_ir::Diagnostic::error(value.span, "a pattern cannot compute its value"))
                    );
                }
                value => PatternKind::Equal(Box::new(value)),
            },
            _ => PatternKind::Name(self.variable_name("a name or a pattern")?.text),
        };
        Ok(Pattern { kind, span: start.to(self.previous) })
    }
}
