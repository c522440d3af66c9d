//! Random functions, with rules that call them.
//!
//! The functions are well typed and always end. As with other pieces, the reference evaluates each as it is drawn, and
//! one that takes too long is dropped, as are most that fail.

mod bodies;
mod data;
mod expressions;
mod folds;
mod rules;
mod scope;
mod statements;
mod ty;

use std::cell::Cell;

use self::bodies::Written;
use self::data::{COLUMNS, declaration};
use self::rules::{Named, is_for_rules};
use self::scope::Header;
use self::ty::{PRELUDE, Ty};
use super::{Case, STEPS};
use crate::outcome::{Files, Outcome};
use crate::random::Random;
use crate::reference::{Database, Stop, is_overflow};
use crate::types::{NARROW, WRAPPING};
use crate::value::WordSize;

type Draw = fn(&Writer) -> Written;

/// Each form of function, with its name and its weight.
const FORMS: [(&str, usize, Draw); 5] = [
    ("formula", 3, Writer::formula),
    ("procedure", 3, Writer::procedure),
    ("recursion", 1, Writer::recursion),
    ("streaming", 5, Writer::streaming),
    ("fold", 6, |writer| {
        let fold = writer.fold();
        (fold.header, fold.text)
    }),
];

/// The name of every form that a function can have.
pub fn forms() -> impl Iterator<Item = &'static str> {
    FORMS.iter().map(|&(name, ..)| name)
}

/// A program so far.
struct Writer {
    random: Random,
    word_size: WordSize,
    /// The columns of `item`, in the order of its declaration.
    columns: Vec<(&'static str, Ty)>,
    headers: Vec<Header>,
    program: String,
    files: Files,
    database: Database,
    counter: Cell<usize>,
}

impl Writer {
    fn new(seed: u64) -> Self {
        let random = Random::new(seed);
        let (word_size, width) = if random.chance(25) {
            (WordSize::Bits32, NARROW)
        } else {
            (WordSize::Bits64, if seed.is_multiple_of(3) { WRAPPING } else { "//" })
        };
        let (columns, (headers, program, files, database, counter)) = (random.shuffled(COLUMNS), Default::default());
        let mut writer = Self { random, word_size, columns, headers, program, files, database, counter };
        writer.program = format!("{width}\n{PRELUDE}{}", writer.data());
        let shown = format!("{}.output item, other, price, key, boxed\n", writer.program);
        writer.database = writer.database.extended(&shown, &writer.files, u64::MAX).expect("the data is valid");
        writer.database.relations.iter_mut().for_each(|relation| relation.output = false);
        writer
    }

    /// A number that has not been given before.
    fn count(&self) -> usize {
        self.counter.replace(self.counter.get() + 1)
    }

    /// The least and the greatest `number`.
    fn extremes(&self) -> [i64; 2] {
        [i64::MIN, i64::MAX].map(|it| it >> (64 - self.word_size.bits()))
    }

    fn literal(&self, ty: Ty) -> String {
        ty.literal(&self.random, self.extremes())
    }

    fn evaluate(&self, piece: &str) -> Result<Database, Stop> {
        match self.database.extended(piece, &self.files, STEPS) {
            Err(Stop::Invalid(cause)) => panic!("the generator wrote a bad piece: {cause}\n{piece}"),
            outcome => outcome,
        }
    }
}

/// The case of a seed.
pub fn generate(seed: u64) -> Case {
    let (mut writer, mut forms, mut failure) = (Writer::new(seed), std::collections::BTreeSet::new(), None);
    let weighted: Vec<_> = FORMS.iter().flat_map(|form| std::iter::repeat_n(form, form.1)).collect();
    let count = writer.random.within(3..=7);
    while failure.is_none() && (writer.headers.len() < count || !writer.program.contains(".output")) {
        let &(form, _, draw) = writer.random.pick(&weighted);
        let (header, mut piece) = draw(&writer);
        let calls = if is_for_rules(&header) { writer.random.pick(&[1, 1, 2]) } else { 0 };
        piece.extend((0..calls).map(|_| writer.rules(&header)));
        match writer.evaluate(&piece) {
            Ok(database) => writer.database = database,
            Err(Stop::Failed(cause)) if !is_overflow(&cause) && writer.random.chance(20) => failure = Some(cause),
            Err(_) => continue,
        }
        writer.program += &format!("\n{piece}");
        writer.headers.push(header);
        forms.insert(form);
    }
    let expected = failure.map_or_else(|| Outcome::Finished(writer.database.results()), Outcome::Failed);
    Case { program: writer.program, files: writer.files, expected, forms }
}

/// A program that calls one function, which has one loop over its stream.
#[derive(Debug)]
pub struct Loop {
    /// Its text.
    pub program: String,
    /// Whether the loop only folds, by operations that are associative and commutative.
    pub is_plain_fold: bool,
    /// Whether the reference has seen two orders of the same items give different results.
    pub depends_on_order: bool,
}

/// The loop of a seed.
pub fn generate_loop(seed: u64) -> Loop {
    let writer = Writer::new(seed);
    let (fold, mut named) = (writer.fold(), Named::from(['g', 't', 's', 'n', 'f']));
    let argument =
        |&(ty, is_stream): &(Ty, bool)| if is_stream { writer.term(ty, &mut named) } else { writer.outer_term(ty) };
    let call = format!(
        "@{}({})",
        fold.header.name,
        fold.header.parameters.iter().map(argument).collect::<Vec<_>>().join(", ")
    );
    let (result, atom) = (declaration("r", &[("g", Ty::Number), ("v", fold.header.result)]), writer.atom(&named));
    let piece = |order| {
        format!("{}{result}r(g, v) :- key(g), v = {call} order by {order} : {{ {atom} }}.\n.output r\n", fold.text)
    };
    let results = ["t", "t desc", "n", "n desc", "s", "f desc"]
        .map(|order| writer.evaluate(&piece(order)).ok().map(|it| it.results()));
    let depends_on_order = results.iter().any(|it| *it != results[0]);
    Loop { program: format!("{}{}", writer.program, piece("t")), is_plain_fold: fold.is_plain_fold, depends_on_order }
}
