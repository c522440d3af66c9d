//! The C preprocessor. Text outside directives and uses of macros is copied as it is, comments and all.
//!
//! The preprocessor holds the macros, and the tokens of one use of a macro at a time.

mod builtins;
mod condition;
mod definition;
mod directive;
mod expand;
mod pragma;

use std::rc::Rc;

use draupnir_ir::{Sources, Span};
use foldhash::{HashMap, HashSet};
use memchr::memchr_iter;

use self::definition::Macro;
use self::directive::Conditional;
use super::assembly::Assembly;
use super::includes::Includes;
use super::native::directive_at;
use super::scanner::{Class, Lexeme, Scanner};
use crate::report::{Fallible, Reporter};

/// The file of a token that the preprocessor made, whose span is in [`Macros::made`].
const MADE: u32 = u32::MAX;

/// Gives the file that holds the preprocessed text of `file`.
pub(super) fn run(sources: &mut Sources, file: u32, includes: &mut Includes, report: &mut Reporter) -> Fallible<u32> {
    let mut definitions = format!("#define RAM_DOMAIN_SIZE {}\n", includes.settings.word_size.bits());
    for (name, body) in &includes.settings.macros {
        definitions += &format!("#define {name} {body} ").replace(['\n', '\r'], " ");
        definitions += "\n";
    }
    let predefined = sources.add("<command line>", definitions);
    let mut preprocessor = Preprocessor {
        sources,
        includes,
        report,
        out: Assembly::default(),
        reader: FileScan::default(),
        macros: Macros::default(),
        files: SeenFiles::default(),
    };
    preprocessor.file(predefined, 0)?;
    preprocessor.out = Assembly::default();
    preprocessor.file(file, 0)?;
    Ok(preprocessor.out.finish(file, sources))
}

struct Preprocessor<'a, 'f> {
    sources: &'a mut Sources,
    includes: &'a mut Includes<'f>,
    report: &'a mut Reporter,
    out: Assembly,
    reader: FileScan,
    macros: Macros,
    files: SeenFiles,
}

/// What is known of the files so far.
#[derive(Default)]
struct SeenFiles {
    /// For each file, the file with its continued lines joined.
    joined: HashMap<u32, u32>,
    /// The files that have had their `#pragma once`, and each `.once` so far.
    finished: HashSet<u32>,
    reached: HashSet<Span>,
}

/// The macros, and the state of their expansion.
#[derive(Default)]
struct Macros {
    defined: HashMap<Box<[u8]>, Rc<Macro>>,
    /// For each name, what `#pragma push_macro` has saved of it.
    pushed: HashMap<Box<[u8]>, Vec<Option<Rc<Macro>>>>,
    /// The next value of `__COUNTER__`.
    counter: usize,
    /// The text of the tokens that `#` and `##` made.
    made: Vec<u8>,
    /// The name of the outermost macro that is being expanded.
    call: Option<Span>,
    /// What macros have copied so far, and how many arguments are around the current token.
    copied: usize,
    depth: usize,
    /// What they had copied before the outermost one began, and have freed since.
    copied_before: usize,
}

/// The state of one file.
#[derive(Default)]
struct FileScan {
    scanner: Scanner,
    /// The text before this offset has been copied or dropped.
    done: u32,
    conditionals: Vec<Conditional>,
    /// The first of the folders for includes in which `#include_next` looks.
    next_folder: usize,
}

impl FileScan {
    fn is_skipping(&self) -> bool {
        self.conditionals.last().is_some_and(|conditional| !conditional.is_taken)
    }
}

