//! Stages in words, for `explain`.

use draupnir_cursors::End;
use draupnir_ir::{Expr, VariableId};

use crate::sort::sort_by_key;
use crate::{Bounds, Finish, Flow, FlowId, Read, Split, Stage, Step};

impl Stage {
    /// One line for the scan, one for each step, and one for the output.
    pub fn describe<'a>(&self, flow: &dyn Fn(FlowId) -> &'a Flow) -> Vec<String> {
        let name = |variable: VariableId| &self.variables[variable].name;
        let term = |term: &Expr| term.display(&name);
        let atom = |read: &Read| {
            let Flow { name, columns, .. } = flow(read.flow());
            let terms: Vec<String> =
                (0..columns.len()).map(|column| read.term(column).map_or("_".into(), term)).collect();
            format!("{name}({})", terms.join(", "))
        };
        let step = |step: &Step| match step {
            Step::Probe(read, None) => format!("probe {}", atom(read)),
            Step::Probe(read, Some(Bounds { lower, upper, end, .. })) => {
                let limits = [("from", lower), ("to", upper)].into_iter();
                let limits = limits.filter_map(|(word, limit)| Some(format!(" {word} {}", term(limit.as_ref()?))));
                let end =
                    end.map_or("", |end| if end == End::Least { ", the least only" } else { ", the greatest only" });
                format!("probe {}{}{end}", atom(read), limits.collect::<String>())
            }
            Step::Exists(read, false) => format!("keep if {}", atom(read)),
            Step::Exists(read, true) => format!("drop if {}", atom(read)),
            Step::Intersect(variable, reads) => {
                format!("intersect {} of {}", name(*variable), reads.iter().map(atom).collect::<Vec<_>>().join(" and "))
            }
            Step::Lookup(read, result, Finish::Range(range)) => {
                let from = range.lower.map_or(String::new(), |lower| format!(" from {}", name(lower.variable)));
                format!("look up {} in {}{from} to {}", name(*result), atom(read), name(range.upper.variable))
            }
            Step::Lookup(read, result, _) => format!("look up {} in {}", name(*result), atom(read)),
            Step::Union(read) => format!("take whole sets of {}", atom(read)),
            Step::Filter(comparison, left, right) => format!("keep if {}", comparison.display(left, right, &name)),
            Step::Define(variable, value) => format!("let {} = {}", name(*variable), term(value)),
            Step::Pack(record) => format!("let {}", record.display(&name)),
            Step::Unpack(record) => format!("match {}", record.display(&name)),
            Step::Fails(value) => format!("keep if {} fails", term(value)),
            Step::Range(range) if let Some(call) = range.call() => {
                format!("for {} in {}", name(range.variable), term(call))
            }
            Step::Range(range) => {
                let terms: Vec<String> = range.terms.iter().map(term).collect();
                format!("for {} in range({})", name(range.variable), terms.join(", "))
            }
            &Step::Split(Split { value, addend, bucket, .. }) => {
                format!("split {} into addends {} for buckets {}", name(value), name(addend), name(bucket))
            }
        };
        let target = flow(self.target);
        let mut output: Vec<_> = target.order.iter().zip(&self.output).collect();
        sort_by_key(&mut output, |&(column, _)| column);
        let output: Vec<String> = output.into_iter().map(|(_, value)| term(value)).collect();
        let mut lines = Vec::from_iter(self.scan.iter().map(|read| format!("scan {}", atom(read))));
        lines.extend(self.steps.iter().map(step));
        lines.push(format!("push {}({})", target.name, output.join(", ")));
        lines
    }
}
