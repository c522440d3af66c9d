//! Expands macros as C does: arguments first, then `#` and `##`, and then the result again with the macro turned off.

use std::rc::Rc;
use std::vec;

use draupnir_ir::{Span, counted};

use super::definition::Macro;
use super::{Class, Lexeme, MADE, Preprocessor};
use crate::limits;
use crate::report::Fallible;
use crate::text::scanner::continues_word;
use crate::text::{position, quoted};

/// What a copied token costs besides its text.
const TOKEN_BYTES: usize = 4;

/// The tokens that are still to be read.
struct Pending {
    /// The innermost expansion is last. Each has the macro that is off while it is read.
    layers: Vec<(vec::IntoIter<Lexeme>, Option<Rc<Macro>>)>,
    /// Whether a call may take its arguments from the file.
    reads_on: bool,
}

impl Pending {
    fn peek(&mut self) -> Option<Lexeme> {
        loop {
            if let Some(&token) = self.layers.last()?.0.as_slice().first() {
                return Some(token);
            }
            self.layers.pop()?.1.inspect(|ended| ended.is_active.set(false));
        }
    }
}

impl Preprocessor<'_, '_> {
    /// Expands tokens that are written at `span`.
    pub(super) fn expand_at(&mut self, span: Span, tokens: Vec<Lexeme>, reads_on: bool) -> Fallible<Vec<Lexeme>> {
        let outer = self.macros.call.replace(span);
        let expanded = self.expand(tokens, reads_on);
        self.macros.call = outer;
        expanded
    }

    fn expand(&mut self, tokens: Vec<Lexeme>, reads_on: bool) -> Fallible<Vec<Lexeme>> {
        let mut input = Pending { layers: vec![(tokens.into_iter(), None)], reads_on };
        let mut out = Vec::new();
        let mut is_spaced = false;
        while let Some(mut token) = self.take(&mut input) {
            token.is_spaced |= std::mem::take(&mut is_spaced);
            if token.class != Class::Word || token.is_spent || !reads_on && self.follows_defined(&out) {
                out.push(token);
                continue;
            }
            let Some(called) = self.macros.defined.get(self.spelling(&token)).cloned() else {
                let value = position(self.spelling(&token), self.place(), self.sources);
                out.push(value.map_or(Ok(token), |value| self.make(&value, token))?);
                continue;
            };
            if called.parameters.is_some() && !self.opens_call(&mut input) {
                out.push(token);
                continue;
            }
            let arguments = called.parameters.map_or(Ok(Vec::new()), |it| self.arguments(&called, it, &mut input))?;
            let mut replacement = self.substitute(&called, &arguments)?;
            replacement.iter_mut().take(1).for_each(|first| first.is_spaced = false);
            is_spaced = token.is_spaced;
            called.is_active.set(true);
            input.layers.push((replacement.into_iter(), Some(called)));
        }
        Ok(out)
    }

    /// Whether the next name is the operand of a `defined` in a condition.
    fn follows_defined(&self, before: &[Lexeme]) -> bool {
        let ([.., word, Lexeme { class: Class::Mark(b'('), .. }] | [.., word]) = before else { return false };
        self.spelling(word) == b"defined" && self.sources.bytes(self.place()).starts_with(b"#")
    }

    fn place(&self) -> Span {
        self.macros.call.unwrap_or_default()
    }

    fn take(&self, input: &mut Pending) -> Option<Lexeme> {
        let mut token = input.peek()?;
        input.layers.last_mut()?.0.next();
        let is_active = || self.macros.defined.get(self.spelling(&token)).is_some_and(|it| it.is_active.get());
        token.is_spent |= token.class == Class::Word && is_active();
        Some(token)
    }

    /// Takes the next token if it is a `(`.
    fn opens_call(&mut self, input: &mut Pending) -> bool {
        const OPEN: Class = Class::Mark(b'(');
        let text = self.sources.text(self.reader.scanner.file);
        match input.peek() {
            Some(token) => token.class == OPEN && self.take(input).is_some(),
            None => input.reads_on && self.reader.scanner.next_if(text, |lexeme| lexeme.class == OPEN).is_some(),
        }
    }

