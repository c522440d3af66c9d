//! What to write in the place of a recursion that is refused.
//!
//! A rewritten rule is shown only if it has the same groups, its recursion is monotone, and the program with it in
//! place passes the checks.

use draupnir_ir::{Relation, RelationId, Sources, Span};
use foldhash::HashMap;

use super::monotone::{FoldedColumns, RecursiveRule, is_monotone};
use super::rewrite::Rewrite;
use super::{Dependency, ReadKind};
use crate::ast::{Atom, Fold, Rule, Term, TermKind};

/// The most text in the rules of a recursion that is rewritten: two screens. The analysis is not linear in it.
const RECURSION_BYTES: u32 = 8 << 10;

/// A relation is a set, so without the path in them, equal items that come by different paths would be one.
const TOTAL_OVER_PATHS: &str = "\
only `min` and `max` in a head may be recursive; to total over the paths of a graph with no cycle, derive
the items in a recursion that keeps each path apart, and fold them outside it:
    .type Path = [to: symbol, n: number, before: Path]
    .decl walk(from: symbol, to: symbol, path: Path, n: number)
    walk(x, y, [y, n, nil], n) :- part(x, y, n).
    walk(x, z, [z, m, path], n * m) :- walk(x, y, path, n), part(y, z, m).
    total(x, y, sum(n)) :- walk(x, y, _, n).";

/// Gives the messages of the errors that another text has.
type ErrorsOf<'a> = dyn Fn(Vec<u8>) -> Vec<String> + 'a;

/// Says whether a text with rewritten rules in place will do.
type Judge<'a> = &'a dyn Fn(Vec<u8>) -> bool;

/// The text of a program, for the advice to quote and to try.
pub(crate) struct Advisor<'a> {
    pub sources: &'a Sources,
    pub rules: &'a [Rule],
    pub relations: &'a [Relation],
    /// None if this text is itself a trial.
    pub errors_of: Option<&'a ErrorsOf<'a>>,
}

