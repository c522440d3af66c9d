//! Random programs and data, each fixed by a seed.
//!
//! A program grows one piece at a time: a few relations with their rules. The reference evaluates each piece as it is
//! drawn, and one that is too slow or too large is drawn again, as are most that come out empty. So every program
//! terminates, most outputs have rows, and later pieces can take their constants from real data.

mod aggregates;
mod body;
mod data;
mod domain;
mod extremes;
mod failures;
pub mod functions;
mod hints;
mod joins;
mod numbering;
mod piece;
mod ranges;
mod reconciled;
mod records;
mod recursion;
mod terms;

use std::collections::BTreeSet;
use std::fmt::Write;

use self::domain::Domain;
use self::piece::{Piece, Signature};
use crate::outcome::{Files, Outcome};
use crate::random::Random;
use crate::reference::{Database, Stop, is_overflow};
use crate::types::{NARROW, WRAPPING};
use crate::value::{Tuples, WordSize};

/// What the reference may spend on one piece: about a twentieth of a second.
const STEPS: u64 = 120_000;

/// The most rows of a relation. It is several batches, and keeps the files of a run small.
const ROWS: usize = 12_000;

/// How often a piece is drawn before its form is given up for this program.
const ATTEMPTS: usize = 8;

/// Draws a piece, or nothing if the relations so far do not suit its form.
type Draw = fn(&Generator) -> Option<Piece>;

/// A form of piece, with its name and its weight.
type Form = (&'static str, usize, Draw);

/// The forms of most programs.
const FORMS: [Form; 33] = [
    ("rules", 6, joins::rules),
    ("cycle", 2, joins::cycle),
    ("chain", 1, joins::chain),
    ("inequality", 1, joins::inequality),
    ("product", 1, joins::product),
    ("functors", 2, joins::functors),
    ("two heads", 1, joins::two_heads),
    ("carried recursion", 3, recursion::carried),
    ("graph recursion", 3, recursion::on_graphs),
    ("any recursion", 3, recursion::any),
    ("counting recursion", 1, recursion::counting),
    ("body aggregate", 4, aggregates::in_body),
    ("head aggregate", 3, aggregates::in_head),
    ("best paths", 3, extremes::best_paths),
    ("labels", 1, extremes::labels),
    ("guarded", 1, failures::guarded),
    ("guarded overflow", 4, failures::guarded_overflow),
    ("unguarded", 3, failures::unguarded),
    ("reshaped records", 3, records::reshaped),
    ("nested records", 1, records::nested),
    ("choice", 3, reconciled::choice),
    ("subsumption", 4, reconciled::subsumption),
    ("late subsumption", 2, reconciled::late_subsumption),
    ("equivalence", 3, reconciled::equivalence),
    ("limit", 1, reconciled::limit),
    ("deltas", 1, reconciled::deltas),
    ("rounds", 1, reconciled::rounds),
    ("ordinals", 1, numbering::ordinals),
    ("counters", 1, numbering::counters),
    ("open choice", 1, numbering::open_choice),
    ("open mixture", 2, reconciled::open_mixture),
    ("inline", 2, hints::inline),
    ("point query", 8, hints::point_query),
];

/// The forms that the engine has a shortcut for, and that the general ones hit too seldom.
const SHORTCUTS: [Form; 12] = [
    ("ranged aggregate", 5, ranges::aggregate),
    ("inequality between symbols", 2, ranges::symbols),
    ("intervals", 2, ranges::intervals),
    ("band", 2, ranges::band),
    ("recursion through ranges", 3, ranges::recursion),
    ("used closure", 6, recursion::used_closure),
    ("choice among pairs", 4, reconciled::choice_among_pairs),
    ("spanning forest", 3, reconciled::spanning_forest),
    ("best symbol", 2, reconciled::best_symbol),
    ("automaton", 4, recursion::automaton),
    ("best paths", 4, extremes::best_paths),
    ("recursion through fields", 3, records::searched),
];

/// A program, its data and what it means.
#[derive(Debug)]
pub struct Case {
    /// The text of the program.
    pub program: String,
    /// The files that it reads.
    pub files: Files,
    /// What the reference makes of them.
    pub expected: Outcome,
    /// The forms of its pieces.
    pub forms: BTreeSet<&'static str>,
}

/// The name of every form that a piece can have.
pub fn forms() -> impl Iterator<Item = &'static str> {
    FORMS.iter().map(|&(name, ..)| name)
}

/// The case of a seed.
pub fn generate(seed: u64) -> Case {
    generate_from(seed, &FORMS)
}

/// The case of a seed among the programs that the engine has shortcuts for.
pub fn generate_shortcuts(seed: u64) -> Case {
    generate_from(seed, &SHORTCUTS)
}

/// The name of every form that a piece of those programs can have.
pub fn shortcuts() -> impl Iterator<Item = &'static str> {
    SHORTCUTS.iter().map(|&(name, ..)| name)
}