    fn arguments(&mut self, called: &Macro, count: usize, input: &mut Pending) -> Fallible<Vec<Vec<Lexeme>>> {
        let mut arguments = Vec::new();
        let mut current = Vec::new();
        let mut depth = 0_usize;
        let refuse = |this: &Self, fault: String| {
            let message = format!("the macro `{}` {fault}", this.sources.snippet(called.name));
            this.place().error(message).with_label(called.name, "defined here")
        };
        loop {
            let token = match self.take(input) {
                None if input.reads_on => self.next_in_file()?,
                token => token,
            };
            let token = token.ok_or_else(|| refuse(self, "has no `)` after its arguments".into()))?;
            match token.class {
                Class::Mark(b')') if depth == 0 => break,
                Class::Mark(b',') if depth == 0 && !(called.is_variadic && arguments.len() + 1 == count) => {
                    arguments.push(std::mem::take(&mut current));
                    continue;
                }
                Class::Mark(b'(') => depth += 1,
                Class::Mark(b')') => depth -= 1,
                _ => {}
            }
            current.push(token);
        }
        if count > 0 || !current.is_empty() || !arguments.is_empty() {
            arguments.push(current);
        }
        arguments.extend((called.is_variadic && arguments.len() + 1 == count).then(Vec::new));
        if arguments.len() == count {
            return Ok(arguments);
        }
        let error = refuse(self, format!("takes {}, not {}", counted(count, "argument"), arguments.len()));
        Err(error.with_hint_if(arguments.len() > count, "only `( )` keep a comma inside an argument, not `[ ]`"))
    }

    fn substitute(&mut self, called: &Macro, arguments: &[Vec<Lexeme>]) -> Fallible<Vec<Lexeme>> {
        let mut expanded: Vec<Option<Vec<Lexeme>>> = vec![None; arguments.len()];
        // Whether the left side of a `##` here would be an empty argument.
        let mut out: Vec<Lexeme> = Vec::new();
        let mut is_empty = false;
        self.spend(TOKEN_BYTES * (1 + called.body.len()))?;
        for (index, part) in called.body.iter().enumerate() {
            let is_raw = part.is_pasted || called.body.get(index + 1).is_some_and(|next| next.is_pasted);
            let tokens = match part.parameter {
                None => std::slice::from_ref(&part.token),
                Some(at) if part.is_quoted => &[self.make(&quoted(&self.spell(&arguments[at])), part.token)?],
                Some(at) if is_raw => &arguments[at],
                Some(at) => match &mut expanded[at] {
                    Some(known) => known,
                    unknown => unknown.insert(self.expand_argument(&arguments[at])?),
                },
            };
            self.spend(tokens.iter().map(|token| TOKEN_BYTES + self.spelling(token).len()).sum())?;
            // In `, ## __VA_ARGS__` nothing is pasted, and the comma goes if no argument follows it.
            let is_rest = called.is_variadic && part.parameter == Some(arguments.len() - 1) && !part.is_quoted;
            let guards_comma = part.is_pasted && is_rest && called.body[index - 1].token.class == Class::Mark(b',');
            let pastes = part.is_pasted && !is_empty && !guards_comma;
            if let Some((&first, rest)) = tokens.split_first() {
                let first = match out.pop_if(|_| pastes) {
                    Some(left) => self.make(&[self.spelling(&left), self.spelling(&first)].concat(), left)?,
                    None => Lexeme { is_spaced: part.token.is_spaced, ..first },
                };
                out.extend([first].iter().chain(rest));
            } else if guards_comma {
                out.pop();
            }
            is_empty = tokens.is_empty() && (is_empty || !part.is_pasted);
        }
        Ok(out)
    }

    fn expand_argument(&mut self, argument: &[Lexeme]) -> Fallible<Vec<Lexeme>> {
        if self.macros.depth == limits::NESTING {
            let message = format!("macros are nested more than {} levels deep in arguments", limits::NESTING);
            return Err(self.place().error(message));
        }
        self.spend(TOKEN_BYTES * argument.len())?;
        self.macros.depth += 1;
        let expanded = self.expand(argument.to_vec(), false);
        self.macros.depth -= 1;
        expanded
    }

    /// A new token in the place of another.
    fn make(&mut self, text: &[u8], like: Lexeme) -> Fallible<Lexeme> {
        self.spend(text.len())?;
        let start = self.macros.made.len() as u32;
        self.macros.made.extend_from_slice(text);
        let class = match text {
            [b'0'..=b'9', ..] => Class::Number,
            _ if text.iter().all(|&byte| continues_word(byte)) => Class::Word,
            // C refuses to paste what is not one of its tokens, but `?x` and `a.b` are names here.
            _ => Class::String,
        };
        let span = Span { file: MADE, start, end: self.macros.made.len() as u32 };
        Ok(Lexeme { class, span, is_spent: false, ..like })
    }

    fn spend(&mut self, bytes: usize) -> Fallible<()> {
        self.macros.copied += bytes;
        let limit = self.includes.most_growth;
        if self.macros.copied <= limit {
            // A token is held twice, and then becomes a piece of the text.
            let held = (self.macros.copied - self.macros.copied_before) / TOKEN_BYTES * 2 * size_of::<Lexeme>();
            return self.includes.afford(&self.out, held, self.place());
        }
        Err(self.place().error(format!("macros expand to more than {} MiB", limit >> 20)))
    }
}
