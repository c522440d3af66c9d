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
            Token::Underscore => self.take(PatternKind::Wildcard),
            Token::OpenBracket => {
                PatternKind::Record(self.after_token().list_up_to(Token::CloseBracket, "`,` or `]`", Self::pattern)?)
            }
            Token::Dollar => {
                let name = self.after_token().qualified_name("the name of a branch")?;
                PatternKind::Branch(name, self.parenthesised(Self::pattern)?)
            }
            token if is_literal(token) => {
                let value = self.primary()?;
                if matches!(value.kind, ExpressionKind::Intrinsic(..)) {
                    return self.fail(value.span.error("a pattern cannot compute its value"));
                }
                PatternKind::Equal(Box::new(value))
            }
            _ => PatternKind::Name(self.variable_name("a name or a pattern")?.text),
        };
        Ok(Pattern { kind, span: start.to(self.previous) })
    }
}

/// Whether a token starts a literal that a pattern may hold.
fn is_literal(token: Token) -> bool {
    token.is_constant() && token != Token::Address || matches!(token, Token::Truth(_) | Token::Infix(Functor::Subtract))
}
