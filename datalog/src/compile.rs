//! Runs the passes in order.

use draupnir_ir::{Diagnostic, Program, Sources, Span};

use crate::clause::{Clauses, check_products, take_rows};
use crate::growth::Growth;
use crate::pragmas::Pragmas;
use crate::report::Reporter;
use crate::schema::Schema;
use crate::strata::Advisor;
use crate::weight::Weight;
use crate::{Files, Settings, components, functions, pragmas, strata, syntax, text};

/// The memory that each byte of a pattern takes while it is checked.
const PATTERN_WEIGHT: usize = 32;

/// What [`compile`] gives.
#[derive(Clone, Debug)]
pub struct Compiled {
    /// The program, if no diagnostic is an error.
    pub program: Option<Program>,
    /// The errors and warnings, in the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

impl Compiled {
    fn new(program: Option<Program>, weight: &Weight, report: Reporter) -> Self {
        match weight.refusal() {
            Some(refusal) => Self { program: None, diagnostics: vec![refusal] },
            None => Self { program: program.filter(|_| report.failures() == 0), diagnostics: report.finish() },
        }
    }
}

/// Parses and checks one file. What it includes comes from `files`, and is added to the sources.
pub fn compile(sources: &mut Sources, file: u32, settings: &Settings, files: &dyn Files) -> Compiled {
    let mut report = Reporter::default();
    // The caller's own pragmas hold from the start.
    Pragmas::settle(&settings.pragmas, &[], &mut report);
    let weight = Weight::new(settings.room.clone());
    let includes = text::Includes::new(sources, file, settings, files, &weight);
    let text = text::assemble(sources, file, includes, &mut report);
    let program = report.ok(text).and_then(|text| check(sources, text, settings, &weight, &mut report));
    Compiled::new(program, &weight, report)
}

/// Parses and checks a text that needs no preprocessing: the [`Program::text`] of another, or a [join](Sources::join) of such.
pub fn compile_assembled(sources: &Sources, file: u32, settings: &Settings) -> Compiled {
    let mut report = Reporter::default();
    let weight = Weight::new(settings.room.clone());
    Compiled::new(check(sources, file, settings, &weight, &mut report), &weight, report)
}

/// The messages of the errors in a text that needs no preprocessing.
fn errors_of(text: Vec<u8>, settings: &Settings) -> Vec<String> {
    let mut sources = Sources::new();
    let mut report = Reporter::default();
    let file = sources.add("", text);
    check(&sources, file, settings, &Weight::of_trial(), &mut report);
    report.finish().into_iter().filter(Diagnostic::is_error).map(|error| error.message).collect()
}

fn check(sources: &Sources, id: u32, settings: &Settings, weight: &Weight, report: &mut Reporter) -> Option<Program> {
    let start = Span { file: id, start: 0, end: 0 };
    weight.add_text(syntax::weigh(sources.text(id)), start).ok()?;
    let tree = syntax::parse_into(sources, id, settings.no_preprocessor, report);
    let pragmas = Pragmas::settle(&settings.pragmas, &tree.pragmas, report);
    // A tree with items missing would give errors about names that the text does declare.
    if report.failures() > 0 {
        return None;
    }
    let growth = Growth::new(settings.most_growth, weight);
    let mut tree = components::flatten(tree, &growth, report)?;
    let facts = std::mem::take(&mut tree.facts);
    let (mut schema, mut relations) = Schema::declare(&tree, settings, &pragmas, &growth, report);
    functions::check(&mut schema, report);
    pragmas::check_relations(&tree.pragmas, &relations, report);
    let computed_facts = take_rows(facts, &schema, &mut relations, report);
    let checked = Clauses::new(&schema, &mut relations, report).check(&computed_facts, &tree.rules, &pragmas);
    let trial = |text| errors_of(text, settings);
    let errors_of = weight.allows_trial().then_some(&trial as _);
    let advisor = Advisor { sources, rules: &tree.rules, relations: &relations, errors_of };
    let longest_pattern = checked.patterns.values().map(|pattern| pattern.len()).max();
    weight.add(PATTERN_WEIGHT * longest_pattern.unwrap_or(0), start).ok()?;
    let mut program = Program {
        strata: strata::stratify(&checked.dependencies, &advisor, report),
        relations,
        rules: checked.rules,
        subsumptions: checked.subsumptions,
        join_hints: checked.rule_checks.iter().flat_map(strata::RuleCheck::join_hints).collect(),
        shapes: schema.types.composites.shapes(),
        functors: schema.functors.declared(),
        remarks: Vec::new(),
        word_size: settings.word_size,
        is_checked: schema.is_checked,
        pragmas: pragmas.0.clone(),
        patterns: checked.patterns,
        text: sources.whole(id),
        weight: weight.bytes(),
    };
    strata::check_recursion(&checked.rule_checks, &program, report);
    if report.failures() > 0 {
        return None;
    }
    check_products(checked.graphs, &program, &pragmas, report);
    if (0..program.relations.len()).any(|id| schema.is_inline(id)) {
        program.strata = program.strata_of(&(0..program.relations.len()).collect::<Vec<_>>());
    }
    if !program.relations.iter().any(|relation| relation.is_output()) {
        let span = program.relations.last().map_or(start, |relation| relation.span);
        let warning = span.warning("the program has no `.output` or `.printsize`, so it gives no result");
        let name = program.relations.last().map_or("r", |relation| &relation.name);
        report.add(warning.with_hint(format!("`.output {name}` writes `{name}` to a file")).named("no-output"));
    }
    Some(program)
}
