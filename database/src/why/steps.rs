//! The steps of an answer while it is made: their texts, and the memory that they take.

use std::collections::HashMap;
use std::sync::Arc;

use draupnir_compute::Dictionary;
use draupnir_connectors::{Layouts, Resolver, Session};
use draupnir_cursors::Word;
use draupnir_formats::{Layout, RowBuffer, Syntax};
use draupnir_ir::report::{Error, Location};
use draupnir_ir::{Column, Kind, Relation, RelationId, Span};
use draupnir_planner::stored::{Attempt, Model};
use draupnir_runtime::{Execution, Views, rule_text};
use draupnir_storage::Reservation;

use super::proof::{Proof, Step, StepKind};

pub(super) struct StepList<'a> {
    execution: Execution<'a>,
    symbols: Dictionary,
    layouts: Layouts,
    rules: HashMap<Span, Arc<(Location, String)>>,
    steps: Vec<Step>,
    memory: Reservation,
}

impl<'a> StepList<'a> {
    pub fn new(session: Session<'a>, views: &Views) -> Result<Self, Error> {
        Ok(Self {
            execution: session.execution,
            symbols: views.dictionary(session.execution),
            layouts: Layouts::new(&views.catalog.program.checked, session.options),
            rules: HashMap::new(),
            steps: Vec::new(),
            memory: session.execution.budget().reserve(0)?,
        })
    }

    pub fn push(&mut self, depth: usize, step: Step) -> Result<(), Error> {
        // The vector may be half empty.
        self.memory.grow(2 * size_of::<Step>() + step.text_bytes())?;
        self.steps.push(Step { depth, ..step });
        Ok(())
    }

    pub fn has(&self, kind: StepKind) -> bool {
        self.steps.iter().any(|step| step.kind == kind)
    }

    pub fn finish(self) -> Proof {
        Proof::new(self.steps)
    }

    /// The place and the text of a rule.
    pub fn rule(&mut self, span: Span) -> Arc<(Location, String)> {
        let sources = self.execution.sources();
        let make = || Arc::new((Location::of(span, sources), rule_text(sources, span)));
        self.rules.entry(span).or_insert_with(make).clone()
    }

    /// The step of a row, with `_` where it has no word.
    pub fn atom(&self, model: &Model, kind: StepKind, id: RelationId, words: &[Option<Word>]) -> Result<Step, Error> {
        let name = model.shown_name(id);
        let [texts, json] = self.texts(&model.program.relations[id], words)?;
        let step = Step::new(kind, format!("{name}({})", texts.join(", ")));
        Ok(Step { relation: Some(name.to_owned()), row: format!("[{}]", json.join(",")), ..step })
    }

    /// The two texts of each variable that has a word. A record whose type is not known has none.
    pub fn values(&self, attempt: &Attempt, words: &[Option<Word>]) -> Result<Vec<Option<[String; 2]>>, Error> {
        let variables = &attempt.rule.variables;
        let is_typed = |at: usize| variables[at].kind != Kind::Record || attempt.shapes[at].is_some();
        let words: Vec<_> = words.iter().enumerate().map(|(at, word)| word.filter(|_| is_typed(at))).collect();
        let columns = variables.iter().map(|it| Column { name: it.name.clone(), kind: it.kind }).collect();
        let [texts, json] =
            self.texts(&Relation { columns, shapes: attempt.shapes.clone(), ..Relation::default() }, &words)?;
        Ok(words.iter().zip(texts.into_iter().zip(json)).map(|(word, texts)| word.map(|_| texts.into())).collect())
    }

    /// Each value of a row as a program has it, and as JSON.
    pub fn texts(&self, relation: &Relation, words: &[Option<Word>]) -> Result<[Vec<String>; 2], Error> {
        let layout = self.layouts.of_rows(relation);
        let is_text = |at: usize| words[at].is_some() && layout.fields[at].has_bytes();
        let budget = self.execution.workspace.budget();
        let row: Vec<Word> = words.iter().map(|word| word.unwrap_or(0)).collect();
        let mut rows = RowBuffer::default();
        rows.reset(row.len());
        let mut resolver =
            Resolver::new(&self.symbols, &layout, budget, (0..row.len()).filter(|&at| is_text(at)).collect());
        resolver.for_each(&row.chunks(1).collect::<Vec<_>>(), 1, |_, texts| {
            let mut texts = texts.iter();
            rows.push(&layout.fields, |at, _| {
                (row[at], is_text(at).then(|| texts.next()).flatten().unwrap_or_default())
            });
            Ok::<_, Error>(())
        })?;
        let [texts, json]: [Vec<String>; 2] =
            [(Syntax::Quoted, "_"), (Syntax::JsonArrays, "null")].map(|(syntax, blank)| {
                let layout = Layout { syntax, ..layout.clone() };
                let text = |at: usize| {
                    let mut text = Vec::new();
                    words[at]
                        .map(|_| layout.print_cell(&rows, 0, at, &mut text))
                        .map_or(blank.into(), |()| on_one_line(&text))
                };
                (0..row.len()).map(text).collect()
            });
        Ok([texts.iter().map(|text| with_parentheses(text)).collect(), json])
    }
}

/// A value with `()` after each branch that has no fields, which a program needs and a file lacks.
fn with_parentheses(value: &str) -> String {
    let mut text = String::new();
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        text.push(character);
        match character {
            '"' => {
                while let Some(inner) = characters.next() {
                    text.push(inner);
                    match inner {
                        '\\' => text.extend(characters.next()),
                        '"' => break,
                        _ => {}
                    }
                }
            }
            '$' => {
                text.extend(std::iter::from_fn(|| characters.next_if(|it| !"(),]".contains(*it))));
                text.extend((characters.peek() != Some(&'(')).then_some("()"));
            }
            _ => {}
        }
    }
    text
}

/// A text with escapes for what would break its line, steer a terminal, or not be UTF-8. JSON stays valid.
pub(super) fn on_one_line(text: &[u8]) -> String {
    let mut line = String::new();
    for piece in text.utf8_chunks() {
        for character in piece.valid().chars() {
            match character {
                '\n' | '\r' | '\t' => line.extend(character.escape_default()),
                _ if character.is_control() => line += &format!("\\u{:04x}", u32::from(character)),
                _ => line.push(character),
            }
        }
        line += &piece.invalid().escape_ascii().to_string();
    }
    line
}
