//! The profile as JSON, which `docs/profiling.md` describes. It is written as it is made, with an entry on each line.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::graph::{Compute, Data};
use super::progress::Phase;
use super::record::{Profile, Rule};
use super::time::Parts;
use crate::describe::rows_name;

/// It changes when a field goes or changes its meaning, and not when one is added.
const VERSION: u32 = 1;

/// Writes fields in the order given, each followed by a comma.
macro_rules! fields {
    ($out:expr, $($name:literal: $value:expr),+ $(,)?) => {$(
        $out.write_all(concat!("\"", $name, "\":").as_bytes())?;
        serde_json::to_writer(&mut *$out, &$value)?;
        $out.write_all(b",")?;
    )+};
}

/// Writes a whole object, and is the outcome of that.
macro_rules! object {
    ($out:expr, $first:literal: $head:expr $(, $name:literal: $value:expr)* $(,)?) => {{
        $out.write_all(concat!("{\"", $first, "\":").as_bytes())?;
        serde_json::to_writer(&mut *$out, &$head)?;
        $(
            $out.write_all(concat!(",\"", $name, "\":").as_bytes())?;
            serde_json::to_writer(&mut *$out, &$value)?;
        )*
        $out.write_all(b"}")
    }};
}

/// Writes a field that is a list, with no comma after it.
fn list<T, W: Write>(
    out: &mut W,
    name: &str,
    items: impl Iterator<Item = T>,
    mut write: impl FnMut(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "\n\"{name}\":[")?;
    for (at, item) in items.enumerate() {
        out.write_all(if at == 0 { b"\n" } else { b",\n" })?;
        write(out, item)?;
    }
    out.write_all(b"]")
}

/// Seconds, without the digits below a nanosecond that sums leave.
fn time(seconds: f64) -> f64 {
    (seconds * 1e9).round() / 1e9
}

/// Writes the field of some parts, with no comma after it.
fn parts(parts: &[f64], out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"\"parts\":")?;
    for (at, (name, &seconds)) in Parts::NAMES.iter().zip(parts).enumerate() {
        [if at == 0 { "{\"" } else { ",\"" }, name, "\":"]
            .iter()
            .try_for_each(|text| out.write_all(text.as_bytes()))?;
        serde_json::to_writer(&mut *out, &time(seconds))?;
    }
    out.write_all(b"}")
}

fn id(kind: char, index: usize) -> String {
    format!("{kind}{}", index + 1)
}

pub(crate) fn write_json(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let name = |flow: usize| &profile.flow_names[flow];
    out.write_all(b"{")?;
    summary(profile, out)?;
    list(out, "strata", profile.strata.iter().zip(1..), |out, (stratum, number)| {
        object!(out,
            "stratum": number,
            "relations": stratum.members.iter().map(|&flow| name(flow)).collect::<Vec<_>>(),
            "recursive": stratum.is_recursive,
            "sliced": stratum.is_sliced,
            "start": time(stratum.start),
            "seconds": time(stratum.seconds),
            "rounds": stratum.rounds,
            "tuples": stratum.tuples,
        )
    })?;
    out.write_all(b",")?;
    list(out, "rules", profile.rules.iter().enumerate(), |out, (at, it)| rule(profile, at, it, out))?;
    out.write_all(b",")?;
    for (title, is_output) in [("inputs", false), ("outputs", true)] {
        list(out, title, profile.transfers.iter().filter(|it| it.is_output == is_output), |out, it| {
            object!(out,
                "relation": name(it.flow),
                "start": time(it.start),
                "seconds": time(it.seconds),
                "rows": it.rows,
                "operator": it.operator.map(|operator| id('C', operator)),
            )
        })?;
        out.write_all(b",")?;
    }
    let ran = profile.operators.compute.iter().enumerate().filter(|(_, operator)| operator.runs > 0);
    list(out, "compute_operators", ran, |out, (at, operator)| compute(profile, at, operator, out))?;
    out.write_all(b",")?;
    list(out, "data_operators", profile.operators.data.iter().enumerate(), |out, (at, it)| data(at, it, out))?;
    out.write_all(b",")?;
    series(profile, out)?;
    out.write_all(b"}\n")
}

