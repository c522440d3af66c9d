//! Runs the passes in order.

use crate::clause::Clauses;
use crate::diagnostic::Report;
use crate::expansion::Expansion;
use crate::program::Program;
use crate::schema::Schema;
use crate::{Diagnostic, Settings, Sources, Span, ast, strata, syntax};

/// What [`compile`] gives.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The program, if no diagnostic is an error.
    pub program: Option<Program>,
    /// The errors and warnings, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

/// Parses and checks one file.
pub fn compile(sources: &Sources, file: u32, settings: &Settings) -> Compiled {
    let mut report = Report::default();
    let tree = syntax::parse_into(sources, file, &mut report);
    // A tree with items missing would give errors about names that the text does declare.
    let program = (report.failures() == 0).then(|| check(tree, file, settings, &mut report));
    Compiled { program: program.filter(|_| report.failures() == 0), diagnostics: report.finish() }
}

fn check(tree: ast::Program, file: u32, settings: &Settings, report: &mut Report) -> Program {
    let mut expansion = Expansion::default();
    let (schema, mut relations) = Schema::declare(&tree, &mut expansion, report);
    let checked = Clauses::new(&schema, &mut relations, expansion, report).check(tree.facts, &tree.rules);
    let strata = strata::stratify(&relations, &checked.dependencies, report);
    strata::check_plans(&checked.planned, &strata, report);
    if report.failures() == 0 && relations.iter().all(|relation| relation.outputs.is_empty() && !relation.print_size) {
        let span = relations.last().map_or(Span { file, start: 0, end: 0 }, |relation| relation.span);
        let warning = Diagnostic::warning(span, "the program has no `.output` or `.printsize`, so it gives no result");
        let name = relations.last().map_or("r", |relation| &relation.name);
        report.add(warning.with_hint(format!("`.output {name}` writes `{name}` to a file")));
    }
    let (word_size, pragmas) = (settings.word_size, settings.pragmas.clone());
    Program {
        relations,
        rules: checked.rules,
        strata,
        patterns: checked.patterns,
        word_size,
        pragmas,
        ..Program::default()
    }
}
