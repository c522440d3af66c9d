//! The parser's position in the tokens, and the steps that every part of the grammar takes.

use std::borrow::Cow;

use draupnir_ir::{Diagnostic, Span, closest};

use super::lexer::{Lexer, is_word_byte};
use super::token::{AGGREGATES, OPERATORS, Token};
use crate::ast::Name;
use crate::limits;
use crate::report::Reporter;

/// The item cannot be parsed, and the report says why.
pub(super) struct Abandoned;

pub(super) type Parsed<T> = Result<T, Abandoned>;

/// Parses one element of a list. As a pointer, it lets the lists of one type share their code.
pub(super) type Element<P, T> = fn(&mut P) -> Parsed<T>;

/// The longest token that a message quotes whole: a third of a line.
const QUOTED_BYTES: usize = 40;

pub(super) const SHIFTS: &str = "shifts are written `bshl` and `bshr`";

pub(super) struct Parser<'a> {
    pub text: &'a [u8],
    pub lexer: Lexer<'a>,
    /// The next token to be consumed.
    pub token: Token,
    pub span: Span,
    /// The span of the last token that was consumed.
    pub previous: Span,
    /// The bytes of the tokens so far, less those of the components that have ended.
    pub consumed: usize,
    pub depths: Depths,
    pub report: &'a mut Reporter,
}