fn summary(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    let outcome = match () {
        () if profile.is_interrupted => "interrupted",
        () if profile.error.is_some() => "failed",
        () if profile.has_ended => "finished",
        () => "running",
    };
    let transfer = profile.in_transfer.map(|flow| &profile.flow_names[flow]);
    let position = match profile.phase {
        _ if outcome == "finished" => Value::Null,
        Phase::Loading => json!({ "phase": "loading", "relation": transfer }),
        Phase::Writing => json!({ "phase": "writing", "relation": transfer }),
        Phase::Evaluating => {
            let rule = profile.rule.map(|rule| id('R', rule));
            json!({ "phase": "evaluating", "stratum": profile.strata.len(), "round": profile.round, "rule": rule })
        }
        Phase::Starting | Phase::Ended => json!({ "phase": "starting" }),
    };
    fields!(out,
        "version": VERSION,
        "draupnir": env!("CARGO_PKG_VERSION"),
        "program": profile.program,
        "outcome": outcome,
        "error": profile.error.as_ref().filter(|_| !profile.is_interrupted).map(ToString::to_string),
        "position": position,
        "seconds": time(profile.seconds),
        "threads": profile.threads,
        "tuples": profile.tuples,
        "derived": profile.derived,
        "budget": profile.budget,
        "peak_memory": profile.peak_memory,
        "peak_disk": profile.peak_disk,
        "spilled": profile.spilled,
        "read_back": profile.read_back,
        "all_strata": profile.all_strata,
        "all_operators": profile.is_detailed && !profile.operators.is_partial,
    );
    parts(&profile.parts.0, out)?;
    out.write_all(b",")
}

fn rule(profile: &Profile, at: usize, rule: &Rule, out: &mut impl Write) -> io::Result<()> {
    out.write_all(b"{")?;
    fields!(out,
        "id": id('R', at),
        "place": profile.location_of(rule).to_string(),
        "text": profile.text_of(rule),
        "relation": profile.flow_names[rule.flow],
        "stratum": rule.stratum,
        "seconds": time(rule.parts.total()),
        "derived": rule.derived,
        "times_planned": rule.times_planned,
    );
    parts(&rule.parts.0[..Parts::OF_RULES], out)?;
    out.write_all(b"}")
}

fn compute(profile: &Profile, at: usize, operator: &Compute, out: &mut impl Write) -> io::Result<()> {
    let reads = operator.described.reads.iter().zip(&operator.reads).filter_map(|(edge, &data)| {
        let properties = profile.operators.data[data?].node.promises(edge);
        Some(json!({ "operator": id('D', data?), "rows": rows_name(edge.version), "properties": properties }))
    });
    object!(out,
        "id": id('C', at),
        "rule": operator.plan.map(|(rule, _)| id('R', rule)),
        "plan": operator.plan.map(|(_, plan)| plan),
        "stratum": operator.stratum,
        "runs": operator.when.name(),
        "times_run": operator.runs,
        "times_broken": operator.breaks,
        "rounds": operator.rounds,
        "steps": operator.described.steps,
        "reads": reads.collect::<Vec<_>>(),
        "writes": operator.writes.map(|data| id('D', data)),
        "seconds": time(operator.seconds),
        "rows": operator.rows,
    )
}

fn data(at: usize, data: &Data, out: &mut impl Write) -> io::Result<()> {
    object!(out,
        "id": id('D', at),
        "flow": data.node.flow.name,
        "columns": data.node.columns(),
        "backing": data.node.backing.name(),
        "role": data.node.role(),
        "rows": data.rows,
        "seconds": time(data.seconds),
        "peak_memory": data.peak.memory,
        "peak_disk": data.peak.disk,
    )
}

fn series(profile: &Profile, out: &mut impl Write) -> io::Result<()> {
    list(out, "rounds", profile.rounds.spans.iter(), |out, span| {
        let rules = span.rules.iter().map(|share| (id('R', share.rule), time(share.seconds), share.derived));
        object!(out,
            "stratum": span.stratum,
            "first": span.first,
            "last": span.last,
            "start": time(span.start),
            "seconds": time(span.seconds),
            "derived": span.derived,
            "tuples": span.tuples,
            "rules": rules.collect::<Vec<_>>(),
        )
    })?;
    out.write_all(b",")?;
    list(out, "samples", profile.samples.taken.iter(), |out, sample| {
        let operators = sample.operators.iter().map(|&(data, usage)| (id('D', data), usage.memory, usage.disk));
        object!(out,
            "at": time(sample.at),
            "memory": sample.total.memory,
            "disk": sample.total.disk,
            "tuples": sample.tuples,
            "derived": sample.derived,
            "symbols": (sample.symbols.memory, sample.symbols.disk),
            "data_operators": operators.collect::<Vec<_>>(),
        )
    })
}