impl Preprocessor<'_, '_> {
    fn file(&mut self, file: u32, next_folder: usize) -> Fallible<()> {
        let file = self.join_lines(file)?;
        let reader = FileScan { scanner: Scanner::new(file, false), next_folder, ..FileScan::default() };
        let outer = std::mem::replace(&mut self.reader, reader);
        let mut end = self.sources.whole(file).end;
        while let Some(lexeme) = self.next_in_file()? {
            let word = directive_at(lexeme, self.reader.scanner, self.sources);
            if word.is_some_and(|word| self.sources.bytes(word) == b"once") && !self.files.reached.insert(lexeme.span) {
                end = lexeme.span.start;
                self.reader.conditionals.clear();
                break;
            }
            if lexeme.class == Class::Word && self.is_defined(self.sources.bytes(lexeme.span)) {
                self.replace(lexeme)?;
            }
        }
        if let Some(open) = self.reader.conditionals.last() {
            return Err(open.span.error("this has no `#endif`"));
        }
        self.copy_up_to(end)?;
        self.reader = outer;
        Ok(())
    }

    /// The file without each backslash that ends a line, and without that line's end.
    fn join_lines(&mut self, file: u32) -> Fallible<u32> {
        if let Some(&joined) = self.files.joined.get(&file) {
            return Ok(joined);
        }
        let text = self.sources.text(file);
        let mut rest = self.sources.whole(file);
        let mut out = Assembly::default();
        for backslash in memchr_iter(b'\\', text) {
            let blanks = text[backslash + 1..].iter().take_while(|byte| b" \t\r".contains(byte)).count();
            if text.get(backslash + 1 + blanks) == Some(&b'\n') {
                out.copy(Span { end: backslash as u32, ..rest }, self.sources)?;
                rest.start = (backslash + blanks + 2) as u32;
            }
        }
        let mut joined = file;
        if rest.start > 0 {
            out.copy(rest, self.sources)?;
            joined = out.finish(file, self.sources);
        }
        Ok(*self.files.joined.entry(file).or_insert(joined))
    }

    /// The next lexeme that is not skipped. The directives before it are carried out.
    fn next_in_file(&mut self) -> Fallible<Option<Lexeme>> {
        while let Some(lexeme) = self.reader.scanner.next(self.sources.text(self.reader.scanner.file)) {
            if lexeme.starts_line && lexeme.class == Class::Mark(b'#') {
                self.copy_up_to(lexeme.span.start)?;
                self.directive(lexeme.span)?;
                self.reader.done = self.reader.scanner.offset;
            } else if !self.reader.is_skipping() {
                return Ok(Some(lexeme));
            }
        }
        Ok(None)
    }

    fn copy_up_to(&mut self, end: u32) -> Fallible<()> {
        let span = Span { file: self.reader.scanner.file, start: self.reader.done, end };
        self.reader.done = end;
        if self.reader.is_skipping() || self.macros.call.is_some() {
            return Ok(());
        }
        self.out.separate(false, self.sources.bytes(span).first());
        self.out.copy(span, self.sources)
    }

    /// Puts what a macro expands to in the place of its use.
    fn replace(&mut self, name: Lexeme) -> Fallible<()> {
        self.copy_up_to(name.span.start)?;
        self.macros.copied_before = self.macros.copied;
        let tokens = self.expand_at(name.span, vec![Lexeme { is_spaced: false, ..name }], true)?;
        self.reader.done = self.reader.scanner.offset;
        let call = Span { end: self.reader.done, ..name.span };
        for token in tokens {
            let bytes = spelling(token.span, self.sources, &self.macros.made);
            let is_made = token.span.file == MADE;
            self.out.separate(token.is_spaced, bytes.first());
            let from = if is_made { call } else { token.span };
            self.out.push(bytes, from, (is_made || token.is_from_body).then_some(call))?;
        }
        self.macros.made.clear();
        Ok(())
    }

    fn spelling(&self, token: &Lexeme) -> &[u8] {
        spelling(token.span, self.sources, &self.macros.made)
    }

    /// Some tokens as one text, with a blank wherever there was one.
    fn spell(&self, tokens: &[Lexeme]) -> Vec<u8> {
        let mut text = Vec::new();
        for token in tokens {
            text.extend((token.is_spaced && !text.is_empty()).then_some(b' '));
            text.extend_from_slice(self.spelling(token));
        }
        text
    }
}

fn spelling<'a>(span: Span, sources: &'a Sources, made: &'a [u8]) -> &'a [u8] {
    if span.file == MADE { &made[span.start as usize..span.end as usize] } else { sources.bytes(span) }
}
