//! What the dialect does to its text with no C preprocessor: `.include`, `.once`, `__FILE__`, `__LINE__`, `__INCL__`,
//! and the lines that start with `#`.

use draupnir_ir::{Sources, Span};
use foldhash::HashSet;
use memchr::memmem;

use super::assembly::Assembly;
use super::includes::{Includes, Search};
use super::scanner::{Class, Lexeme, Scanner};
use super::{mark_line, position, quoted};
use crate::report::{Fallible, Reporter};

/// What stands at both ends of an included text. It is an item that does nothing, so no other item can span it.
const BOUNDARY: &[u8] = b"\n.once\n";

pub(super) fn run(sources: &mut Sources, file: u32, includes: &mut Includes, report: &mut Reporter) -> Fallible<u32> {
    if ["#", ".include", "__"].iter().all(|mark| memmem::find(sources.text(file), mark.as_bytes()).is_none()) {
        return Ok(file);
    }
    let mut splicer = Splicer { sources, includes, report, out: Assembly::default(), reached: HashSet::default() };
    splicer.file(file)?;
    Ok(splicer.out.finish(file, sources))
}

struct Splicer<'a, 'f> {
    sources: &'a mut Sources,
    includes: &'a mut Includes<'f>,
    report: &'a mut Reporter,
    out: Assembly,
    /// Each `.once` so far.
    reached: HashSet<Span>,
}

/// The word of the directive that a lexeme starts, if it is a dot.
pub(super) fn directive_at(dot: Lexeme, mut after: Scanner, sources: &Sources) -> Option<Span> {
    let text = sources.text(after.file);
    if dot.class != Class::Mark(b'.') {
        return None;
    }
    let word = after.next_if(text, |word| word.class == Class::Word && !word.is_spaced)?;
    // Otherwise it is the end of a qualified name, as in `c.once(1)` or `.output c.include`.
    let stands_alone = dot.is_spaced || dot.starts_line;
    let is_directive = |next: Lexeme| next.is_spaced && (stands_alone || !next.starts_line);
    after.next(text).map_or(stands_alone, is_directive).then_some(word.span)
}

impl Splicer<'_, '_> {
    fn file(&mut self, file: u32) -> Fallible<()> {
        let mut scanner = Scanner::new(file, self.includes.settings.no_preprocessor);
        let mut rest = self.sources.whole(file);
        while let Some(lexeme) = scanner.next(self.sources.text(file)) {
            let before = Span { end: lexeme.span.start, ..rest };
            match directive_at(lexeme, scanner, self.sources).map(|word| self.sources.bytes(word)) {
                Some(b"once") if !self.reached.insert(self.sources.origin(lexeme.span)) => {
                    return self.out.copy(before, self.sources);
                }
                Some(b"include") => {
                    self.out.copy(before, self.sources)?;
                    self.include(lexeme.span, &mut scanner)?;
                }
                _ if lexeme.starts_line && matches!(lexeme.class, Class::Mark(b'#') | Class::Paste) => {
                    self.out.copy(before, self.sources)?;
                    self.leftover_line(lexeme.span, &mut scanner);
                }
                _ => {
                    let Some(value) = self.value(lexeme.span) else { continue };
                    self.out.copy(before, self.sources)?;
                    self.out.push(&value, lexeme.span, None)?;
                }
            }
            rest.start = scanner.offset;
        }
        self.out.copy(rest, self.sources)
    }

    fn include(&mut self, dot: Span, scanner: &mut Scanner) -> Fallible<()> {
        let text = self.sources.text(dot.file);
        let word = scanner.next(text).map_or(dot, |word| word.span);
        let span = scanner.next_if(text, |name| name.class == Class::String).map_or(dot.to(word), |name| name.span);
        let [b'"', name @ .., b'"'] = &self.sources.bytes(span).to_vec()[..] else {
            return Err(span.error("`.include` takes the name of a file, in double quotes"));
        };
        let file = self.includes.find(name, Search::BesideFirst, span, self.sources)?.file;
        self.includes.enter(self.sources.text(file).len(), span, &self.out)?;
        self.out.push(BOUNDARY, span, Some(span))?;
        self.file(file)?;
        self.includes.leave();
        self.out.push(BOUNDARY, span, Some(span))
    }

    fn leftover_line(&mut self, hash: Span, scanner: &mut Scanner) {
        let text = self.sources.text(hash.file);
        let rest = &text[hash.end as usize..];
        let line = &text[..hash.end as usize + memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        let words = Vec::from_iter(scanner.rest_of_line(line).iter().map(|it| self.sources.bytes(it.span).to_vec()));
        let span = Span { end: scanner.offset, ..hash };
        scanner.offset = line.len() as u32;
        match words.first().map_or(&[][..], Vec::as_slice) {
            b"include" | b"define" | b"if" | b"ifdef" | b"ifndef" | b"error" => {
                let warning = span.warning("this line is ignored, since its text is not preprocessed");
                let hint = "that is so with `--no-preprocessor`, and in a file that `.include` reads";
                self.report.add(warning.with_hint(hint));
            }
            first => _ = mark_line(span, &words[usize::from(first == b"line")..], self.sources),
        }
    }

    fn value(&self, word: Span) -> Option<Vec<u8>> {
        if self.sources.bytes(word) != b"__INCL__" {
            return position(self.sources.bytes(word), word, self.sources);
        }
        let places = self.includes.chain.iter().rev().map(|&include| self.sources.file_and_line(include));
        Some(quoted(places.map(|(file, line)| format!("{file}:{line}")).collect::<Vec<_>>().join(";").as_bytes()))
    }
}
