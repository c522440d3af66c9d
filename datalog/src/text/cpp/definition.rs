//! `#define`: from the tokens of its line to a macro.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use draupnir_ir::Span;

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
    /// The parameter that it names.
    pub parameter: Option<usize>,
    /// Whether `#` or `##` stood before it.
    pub is_quoted: bool,
    pub is_pasted: bool,
}

type Parameters = HashMap<Vec<u8>, usize>;

impl Preprocessor<'_, '_> {
    pub(super) fn is_defined(&self, name: &[u8]) -> bool {
        self.macros.defined.contains_key(name) || matches!(name, b"__FILE__" | b"__LINE__")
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
        let body = self.parts(rest, parameters.as_ref())?;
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
        let mut parameters = Parameters::new();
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

    fn parts(&self, tokens: &[Lexeme], parameters: Option<&Parameters>) -> Fallible<Vec<BodyToken>> {
        let parameter = |token: &Lexeme| parameters?.get(self.spelling(token)).copied();
        let mut parts = Vec::new();
        let mut is_pasted = false;
        let mut tokens = tokens.iter().peekable();
        while let Some(token) = tokens.next() {
            if token.class == Class::Paste {
                if parts.is_empty() || tokens.peek().is_none() {
                    return Err(token.span.error("`##` needs a token on each side"));
                }
                is_pasted = true;
                continue;
            }
            let is_quoted = token.class == Class::Mark(b'#') && parameters.is_some();
            let named = if is_quoted { tokens.next() } else { Some(token) }.and_then(parameter);
            if is_quoted && named.is_none() {
                return Err(token.span.error("a parameter of the macro must follow `#`"));
            }
            let token = Lexeme { is_from_body: true, ..*token };
            parts.push(BodyToken { token, parameter: named, is_quoted, is_pasted: std::mem::take(&mut is_pasted) });
        }
        Ok(parts)
    }
}
