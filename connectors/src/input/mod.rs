//! Reads the facts, the files and the host's rows of some relations into a dataflow.

use std::borrow::Cow;
use std::collections::BTreeMap;

use draupnir_cursors::{Columns, Merge};
use draupnir_ir::report::Error;
use draupnir_ir::{Constant, Io, Program, Relation, RelationId};
use draupnir_runtime::{Demand, Intake, Source};

use self::advice::merged_rows;
use self::merges::Merges;
use crate::layouts::Layouts;
use crate::session::Session;

mod advice;
mod beside;
mod facts;
mod files;
mod given;
mod loader;
mod merges;
mod partitions;
mod read_warnings;

pub(crate) use self::facts::encode_facts;
pub(crate) use self::files::Loading;
pub(crate) use self::read_warnings::ReadWarnings;

/// Where the rows of one relation come from.
pub struct RelationInput<'a> {
    /// The files and the feeds.
    pub inputs: Cow<'a, [Io]>,
    /// The rows that are literals.
    pub facts: Cow<'a, [Vec<Constant>]>,
}

/// The [`Source`] that carries out directives.
pub struct InputReader<'a> {
    session: Session<'a>,
    program: &'a Program,
    layouts: &'a Layouts,
    relations: BTreeMap<RelationId, RelationInput<'a>>,
}

impl<'a> RelationInput<'a> {
    /// What the program says of a relation.
    pub fn of(relation: &'a Relation) -> Self {
        Self { inputs: Cow::Borrowed(&relation.inputs), facts: Cow::Borrowed(&relation.facts) }
    }
}

impl<'a> InputReader<'a> {
    /// Reads some relations of a program.
    pub fn new(
        session: Session<'a>,
        program: &'a Program,
        layouts: &'a Layouts,
        relations: impl IntoIterator<Item = (RelationId, RelationInput<'a>)>,
    ) -> Self {
        let relations = relations.into_iter().filter(|(_, it)| !it.inputs.is_empty() || !it.facts.is_empty()).collect();
        Self { session, program, layouts, relations }
    }
}

impl Source for InputReader<'_> {
    fn relations(&self) -> Vec<RelationId> {
        self.relations.keys().copied().collect()
    }

    fn bytes_beside(&self, id: RelationId) -> Option<u64> {
        let inputs = self.relations.get(&id).map_or(&[][..], |it| &it.inputs);
        inputs.iter().map(|io| beside::bytes_beside(io, self.session)).sum()
    }

    fn read(&self, id: RelationId, intake: &Intake) -> Result<Option<Error>, Error> {
        let Some(RelationInput { inputs, facts }) = self.relations.get(&id) else { return Ok(None) };
        let Session { execution, options, caller } = self.session;
        let Intake { columns, sink, defer, environment } = *intake;
        let relation = &self.program.relations[id];
        if !facts.is_empty() {
            let words = encode_facts(facts, columns, &environment.symbols)?;
            let mut sink = sink()?;
            sink.push(&words.iter().map(Vec::as_slice).collect::<Columns>(), facts.len())?;
            sink.finish()?;
        }
        let counted = inputs.iter().find(|input| input.is_counted && !options.exact_files);
        let set = Demand { arity: Merges::ARITY, merge: Some(Merge::Distinct), properties: &[], fits: false };
        let merges = counted.map(|_| Merges::new(set.build(execution.workspace, None)));
        for input in inputs.iter() {
            let loading = Loading {
                relation,
                wanted: columns,
                sink: &|| sink().map(|sink| sink as _),
                defer,
                workspace: execution.workspace,
                layouts: self.layouts,
                options,
                dictionary: &environment.symbols,
                budget: execution.budget(),
                sources: execution.sources(),
                warnings: &environment.warnings,
                read_warnings: ReadWarnings::default(),
                merges: merges.as_ref().filter(|_| input.is_counted),
                caller,
            };
            loading.load(input)?;
        }
        let Some((input, (ignored, merged))) = counted.zip(merges.map(Merges::finish).transpose()?.flatten()) else {
            return Ok(None);
        };
        let refusal = |rows: &str| merged_rows(relation, input, &ignored, rows, execution.sources());
        match merged {
            0 => Ok(Some(refusal("some rows"))),
            _ => Err(refusal(&draupnir_ir::counted(merged as usize, "row"))),
        }
    }
}