/// How deep the current token lies in each kind of construct.
#[derive(Default)]
pub(super) struct Depths {
    nesting: usize,
    /// The aggregates around the current token.
    pub aggregates: usize,
    /// The braces that are open, and the parentheses and square brackets.
    pub braces: usize,
    pub brackets: usize,
    /// The value of `brackets` when the operand of an aggregate began, which the next `:` at that depth ends.
    pub target: Option<usize>,
    /// The height of the current expression of a function so far.
    pub tallest: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a [u8], file: u32, is_raw: bool, report: &'a mut Reporter) -> Self {
        let mut lexer = Lexer::new(text, file, is_raw);
        let (token, span) = lexer.next();
        let previous = Span { file, start: 0, end: 0 };
        Parser { text, lexer, token, span, previous, consumed: 0, depths: Depths::default(), report }
    }

    /// Accepts the annotations of what starts at the current token.
    pub fn annotated(&mut self) -> &mut Self {
        self.lexer.outer = None;
        self
    }

    /// Accepts the annotations of what the last token opened.
    pub fn annotated_inside(&mut self) -> &mut Self {
        self.lexer.inner = None;
        self
    }

    /// Consumes the current token and returns its span.
    pub fn advance(&mut self) -> Span {
        if let Some(span) = self.lexer.outer.or(self.lexer.inner) {
            let error = span.error("an annotation or a doc comment cannot stand here");
            self.report.add(error.with_hint("a plain comment starts with `//` and a blank"));
        }
        self.skip()
    }

    /// Consumes the current token, to go on with what follows it.
    pub fn after_token(&mut self) -> &mut Self {
        self.advance();
        self
    }

    /// Consumes the current token, which means `value`.
    pub fn take<T>(&mut self, value: T) -> T {
        self.advance();
        value
    }

    /// Consumes the current token, whatever annotations it has, and returns its span.
    pub fn skip(&mut self) -> Span {
        self.consumed += (self.span.end - self.span.start) as usize;
        self.previous = self.span;
        let Depths { braces, brackets, .. } = &mut self.depths;
        match self.token {
            Token::OpenBrace => *braces += 1,
            Token::CloseBrace => *braces = braces.saturating_sub(1),
            Token::OpenParenthesis | Token::OpenBracket => *brackets += 1,
            Token::CloseParenthesis | Token::CloseBracket => *brackets = brackets.saturating_sub(1),
            _ => {}
        }
        (self.token, self.span) = self.lexer.next();
        self.previous
    }

    /// The token after the current one.
    pub fn peek(&self) -> Token {
        self.lexer.clone().next().0
    }

    pub fn eat(&mut self, token: Token) -> bool {
        self.token == token && self.take(true)
    }

    pub fn expect(&mut self, token: Token, expected: &str) -> Parsed<Span> {
        if self.token == token { Ok(self.advance()) } else { Err(self.unexpected(expected)) }
    }

    pub fn at_word(&self, word: &str) -> bool {
        self.current() == word.as_bytes()
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.at_word(word) && self.take(true)
    }

    pub fn expect_word(&mut self, word: &str, expected: &str) -> Parsed<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.unexpected(expected)) }
    }

    /// Whether the text goes on with an operator of two tokens.
    pub fn at_pair(&self, operator: &str) -> bool {
        self.span.end - self.span.start == 1 && self.text[self.span.start as usize..].starts_with(operator.as_bytes())
    }

    pub fn eat_pair(&mut self, operator: &str) -> bool {
        self.at_pair(operator) && self.after_token().take(true)
    }

    /// The text of the current token.
    pub fn current(&self) -> &'a [u8] {
        self.bytes(self.span)
    }

    pub fn bytes(&self, span: Span) -> &'a [u8] {
        &self.text[span.start as usize..span.end as usize]
    }

    pub fn word(&self, span: Span) -> Cow<'a, str> {
        String::from_utf8_lossy(self.bytes(span))
    }

    pub fn fail<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        Err(self.abandon(error))
    }

    pub fn abandon(&mut self, error: Diagnostic) -> Abandoned {
        self.report.add(error);
        Abandoned
    }

    /// Parses something one level deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depths.nesting == limits::NESTING {
            let message = format!("this is nested more than {} levels deep", limits::NESTING);
            return self.fail(self.span.error(message).with_hint("name its parts with variables"));
        }
        self.depths.nesting += 1;
        let parsed = parse(self);
        self.depths.nesting -= 1;
        parsed
    }

    /// One or more elements.
    pub fn separated<T>(&mut self, by: Token, element: Element<Self, T>) -> Parsed<Vec<T>> {
        // Most lists are short and a program may have millions, so they start with no spare room.
        let first = element(self)?;
        if !self.eat(by) {
            return Ok(vec![first]);
        }
        let mut elements = vec![first, element(self)?];
        while self.eat(by) {
            elements.push(element(self)?);
        }
        Ok(elements)
    }

    /// `(a, b)` or `()`.
    pub fn parenthesised<T>(&mut self, element: Element<Self, T>) -> Parsed<Vec<T>> {
        self.expect(Token::OpenParenthesis, "`(`")?;
        self.list_up_to(Token::CloseParenthesis, "`,` or `)`", element)
    }

    /// Any number of elements between commas, and the bracket after them.
    pub fn list_up_to<T>(&mut self, close: Token, expected: &str, element: Element<Self, T>) -> Parsed<Vec<T>> {
        let elements = if self.token == close { Vec::new() } else { self.separated(Token::Comma, element)? };
        self.expect(close, expected).map(|_| elements)
    }

    pub fn identifier(&mut self, expected: &str) -> Parsed<Name> {
        if self.token != Token::Identifier && self.at_reserved_word() {
            return Err(self.reserved_word(self.span, expected));
        }
        let span = self.expect(Token::Identifier, expected)?;
        Ok(Name { text: self.word(span).into_owned(), span })
    }

    pub fn qualified_name(&mut self, expected: &str) -> Parsed<Name> {
        let mut name = self.identifier(expected)?;
        while self.token == Token::Dot && !self.starts_line() && self.peek() == Token::Identifier {
            self.advance();
            name.text.push('.');
            name.text.push_str(&self.word(self.span));
            name.span = name.span.to(self.advance());
        }
        Ok(name)
    }

    pub fn at_reserved_word(&self) -> bool {
        self.token != Token::Identifier && self.current().first().is_some_and(u8::is_ascii_alphabetic)
    }

    pub fn reserved_word(&mut self, span: Span, expected: &str) -> Abandoned {
        let word = self.word(span);
        let error = span.error(format!("expected {expected}, found the reserved word `{word}`"));
        if self.bytes(self.previous) == b"@" {
            return self.abandon(error.with_hint("what is built in is called with no `@`"));
        }
        self.abandon(error.with_hint(format!("choose another name, such as `{word}_`")))
    }

    /// Whether the current token is the first on its line.
    pub fn starts_line(&self) -> bool {
        self.previous.end == 0 || self.text[self.previous.end as usize..self.span.start as usize].contains(&b'\n')
    }

    /// Reports that the current token does not belong here.
    pub fn unexpected(&mut self, expected: &str) -> Abandoned {
        let found = |span: Span, what| span.error(format!("expected {expected}, found {what}"));
        self.abandon(match self.token {
            Token::Directive if self.at_word(".once") => found(self.span, "`.once` or an edge of an included file"),
            Token::Invalid => self.invalid_token(),
            Token::OpenAnnotation => self.span.error("the brackets of this annotation are not balanced"),
            Token::End => found(Span { start: self.previous.end, ..self.previous }, "the end of the file"),
            _ => self.misplaced_token(expected),
        })
    }

    fn misplaced_token(&self, expected: &str) -> Diagnostic {
        let bytes = self.current();
        let found = String::from_utf8_lossy(&bytes[..bytes.len().min(QUOTED_BYTES)]);
        let more = if bytes.len() > QUOTED_BYTES { "..." } else { "" };
        let error = self.span.error(format!("expected {expected}, found `{found}{more}`"));
        let touches = self.previous.end == self.span.start;
        let hint = match (self.bytes(self.previous), bytes) {
            (b"=", b"=") if touches => "equality is written `=`",
            (b"<", b">") if touches => "inequality is written `!=`",
            (b"<", b"<") | (b">", b">") if touches => SHIFTS,
            (_, b"|") => "`;` joins alternatives, and `bor` and `lor` are the operators",
            (_, b"%") => "a comment starts with `//`",
            ([b'0'..=b'9', ..], [next, ..]) if touches && is_word_byte(*next) => {
                "numbers look like `42`, `0x2A`, `0b101`, `7u` or `1.5`, with no exponent or separator"
            }
            ([.., last], _) if *last != b'.' && self.starts_line() => {
                return error.with_label(self.previous, "something may be missing after this");
            }
            _ => return error.suggesting(self.meant_keyword(expected)),
        };
        error.with_hint(hint)
    }

    /// The aggregate that the last word was meant to be, or the operator that the current one was.
    fn meant_keyword(&self, expected: &str) -> Option<&'static str> {
        let meant = |span, known: &[&'static str]| {
            closest(&self.word(span), known.to_vec()).filter(|&it| it != self.word(span))
        };
        let aggregate = match self.bytes(self.previous) {
            // A name that a `:` must follow is that of a column or a field.
            _ if !matches!(self.token, Token::Colon | Token::Identifier) || expected.starts_with("`:`") => None,
            b"avg" | b"average" => Some("mean"),
            _ => meant(self.previous, &AGGREGATES),
        };
        aggregate.or_else(|| meant(self.span, &OPERATORS))
    }

    fn invalid_token(&self) -> Diagnostic {
        let rest = &self.text[self.span.start as usize..];
        let first = |length: usize| Span { end: self.span.start + length as u32, ..self.span };
        if rest.starts_with(b"/*") {
            return first(2).error("this comment never ends").with_hint("close it with `*/`");
        }
        let head = &rest[..rest.len().min(char::MAX.len_utf8())];
        let Some(character) = head.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next()) else {
            return first(1).error(format!("unexpected byte `{}`", head[..1].escape_ascii()));
        };
        let shown: String =
            if character.is_ascii_graphic() { character.into() } else { character.escape_debug().collect() };
        let error = first(character.len_utf8()).error(format!("unexpected character `{shown}`"));
        match character {
            '\'' | '`' | '“' | '”' | '‘' | '’' => error.with_hint("a string is written in plain double quotes"),
            '#' => error.with_hint("a comment starts with `//`, and a directive of the preprocessor starts its line"),
            '&' => error.with_hint("`,` joins literals, and `band` and `land` are the operators"),
            '~' | '\\' => error.with_hint("negation is written `!`"),
            _ if !character.is_ascii() => error.with_hint("only strings and comments may hold more than ASCII"),
            _ => error,
        }
    }
}
