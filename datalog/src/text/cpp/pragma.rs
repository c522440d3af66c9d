//! `#pragma` and `_Pragma`. One that is unknown may be meant for another preprocessor, and is ignored.

use draupnir_ir::Span;

use super::Preprocessor;
use crate::report::Fallible;
use crate::text::scanner::Scanner;

impl Preprocessor<'_, '_> {
    /// Carries out the text of a pragma that is written at `span`.
    pub(super) fn pragma(&mut self, text: &[u8], span: Span) -> Fallible<()> {
        let mut scanner = Scanner::default();
        let spans = std::iter::from_fn(|| scanner.next(text)).map(|token| token.span);
        let words = Vec::from_iter(spans.map(|word| &text[word.start as usize..word.end as usize]));
        match words[..] {
            [b"once"] => _ = self.files.finished.insert(self.reader.scanner.file),
            [b"push_macro", b"(", [b'"', name @ .., b'"'], b")"] => {
                let current = self.macros.defined.get(name).cloned();
                self.macros.pushed.entry(name.into()).or_default().push(current);
            }
            [b"pop_macro", b"(", [b'"', name @ .., b'"'], b")"] => {
                match self.macros.pushed.get_mut(name).and_then(Vec::pop) {
                    Some(Some(earlier)) => _ = self.macros.defined.insert(name.into(), earlier),
                    Some(None) => _ = self.macros.defined.remove(name),
                    None => {}
                }
            }
            [b"push_macro" | b"pop_macro", ..] => {
                return Err(span.error("this pragma takes the name of a macro, as a string in parentheses"));
            }
            [b"GCC", b"error", [b'"', message @ .., b'"']] => {
                return Err(span.error(String::from_utf8_lossy(message)));
            }
            [b"GCC", b"warning", [b'"', message @ .., b'"']] => {
                self.report.add(span.warning(String::from_utf8_lossy(message)));
            }
            _ => {}
        }
        Ok(())
    }
}
