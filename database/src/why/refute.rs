//! Why a fact does not hold: where each rule fails to give it, or which row has taken its place.

use draupnir_compute::encode;
use draupnir_cursors::Word;
use draupnir_ir::report::Error;
use draupnir_ir::{Argument, Atom, CallPart, Literal, RelationId};
use draupnir_planner::stored::{Attempt, Check, Model, Subject};
use serde_json::json;

use super::instance::Instance;
use super::proof::{Proof, Step, StepKind};
use super::search::{Outcome, Pattern, Search, known_columns};
use super::steps::StepList;

struct Refuter<'a> {
    search: Search<'a>,
    model: &'a Model,
    relation: RelationId,
    steps: StepList<'a>,
}

/// The steps for a pattern that no row of a relation matches.
pub(super) fn refute<'a>(
    search: Search<'a>,
    steps: StepList<'a>,
    relation: RelationId,
    goal: &Pattern,
) -> Result<Proof, Error> {
    let model = &search.views.catalog.model;
    let mut refuter = Refuter { search, model, relation, steps };
    refuter.steps.push(0, refuter.row(StepKind::Missing, relation, goal)?)?;
    match model.program.relations[relation].aggregate.filter(|_| model.is_total(relation)) {
        // No one item gives a total, so the rules are asked only for the group.
        Some(fold) if !refuter.show_rivals(goal)? => {
            refuter.try_rules(&without(goal, |it| it == fold.column)).map(drop)?
        }
        Some(_) => {}
        None => {
            let derived = refuter.try_rules(goal)?;
            refuter.show_rivals(derived.as_ref().unwrap_or(goal))?;
        }
    }
    Ok(refuter.steps.finish())
}