impl Advisor<'_> {
    /// The rules that would do in the place of those that hold the `obstacles` of a stratum, if there are such.
    pub fn rewritten(&self, members: &[RelationId], obstacles: &[&Dependency], passes: Judge) -> Option<String> {
        let relations = self.relations;
        let members: HashMap<_, _> = members.iter().map(|&id| (relations[id].name.as_str(), &relations[id])).collect();
        let is_member = |head: &Atom| members.contains_key(&*head.relation.text);
        let rules: Vec<_> = self.rules.iter().filter(|rule| rule.heads.iter().any(is_member)).collect();
        let is_special = members.values().any(|it| it.traits.has_own_semantics());
        let bytes = rules.iter().fold(0_u32, |sum, rule| sum.saturating_add(rule.span.end - rule.span.start));
        if bytes > RECURSION_BYTES || is_special || rules.iter().any(|it| it.dominating.is_some()) {
            return None;
        }
        let sole_rule = |name: &str| {
            let mut own = rules.iter().filter(|rule| rule.heads.iter().any(|head| head.relation.text == name));
            let is_derived = members.get(name).is_some_and(|it| it.facts.is_empty() && it.inputs.is_empty());
            own.next().copied().filter(|_| is_derived && own.next().is_none())
        };
        let (refused, mut kept): (Vec<&Rule>, Vec<&Rule>) =
            rules.iter().partition(|rule| obstacles.iter().any(|obstacle| rule.span.contains(obstacle.span)));
        let rewrites: Vec<_> = refused.iter().map(|rule| Rewrite::of(rule, &sole_rule)).collect::<Option<_>>()?;
        let function = rewrites.first()?.function;
        let helpers: Vec<_> = rewrites.iter().filter_map(|rewrite| rewrite.helper).collect();
        kept.retain(|rule| helpers.iter().all(|helper| helper.span != rule.span));

        let declared = members.iter().filter_map(|(&name, it)| it.aggregate.map(|it| (name, it.column, it.function)));
        let folds = declared.chain(rewrites.iter().map(|it| (&*it.head.relation.text, it.column, it.function)));
        let columns: FoldedColumns =
            folds.map(|(name, column, own)| (own == function).then_some((name, column))).collect::<Option<_>>()?;
        let steps = steps(&rewrites, &kept, is_member);
        let is_helper = |name: &str| helpers.iter().any(|helper| helper.heads[0].relation.text == name);
        let reads_helper = steps.iter().flat_map(|step| &step.body).any(|literal| literal.reads(&is_helper));
        if reads_helper || !is_monotone(&steps, columns, function) {
            return None;
        }

        let texts = refused.iter().zip(&rewrites).map(|(rule, it)| (rule.span, it.text(self.sources)));
        let mut edits: Vec<_> = texts.collect();
        edits.sort_unstable();
        edits.dedup();
        if !passes(self.edited(&edits)?) {
            return None;
        }
        let shown: String = edits.iter().map(|(_, text)| format!("\n    {text}")).collect();
        let best = if function == Fold::Min { "least" } else { "greatest" };
        let beaten = ";\nother relations in the cycle keep what they derived from a value that was later beaten";
        let others = if members.len() > helpers.len() + 1 { beaten } else { "" };
        Some(format!(
            "`{function}` may be recursive in a head, so write:{shown}\n\
             the relation then keeps the {best} value of each group, among its facts and other rules too{others}"
        ))
    }

    /// The text with some ascending spans replaced.
    fn edited(&self, edits: &[(Span, String)]) -> Option<Vec<u8>> {
        let original = self.sources.text(edits.first()?.0.file);
        let mut text = Vec::new();
        let mut end = 0;
        for (span, replacement) in edits {
            text.extend(original.get(end..span.start as usize)?);
            text.extend(replacement.bytes());
            end = span.end as usize;
        }
        text.extend(&original[end..]);
        Some(text)
    }

    /// What works in general where an obstacle of this kind does not.
    pub(super) fn general(&self, obstacle: &Dependency, head: &Relation) -> String {
        let function = match obstacle.usage {
            ReadKind::Called => {
                return "join with it in the rule, and pass the function what it needs of it".to_owned();
            }
            ReadKind::Observed => return "read the `debug_delta` only in relations outside the cycle".to_owned(),
            ReadKind::Negated => {
                return format!(
                    "negate a relation that is derived without `{}`; or, to keep one row for each key,\n\
                     use `min` or `max` in the head for the best, or a `choice-domain` for the first",
                    head.name
                );
            }
            ReadKind::Aggregated => self.fold_around(obstacle.span),
            ReadKind::Positive => head.aggregate.map(|aggregate| aggregate.function),
        };
        match function {
            Some(function) if function.is_extreme() => format!(
                "`{function}` may be recursive only in a head, where it keeps one value for each combination of the\n\
                 other columns, and suits rules in which a better value never derives a worse one;\n\
                 to keep the whole of the best row, use a subsumption"
            ),
            _ => TOTAL_OVER_PATHS.to_owned(),
        }
    }

    /// The function of the outermost aggregate around an atom.
    fn fold_around(&self, atom: Span) -> Option<Fold> {
        let rule = self.rules.iter().find(|rule| rule.span.contains(atom))?;
        let mut found = None;
        let mut visit =
            |part: &Term| found = found.or(part.aggregate().filter(|_| part.span.contains(atom)).map(|it| it.function));
        rule.heads.iter().flat_map(|head| &head.arguments).for_each(|term| term.walk(&mut visit));
        rule.body.for_each_term(&mut |term| term.walk(&mut visit));
        found
    }
}

/// The recursion as it would be.
fn steps<'t>(rewrites: &[Rewrite<'t>], kept: &[&'t Rule], is_member: impl Fn(&Atom) -> bool) -> Vec<RecursiveRule<'t>> {
    let step = |head: &'t Atom, body| {
        let operand = |term: &'t Term| if let TermKind::HeadAggregate(_, Some(it)) = &term.kind { &**it } else { term };
        RecursiveRule { relation: &head.relation.text, terms: head.arguments.iter().map(operand).collect(), body }
    };
    let mut steps = Vec::new();
    for rewrite in rewrites {
        let mut step = step(rewrite.head, rewrite.body.clone());
        step.terms[rewrite.column] = rewrite.operand;
        steps.push(step);
    }
    for rule in kept {
        steps.extend(rule.heads.iter().filter(|head| is_member(head)).map(|head| step(head, rule.body.conjuncts())));
    }
    steps
}