fn generate_from(seed: u64, offered: &[Form]) -> Case {
    let random = Random::new(seed);
    let word_size = if random.chance(20) { WordSize::Bits32 } else { WordSize::Bits64 };
    let (domains, has_magic) = (domain::draw(&random, word_size), random.chance(30));
    let mut program = if word_size == WordSize::Bits32 { format!("{NARROW}\n") } else { String::new() };
    if seed.is_multiple_of(3) {
        program += &format!("{WRAPPING}\n");
    }
    if has_magic && random.chance(50) {
        program += ".pragma \"magic-transform\" \"*\"\n";
    }
    program += &domain::declarations(&domains);
    let (relations, files, failure) = Default::default();
    let database = Database::default().extended(&program, &files, 0).expect("the types are valid");
    let mut generator = Generator { random, domains, has_magic, relations, database, program, files, failure };
    for columns in data::schema(&generator) {
        let piece = data::relation(&generator, columns);
        assert!(generator.accept(piece, Wanted::Data), "seed {seed}: the data is refused");
    }
    let inputs = generator.relations.len();

    let weighted: Vec<_> = offered.iter().flat_map(|form| std::iter::repeat_n(form, form.1)).collect();
    let mut forms = BTreeSet::new();
    for _ in 0..generator.random.within(3..=9) {
        let &(name, _, draw) = generator.random.pick(&weighted);
        // Most draws are small, so the first attempts may hold out for more rows.
        let least = generator.random.pick(&[0, 1, 1, 1, 1, 1, 1, 30, 30, 30, 30, 300, 300, 300, 1000]);
        let mut wanted = (0..ATTEMPTS).map(|attempt| Wanted::Rows(if attempt < 3 { least } else { least.min(1) }));
        if wanted.any(|wanted| draw(&generator).is_some_and(|piece| generator.accept(piece, wanted))) {
            forms.insert(name);
        }
        if generator.failure.is_some() {
            break;
        }
    }
    generator.finish(inputs, forms)
}

/// Which pieces are kept.
#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    /// All, whatever they cost.
    Data,
    /// The programs within the limits whose relations each have at least this many rows.
    Rows(usize),
}

/// A program so far.
struct Generator {
    random: Random,
    domains: Vec<Domain>,
    /// Whether relations may be `magic`.
    has_magic: bool,
    /// In the order of the database.
    relations: Vec<Signature>,
    database: Database,
    program: String,
    files: Files,
    /// Why the last piece fails.
    failure: Option<String>,
}

impl Generator {
    fn tuples(&self, relation: &Signature) -> Option<&Tuples> {
        self.database.relations.get(relation.id).map(|relation| &*relation.tuples)
    }

    fn is_narrow(&self) -> bool {
        self.program.starts_with(NARROW)
    }

    /// Evaluates a piece and, if it is wanted, adds it to the program.
    fn accept(&mut self, piece: Piece, wanted: Wanted) -> bool {
        let text = piece.text(self);
        let names: Vec<String> =
            piece.relations.iter().filter(|it| !piece.has(it, "inline")).map(Signature::name).collect();
        let shown = format!("{text}.output {}\n", names.join(", "));
        match self.database.extended(&shown, &piece.files, if wanted == Wanted::Data { u64::MAX } else { STEPS }) {
            Ok(database) => {
                let allowed = if let Wanted::Rows(least) = wanted { least..=ROWS } else { 0..=usize::MAX };
                let added = &database.relations[self.relations.len()..];
                if !added
                    .iter()
                    .filter(|relation| relation.output)
                    .all(|relation| allowed.contains(&relation.tuples.len()))
                {
                    return false;
                }
                self.database = database;
                self.relations.extend(piece.relations);
                self.program += &text;
            }
            Err(Stop::Failed(cause)) if piece.may_fail && !is_overflow(&cause) => {
                self.failure = Some(cause);
                self.program += &shown;
            }
            Err(Stop::Failed(_) | Stop::TooLong) => return false,
            Err(Stop::Invalid(cause)) => panic!("the generator wrote a bad piece: {cause}\n{}{text}", self.program),
        }
        self.program.push('\n');
        self.files.extend(piece.files);
        true
    }

    /// Adds the directives. Some relations get none, because the engine may treat those differently.
    fn finish(mut self, inputs: usize, forms: BTreeSet<&'static str>) -> Case {
        let last = self.relations.len() - 1;
        for (id, relation) in self.database.relations.iter_mut().enumerate() {
            if self.relations[id].is_hidden && !self.relations[id].is_open {
                (relation.output, relation.print_size) = (false, false);
                continue;
            }
            relation.output = id == last || self.random.chance(if id < inputs { 10 } else { 75 });
            relation.print_size = !self.relations[id].is_open && self.random.chance(if id < inputs { 5 } else { 25 });
            for (directive, wanted) in [("output", relation.output), ("printsize", relation.print_size)] {
                if wanted {
                    let _ = writeln!(self.program, ".{directive} {}", relation.name);
                }
            }
        }
        let expected = self.failure.map_or_else(|| Outcome::Finished(self.database.results()), Outcome::Failed);
        Case { program: self.program, files: self.files, expected, forms }
    }
}
