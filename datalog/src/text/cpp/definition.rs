//! `#define`: from the tokens of its line to a macro.

use std::cell::Cell;
use std::rc::Rc;

use draupnir_ir::Span;
use foldhash::HashMap;

use super::{Class, Lexeme, Preprocessor};
use crate::report::Fallible;

pub(super) struct Macro {
    pub name: Span,
    /// How many it has, if it takes parentheses. A `...` is one.
    pub parameters: Option<usize>,
    pub is_variadic: bool,
    pub body: Vec<BodyToken>,
    /// Whether its own expansion is being read.
    pub is_active: Cell<bool>,
}

/// A token of a body.
pub(super) struct BodyToken {
    pub token: Lexeme,
    pub role: Role,
    /// Whether `#` or `##` stood before it.
    pub is_quoted: bool,
    pub is_pasted: bool,
    /// Whether it stands beside a `##`, so that an argument goes in unexpanded.
    pub is_raw: bool,
}

/// What a token of a body stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Plain,
    Parameter(usize),
    /// A `__VA_OPT__`, which holds so many of the next parts. Those count only if the last argument expands to a token.
    Optional(usize),
}

/// A name that expands without a `#define`.
#[derive(Clone, Copy)]
pub(super) enum Builtin {
    /// `__FILE__` or `__LINE__`.
    Position,
    Counter,
    Pragma,
    /// `__has_include`, or `__has_include_next`.
    HasInclude {
        is_next: bool,
    },
}

impl Builtin {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"__FILE__" | b"__LINE__" => Some(Self::Position),
            b"__COUNTER__" => Some(Self::Counter),
            b"_Pragma" => Some(Self::Pragma),
            b"__has_include" => Some(Self::HasInclude { is_next: false }),
            b"__has_include_next" => Some(Self::HasInclude { is_next: true }),
            _ => None,
        }
    }
}

const OPTION: &[u8] = b"__VA_OPT__";

type Parameters = HashMap<Vec<u8>, usize>;

impl Preprocessor<'_, '_> {
    pub(super) fn is_defined(&self, name: &[u8]) -> bool {
        self.macros.defined.contains_key(name) || Builtin::named(name).is_some()
    }

    pub(super) fn define(&mut self, name: Lexeme, mut rest: &[Lexeme]) -> Fallible<()> {
        let mut parameters = None;
        let mut is_variadic = false;
        if let [open @ Lexeme { class: Class::Mark(b'('), is_spaced: false, .. }, after @ ..] = rest {
            let end = after.iter().position(|token| token.class == Class::Mark(b')'));
            let end = end.ok_or_else(|| open.span.error("these parameters have no `)`"))?;
            parameters = Some(self.parameters(&after[..end], open.span.to(after[end].span), &mut is_variadic)?);
            rest = &after[end + 1..];
        }
        let body = self.parts(rest, parameters.as_ref(), is_variadic)?;
        let parameters = parameters.map(|parameters| parameters.len());
        let new = Rc::new(Macro { name: name.span, parameters, is_variadic, body, is_active: Cell::new(false) });
        if let Some(old) = self.macros.defined.insert(self.spelling(&name).into(), new.clone()) {
            let spellings = |it: &Macro| it.body.iter().map(|part| self.spelling(&part.token)).collect::<Vec<_>>();
            if old.parameters != new.parameters || spellings(&old) != spellings(&new) {
                let message = format!("the macro `{}` is defined again, differently", self.sources.snippet(name.span));
                let warning = name.span.warning(message).with_label(old.name, "it was defined here");
                self.report.add(warning.with_hint("`#undef` it first"));
            }
        }
        Ok(())
    }

    fn parameters(&self, list: &[Lexeme], span: Span, is_variadic: &mut bool) -> Fallible<Parameters> {
        let mut parameters = Parameters::default();
        for tokens in list.split(|token| token.class == Class::Mark(b',')).filter(|_| !list.is_empty()) {
            let is_dots = |tokens: &[Lexeme]| self.spell(tokens) == b"...";
            let name = match tokens {
                _ if *is_variadic => None,
                [name @ Lexeme { class: Class::Word, .. }, rest @ ..] if rest.is_empty() || is_dots(rest) => {
                    Some(self.spelling(name))
                }
                _ => is_dots(tokens).then_some(&b"__VA_ARGS__"[..]),
            };
            *is_variadic = tokens.len() > 1;
            if name.is_none_or(|name| parameters.insert(name.to_vec(), parameters.len()).is_some()) {
                let error = span.error("the parameters of a macro are different names, and perhaps a final `...`");
                return Err(error.with_hint("for a macro with no parameters, put a blank before the `(`"));
            }
        }
        Ok(parameters)
    }

    /// The parts of a body, or of what a `__VA_OPT__` holds. `has_options` says whether that name is special here.
    fn parts(
        &self,
        mut rest: &[Lexeme],
        parameters: Option<&Parameters>,
        has_options: bool,
    ) -> Fallible<Vec<BodyToken>> {
        let mut parts: Vec<BodyToken> = Vec::new();
        let mut is_pasted = false;
        // The last part that no `__VA_OPT__` holds.
        let mut latest = None;
        while let Some(token) = rest.split_off_first() {
            if token.class == Class::Paste {
                let left: usize = latest
                    .filter(|_| !rest.is_empty())
                    .ok_or_else(|| token.span.error("`##` needs a token on each side"))?;
                parts[left].is_raw = true;
                is_pasted = true;
                continue;
            }
            let is_quoted = token.class == Class::Mark(b'#') && parameters.is_some();
            let name = if is_quoted { rest.split_off_first() } else { Some(token) }.map(|name| self.spelling(name));
            let mut inner = Vec::new();
            let role = if has_options && name == Some(OPTION) {
                inner = self.parts(self.option(token, &mut rest)?, parameters, false)?;
                Role::Optional(inner.len())
            } else {
                name.and_then(|name| parameters?.get(name)).map_or(Role::Plain, |&at| Role::Parameter(at))
            };
            if is_quoted && role == Role::Plain {
                return Err(token.span.error("a parameter of the macro must follow `#`"));
            }
            // What an option holds stands in its place.
            if let Some(first) = inner.first_mut().filter(|_| !is_quoted) {
                first.is_pasted = is_pasted;
                first.token.is_spaced = token.is_spaced;
            }
            latest = Some(parts.len());
            let token = Lexeme { is_from_body: true, ..*token };
            parts.push(BodyToken {
                token,
                role,
                is_quoted,
                is_raw: is_pasted,
                is_pasted: std::mem::take(&mut is_pasted),
            });
            parts.append(&mut inner);
        }
        Ok(parts)
    }

    /// Takes the parentheses after a `__VA_OPT__` off the rest of a body, and gives what they hold.
    fn option<'t>(&self, name: &Lexeme, rest: &mut &'t [Lexeme]) -> Fallible<&'t [Lexeme]> {
        let mut depth = 0;
        for (at, token) in rest.iter().enumerate() {
            match token.class {
                Class::Mark(b'(') => depth += 1,
                _ if depth == 0 => break,
                Class::Mark(b')') if depth == 1 => {
                    let inner = &rest[1..at];
                    *rest = &rest[at + 1..];
                    return Ok(inner);
                }
                Class::Mark(b')') => depth -= 1,
                _ if self.spelling(token) == OPTION => {
                    return Err(token.span.error("`__VA_OPT__` cannot stand inside another"));
                }
                _ => {}
            }
        }
        Err(name.span.error("`__VA_OPT__` takes tokens in parentheses"))
    }
}
