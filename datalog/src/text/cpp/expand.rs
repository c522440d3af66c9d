//! Expands macros as C does: arguments first, then `#` and `##`, and then the result again with the macro turned off.

use std::rc::Rc;
use std::vec;

use draupnir_ir::{Span, counted};

use super::definition::{BodyToken, Builtin, Macro, Role};
use super::{Class, Lexeme, MADE, Preprocessor};
use crate::limits;
use crate::report::Fallible;
use crate::text::quoted;
use crate::text::scanner::continues_word;

/// What a copied token costs besides its text. It is about the length of a usual token, so that short and empty tokens, which
/// take as long to copy as any, still count towards the limit.
const TOKEN_BYTES: usize = 4;

/// The tokens that are still to be read.
pub(super) struct Pending {
    /// The innermost expansion is last. Each has the macro that is off while it is read.
    layers: Vec<(vec::IntoIter<Lexeme>, Option<Rc<Macro>>)>,
    /// Whether a call may take its arguments from the file.
    reads_on: bool,
}

/// A use of a macro.
struct MacroCall<'a> {
    called: &'a Macro,
    arguments: &'a [Vec<Lexeme>],
    /// The expansion of each argument, once it has been needed.
    expanded: Vec<Option<Vec<Lexeme>>>,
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
                let builtin = Builtin::named(self.spelling(&token));
                out.extend(builtin.map_or(Ok(Some(token)), |builtin| self.builtin(builtin, token, &mut input))?);
                continue;
            };
            if called.parameters.is_some() && !self.opens_call(&mut input) {
                out.push(token);
                continue;
            }
            let arguments = called.parameters.map_or(Ok(Vec::new()), |it| self.arguments(&called, it, &mut input))?;
            let mut call = MacroCall { called: &called, expanded: vec![None; arguments.len()], arguments: &arguments };
            let mut replacement = self.substitute(&called.body, &mut call)?;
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
        self.spelling(word) == b"defined" && self.is_in_directive()
    }

    pub(super) fn is_in_directive(&self) -> bool {
        self.sources.bytes(self.place()).starts_with(b"#")
    }

    pub(super) fn place(&self) -> Span {
        self.macros.call.unwrap_or_default()
    }

    fn take(&self, input: &mut Pending) -> Option<Lexeme> {
        let mut token = input.peek()?;
        input.layers.last_mut()?.0.next();
        let is_active = || self.macros.defined.get(self.spelling(&token)).is_some_and(|it| it.is_active.get());
        token.is_spent |= token.class == Class::Word && is_active();
        Some(token)
    }

    /// The next token among the arguments of a call, which may go on in the file.
    pub(super) fn take_or_read(&mut self, input: &mut Pending) -> Fallible<Option<Lexeme>> {
        match self.take(input) {
            None if input.reads_on => self.next_in_file(),
            token => Ok(token),
        }
    }

    /// Takes the next token if it is a `(`.
    pub(super) fn opens_call(&mut self, input: &mut Pending) -> bool {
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
            let token = self.take_or_read(input)?;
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

    /// Puts the arguments of a call into some parts of its macro's body.
    fn substitute(&mut self, body: &[BodyToken], call: &mut MacroCall) -> Fallible<Vec<Lexeme>> {
        let MacroCall { called, arguments, .. } = *call;
        let mut out: Vec<Lexeme> = Vec::new();
        // Whether the left side of a `##` here would be an empty argument.
        let mut is_empty = false;
        self.spend(TOKEN_BYTES * (1 + body.len()))?;
        let mut parts = body.iter().enumerate();
        while let Some((index, part)) = parts.next() {
            let tokens = match part.role {
                Role::Plain => std::slice::from_ref(&part.token),
                Role::Parameter(at) if part.is_quoted => &[self.quote(&arguments[at], part.token)?],
                Role::Parameter(at) if part.is_raw => &arguments[at],
                Role::Parameter(at) => self.expanded(at, call)?,
                Role::Optional(count) => {
                    let is_taken = count > 0 && !self.expanded(arguments.len() - 1, call)?.is_empty();
                    if is_taken && !part.is_quoted {
                        continue;
                    }
                    parts.by_ref().take(count).for_each(drop);
                    let taken = &body[index + 1..][..if is_taken { count } else { 0 }];
                    let content = self.substitute(taken, call)?;
                    if part.is_quoted { &[self.quote(&content, part.token)?][..] } else { &[] }
                }
            };
            self.spend(tokens.iter().map(|token| TOKEN_BYTES + self.spelling(token).len()).sum())?;
            // In `, ## __VA_ARGS__` nothing is pasted, and the comma goes if no argument follows it.
            let is_rest = called.is_variadic && part.role == Role::Parameter(arguments.len() - 1) && !part.is_quoted;
            let guards_comma = part.is_pasted && is_rest && body[index - 1].token.class == Class::Mark(b',');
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

    fn expanded<'c>(&mut self, at: usize, call: &'c mut MacroCall) -> Fallible<&'c [Lexeme]> {
        Ok(match &mut call.expanded[at] {
            Some(known) => known,
            unknown => unknown.insert(self.expand_argument(&call.arguments[at])?),
        })
    }

    /// The string that `#` makes of some tokens.
    fn quote(&mut self, tokens: &[Lexeme], like: Lexeme) -> Fallible<Lexeme> {
        self.make(&quoted(&self.spell(tokens)), like)
    }

    pub(super) fn expand_argument(&mut self, argument: &[Lexeme]) -> Fallible<Vec<Lexeme>> {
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
    pub(super) fn make(&mut self, text: &[u8], like: Lexeme) -> Fallible<Lexeme> {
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
