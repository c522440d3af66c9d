//! The output relations of a run, for the host to read.

use std::fmt;
use std::sync::Arc;

use draupnir_connectors::{Kept, Selection};
use draupnir_formats::{Layout, Syntax, Value};
use draupnir_ir::closest;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::rows::{ROWS_AT_ONCE, Rows};
use crate::{Error, ErrorKind, Report};

/// The `.output` relations of one [`Program::eval`](crate::Program::eval).
///
/// They stay as the engine stores them: compressed, inside the run's budget, and in scratch files where they do not fit.
/// All that is freed with the last [`Relation`] or iterator that refers to it.
#[derive(Clone, Debug)]
pub struct Results {
    relations: Vec<Relation>,
    report: Report,
}

impl Results {
    pub(crate) fn new(kept: Vec<Kept>, report: Report) -> Self {
        Self { relations: kept.into_iter().map(Relation::new).collect(), report }
    }

    /// The relation of that name.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::BadOption`], if the program has no such output.
    pub fn relation(&self, name: &str) -> Result<&Relation, Error> {
        self.relations.iter().find(|relation| relation.name() == name).ok_or_else(|| {
            let hint = match closest(name, self.relations.iter().map(Relation::name)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => format!("`.output {name}` makes a relation one"),
            };
            Error::with_hint(ErrorKind::BadOption, format!("the program has no output `{name}`"), hint)
        })
    }

    /// All of them, in the order of their declarations.
    pub fn relations(&self) -> &[Relation] {
        &self.relations
    }

    /// The warnings of the run, and the sizes that `.printsize` asks for.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// An output relation, an answer of a database, or those of its rows that have a key. It is cheap to clone, and any number of threads may read it.
///
/// ```
/// use draupnir::{Inputs, Options, Program};
///
/// let program = Program::parse("roads.dl", ".decl road(from: symbol, to: symbol, km: number) .output road")?;
/// let roads = [("Oslo", "Bergen", 463), ("Oslo", "Trondheim", 494), ("Bergen", "Stavanger", 209)];
/// let results = program.eval(Inputs::new().rows("road", roads), &Options::new())?;
/// let road = results.relation("road")?;
///
/// #[derive(serde::Deserialize)]
/// struct Leg {
///     km: u32,
/// }
/// let mut total = 0;
/// for leg in road.lookup("Oslo")?.rows::<Leg>() {
///     total += leg?.km;
/// }
/// assert_eq!((road.len(), total), (3, 957));
/// # Ok::<(), draupnir::Error>(())
/// ```
#[derive(Clone)]
pub struct Relation(Selection);

/// How [`Relation::for_each_text`] writes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Notation {
    /// As in a `.facts` file: a symbol is its bytes, whatever they are.
    Plain,
    /// As a field of a TSV file, which reads back equal. It is as [`Self::Plain`], unless the value needs quotes.
    Tsv,
    /// As JSON. A record is an array or `null`, and a branch or a float that is not finite is a string. A byte that
    /// is no part of UTF-8 is a lone surrogate, as under Python's `surrogateescape`.
    Json,
}

impl Relation {
    pub(crate) fn new(kept: Kept) -> Self {
        Self(Selection::whole(Arc::new(kept)))
    }

    /// The declared name.
    pub fn name(&self) -> &str {
        &self.0.kept.name
    }

    /// The names of its columns.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.kept.layout.names.iter().map(String::as_str)
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Streams the rows: as tuples, as structs whose fields are named after columns, or for one column as bare values.
    ///
    /// They come in no promised order, but for a whole relation under [`Options::sorted`](crate::Options::sorted).
    pub fn rows<T: DeserializeOwned>(&self) -> Rows<T> {
        Rows::new(self.0.reader())
    }

    /// Streams the rows as Arrow batches, in the same order. A record or a branch is its text.
    #[cfg(feature = "arrow")]
    pub fn batches(&self) -> super::Batches {
        super::Batches::new(self.0.reader())
    }

    /// Lends each row as one text for each column, in the same order, whatever its types are.
    ///
    /// # Errors
    ///
    /// The first that `take` gives, or one of reading the rows.
    pub fn for_each_text<E: From<Error>>(
        &self,
        notation: Notation,
        mut take: impl FnMut(&[Vec<u8>]) -> Result<(), E>,
    ) -> Result<(), E> {
        let syntax = if notation == Notation::Json { Syntax::JsonArrays } else { Syntax::Plain };
        let print = if notation == Notation::Tsv { Layout::print_tsv_cell } else { Layout::print_cell };
        let layout = Layout { syntax, delimiter: b"\t".into(), ..self.0.kept.layout.clone() };
        let mut reader = self.0.reader();
        let mut texts = vec![Vec::new(); layout.fields.len()];
        while reader.advance(ROWS_AT_ONCE)? {
            for row in 0..reader.rows.len() {
                for (column, text) in texts.iter_mut().enumerate() {
                    text.clear();
                    print(&layout, &reader.rows, row, column, text);
                }
                take(&texts)?;
            }
        }
        Ok(())
    }

    /// The rows that have a key: a value for the first column, a tuple for the leading ones, or a struct or a map for
    /// those that it names.
    ///
    /// The first look-up by some columns may build an index, which is kept. Later ones cost what their rows do.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conversion`] for a key that does not suit the columns, and those of a run for the index.
    pub fn lookup(&self, key: impl Serialize) -> Result<Relation, Error> {
        let key = Value::of(&key).map_err(|misfit| self.0.kept.bad_key(misfit))?;
        self.0.narrow(key).map(Self)
    }
}

impl fmt::Debug for Relation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Relation").field("name", &self.name()).field("len", &self.len()).finish_non_exhaustive()
    }
}
