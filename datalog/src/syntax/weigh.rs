//! Finds the [weight](crate::weight) of a text from its tokens, before any of it is parsed.

use super::lexer::{Lexer, is_word_byte};
use super::token::Token;
use crate::weight::ITEM_WEIGHT;
use draupnir_ir::TEXT_WEIGHT;

/// What a fact of literals takes, and each name or value in it.
const FACT_WEIGHT: (usize, usize) = (64, 80);

/// What each name, value or operator of any other item takes.
const TOKEN_WEIGHT: usize = 208;

/// What a rule takes besides for its query and its flow.
const RULE_WEIGHT: usize = 768;

/// The copies of each byte of a name or a string: in the tree, in the checked program and in a query.
const COPIES: usize = 3;

/// The memory that a text takes once it is parsed, checked and lowered, without what its shorthands stand for.
pub fn weigh(text: &[u8]) -> usize {
    let mut lexer = Lexer::new(text, 0, true);
    let mut weight = TEXT_WEIGHT * text.len();
    let mut parts = 0;
    let mut is_fact = true;
    let mut previous = Token::End;
    loop {
        let (token, span) = lexer.next();
        let is_in_name =
            || previous == Token::Identifier && text.get(span.end as usize).is_some_and(|&it| is_word_byte(it));
        match token {
            Token::Dot if is_in_name() => {}
            Token::Dot | Token::Directive | Token::End => {
                weight += match parts {
                    0 => 0,
                    _ if is_fact => FACT_WEIGHT.0 + FACT_WEIGHT.1 * parts,
                    _ => ITEM_WEIGHT + TOKEN_WEIGHT * parts,
                };
                if token == Token::End {
                    return weight;
                }
                parts = 0;
                is_fact = token != Token::Directive;
            }
            Token::Comma | Token::Colon | Token::Dollar | Token::OpenParenthesis => {}
            Token::CloseParenthesis | Token::CloseBracket | Token::CloseBrace => {}
            Token::Identifier | Token::String => {
                parts += 1;
                weight += (span.end - span.start) as usize * if is_fact { COPIES - 1 } else { COPIES };
            }
            // The sign of a literal.
            Token::Infix(_) if matches!(previous, Token::Comma | Token::OpenParenthesis | Token::OpenBracket) => {}
            Token::If => {
                weight += RULE_WEIGHT;
                is_fact = false;
            }
            _ => {
                parts += 1;
                is_fact &= !matches!(token, Token::Infix(_) | Token::Prefix(_) | Token::Callee(_) | Token::At);
            }
        }
        previous = token;
    }
}