impl Refuter<'_> {
    fn row(&self, kind: StepKind, relation: RelationId, row: &[Option<Word>]) -> Result<Step, Error> {
        self.steps.atom(self.model, kind, relation, row)
    }

    /// Shows what comes of the inputs and of each rule, and gives a row that one of them has offered in vain.
    fn try_rules(&mut self, goal: &Pattern) -> Result<Option<Pattern>, Error> {
        let Self { search, model, relation, .. } = *self;
        let mut derived = None;
        if let Some(&holder) = model.given.get(&relation) {
            derived = search.find(holder, goal)?;
            let step = match &derived {
                Some(row) => self.row(StepKind::Discarded, relation, row)?.because("it is only among the input rows"),
                None => self.row(StepKind::Failed, relation, goal)?.because("no input row matches"),
            };
            self.steps.push(1, step)?;
        }
        if model.program.relations[relation].traits.delta_of.is_some() {
            self.steps.push(1, self.row(StepKind::Unexplained, relation, goal)?)?;
        }
        for attempt in Attempt::of_rules(model, &search.views.catalog.program.checked, relation, &known_columns(goal)) {
            let outcome = search.run(&attempt, goal)?;
            let head = outcome.head(&attempt);
            let kind = if head.is_some() { StepKind::Discarded } else { StepKind::Attempt };
            let rule = attempt.span.map(|span| self.steps.rule(span));
            self.steps.push(1, Step { rule, ..self.row(kind, relation, head.as_ref().unwrap_or(goal))? })?;
            self.show_checks(&attempt, &outcome)?;
            derived = derived.or(head);
        }
        Ok(derived)
    }

    /// Shows the atoms and aggregates that a binding has passed, and the literal that it has not.
    fn show_checks(&mut self, attempt: &Attempt, outcome: &Outcome) -> Result<(), Error> {
        let rule = attempt.span.map(|span| self.steps.rule(span));
        let written = rule.as_deref().map_or("", |(_, text)| text);
        let instance = Instance::new(self.model, attempt, self.steps.values(attempt, &outcome.values)?, written);
        for check in &attempt.checks[..outcome.passed] {
            let step = self.literal(StepKind::Satisfied, &check.literals[0], &instance, outcome)?;
            match &check.literals[0] {
                Literal::Atom(_) | Literal::Negated(_) => self.steps.push(2, step)?,
                Literal::Aggregate(fold) if let Some([text, json]) = instance.value(fold.result) => {
                    let step = Step { text: format!("{} = {text}", step.text), row: format!("[{json}]"), ..step };
                    self.steps.push(2, step)?;
                }
                _ => {}
            }
        }
        match (attempt.checks.get(outcome.passed), &attempt.untried) {
            (Some(check), _) => self.show_failure(attempt, check, &instance, outcome),
            (None, Some(literal)) => self.steps.push(2, Step::new(StepKind::Unexplained, instance.literal(literal))),
            (None, None) => Ok(()),
        }
    }

    fn show_failure(
        &mut self,
        attempt: &Attempt,
        check: &Check,
        instance: &Instance,
        outcome: &Outcome,
    ) -> Result<(), Error> {
        let literal = &check.literals[0];
        let mut step = self.literal(StepKind::Failed, literal, instance, outcome)?;
        let mut cause = outcome.error.clone().unwrap_or_else(|| cause_of(check).into());
        if let Subject::Head(column) = check.subject {
            let (head, terms) = instance.head();
            let name = &self.model.program.relations[self.relation].columns[column].name;
            step.text = head;
            cause = match instance.value(attempt.head[column]) {
                Some([wanted, _]) => format!("the head has {} for `{name}`, and not {wanted}", terms[column]),
                None => format!("the head has no value for `{name}`"),
            };
        }
        let values = instance.named_values();
        let texts: Vec<_> = values.iter().map(|(name, [text, _])| format!("{name} = {text}")).collect();
        let fields: Vec<_> = values.iter().map(|(name, [_, value])| format!("{}:{value}", json!(name))).collect();
        step.values = format!("{{{}}}", fields.join(","));
        cause.extend((!texts.is_empty()).then(|| format!(", with {}", texts.join(", "))));
        self.steps.push(2, step.because(cause))?;
        if let Literal::Negated(atom) = literal
            && let Some(row) = self.search.find(atom.relation, &self.pattern(atom, outcome)?)?
        {
            self.steps.push(3, self.row(StepKind::Satisfied, atom.relation, &row)?)?;
        }
        Ok(())
    }

    fn literal(
        &self,
        kind: StepKind,
        literal: &Literal,
        instance: &Instance,
        outcome: &Outcome,
    ) -> Result<Step, Error> {
        let step = Step::new(kind, instance.literal(literal));
        let (Literal::Atom(atom) | Literal::Negated(atom)) = literal else { return Ok(step) };
        Ok(Step { text: step.text, ..self.row(kind, atom.relation, &self.pattern(atom, outcome)?)? })
    }

    fn pattern(&self, atom: &Atom, outcome: &Outcome) -> Result<Pattern, Error> {
        let symbols = self.search.views.dictionary(self.search.execution);
        let word = |argument: &Argument| match argument {
            Argument::Constant(constant) => Ok(Some(encode(constant, &symbols)?)),
            _ => Ok(argument.variable().and_then(|variable| outcome.values[variable])),
        };
        atom.arguments.iter().map(word).collect()
    }

    /// Shows the rows that the relation keeps in the place of one, and says whether there are any.
    fn show_rivals(&mut self, row: &Pattern) -> Result<bool, Error> {
        let Self { search, model, relation, .. } = *self;
        let declared = &model.program.relations[relation];
        let mut keys: Vec<(Pattern, String)> = Vec::new();
        for key in declared.traits.choice_keys.iter().filter(|key| key.iter().all(|&column| row[column].is_some())) {
            let names: Vec<&str> = key.iter().map(|&column| declared.columns[column].name.as_str()).collect();
            let cause = format!("the `choice-domain` allows one row for each ({})", names.join(", "));
            keys.push((without(row, |column| !key.contains(&column)), cause));
        }
        keys.extend(declared.aggregate.map(|fold| {
            (without(row, |column| column == fold.column), format!("it has the `{}` of its group", fold.function))
        }));
        let joined = row.len() - declared.traits.lattice_joins.len();
        if joined < row.len() {
            keys.push((without(row, |column| column >= joined), "it has the join of all values of its key".into()));
        }
        for (key, cause) in keys {
            if let Some(rival) = search.find(relation, &key)? {
                self.steps.push(1, self.row(StepKind::Rival, relation, &rival)?.because(cause))?;
            }
        }
        for attempt in Attempt::of_subsumptions(model, relation).iter().filter(|_| row.iter().all(Option::is_some)) {
            let outcome = search.run(attempt, row)?;
            if let Some(atom) = attempt.rule.body[0].atom().filter(|_| outcome.head(attempt).is_some()) {
                let rule = attempt.span.map(|span| self.steps.rule(span));
                let rival = self.row(StepKind::Rival, relation, &self.pattern(atom, &outcome)?)?;
                self.steps.push(1, Step { rule, ..rival })?;
            }
        }
        let has_rivals = self.steps.has(StepKind::Rival);
        if !has_rivals && self.steps.has(StepKind::Discarded) {
            let cause = match declared.traits.size_limit {
                Some(limit) => format!("the recursion has stopped at the `.limitsize` of {limit}"),
                None => "what kept it out is gone, or its recursion had ended".into(),
            };
            self.steps.push(1, self.row(StepKind::Unexplained, relation, row)?.because(cause))?;
        }
        Ok(has_rivals)
    }
}

/// Why no binding passes a literal.
fn cause_of(check: &Check) -> &'static str {
    match &check.literals[0] {
        Literal::Atom(_) => "no row matches",
        Literal::Negated(_) => "a row matches",
        Literal::Record(_) => "the value does not match the pattern",
        Literal::Range(_) => "it gives no value",
        Literal::Aggregate(fold) if matches!(fold.part(), Some(CallPart::Call { .. })) => "it gives no value",
        Literal::Aggregate(_) => "it has no items",
        Literal::Compare(..) if check.binds.is_empty() => "it is not true",
        Literal::Compare(..) if check.literals.len() > 1 => "the value does not match the pattern",
        Literal::Compare(..) => "the term has no value",
    }
}

fn without(row: &Pattern, is_open: impl Fn(usize) -> bool) -> Pattern {
    row.iter().enumerate().map(|(column, word)| word.filter(|_| !is_open(column))).collect()
}
