//! The flow graph as text, as Graphviz input and as JSON. Data operators are `D1`, `D2`, …; compute operators `C1`, ….

use serde_json::json;

use super::Explanation;
use crate::describe::Edge;

/// For each data operator, its cursors with the numbers of their compute operators, and the numbers of its writers.
type Neighbours<'a> = Vec<(Vec<(usize, &'a Edge)>, Vec<usize>)>;

impl Explanation {
    fn neighbours(&self) -> Neighbours<'_> {
        let mut neighbours: Neighbours = vec![Default::default(); self.data.len()];
        for (node, number) in self.compute.iter().zip(1..) {
            node.reads.iter().for_each(|edge| neighbours[edge.data].0.push((number, edge)));
            node.writes.iter().for_each(|&data| neighbours[data].1.push(number));
        }
        neighbours
    }
}

pub(super) fn text(explanation: &Explanation) -> String {
    let mut lines = vec!["Compute operators".to_owned()];
    let mut stratum = None;
    for (node, number) in explanation.compute.iter().zip(1..) {
        if stratum.replace(node.stratum) != Some(node.stratum) {
            lines.push(if node.stratum == 0 { "\n  loading".into() } else { format!("\n  stratum {}", node.stratum) });
        }
        let reads: Vec<String> = node.reads.iter().map(|edge| format!("D{}", edge.data + 1)).collect();
        let from = if reads.is_empty() { String::new() } else { format!("{} -> ", reads.join(", ")) };
        let to = node.writes.map_or(String::new(), |data| format!(" -> D{}", data + 1));
        lines.push(format!("    {from}C{number}{to}  ({})", <&str>::from(node.when)));
        lines.extend(node.rule.iter().map(|(place, text)| format!("        {place}: {text}")));
        lines.extend(node.steps.iter().map(|step| format!("        {step}")));
    }
    lines.push("\nData operators\n".into());
    for ((node, (readers, writers)), number) in explanation.data.iter().zip(explanation.neighbours()).zip(1..) {
        lines.push(format!("    D{number}  {}  [{}]  {}", node.title(), node.backing.name(), node.role()));
        let writers: Vec<String> = writers.iter().map(|writer| format!("C{writer}")).collect();
        lines.push(format!("        written by {}", writers.join(", ")));
        lines.extend(readers.iter().map(|(reader, edge)| format!("        read by C{reader}: {}", node.cursor(edge))));
    }
    lines.extend((!explanation.remarks.is_empty()).then(|| "\nFunctions\n".into()));
    lines.extend(explanation.remarks.iter().map(|(place, text)| format!("    {place}: {text}")));
    lines.join("\n") + "\n"
}

pub(super) fn dot(explanation: &Explanation) -> String {
    let label = |lines: &[String]| -> String {
        // Graphviz reads entities even in a plain label.
        let plain = |line: &String| line.replace('&', "&amp;").replace(char::is_control, " ");
        lines.iter().map(|line| plain(line).replace('\\', "\\\\").replace('"', "\\\"") + "\\l").collect()
    };
    let mut lines =
        vec!["digraph flows {".to_owned(), "  node [fontname=monospace]; edge [fontname=monospace];".into()];
    for (node, number) in explanation.data.iter().zip(1..) {
        let text = label(&[format!("D{number} {}", node.title()), format!("{}, {}", node.backing.name(), node.role())]);
        lines.push(format!("  D{number} [shape=cylinder, label=\"{text}\"];"));
    }
    for (node, number) in explanation.compute.iter().zip(1..) {
        let text = label(&[&[format!("C{number} ({})", <&str>::from(node.when))], &node.steps[..]].concat());
        lines.push(format!("  C{number} [shape=box, label=\"{text}\"];"));
        for edge in &node.reads {
            let text = label(&[explanation.data[edge.data].cursor(edge)]);
            lines.push(format!("  D{} -> C{number} [label=\"{text}\"];", edge.data + 1));
        }
        lines.extend(node.writes.map(|data| format!("  C{number} -> D{};", data + 1)));
    }
    lines.join("\n") + "\n}\n"
}

pub(super) fn json(explanation: &Explanation) -> String {
    let data =
        explanation.data.iter().zip(explanation.neighbours()).zip(1..).map(|((node, (readers, writers)), number)| {
            let mut fields = json!(node);
            fields["id"] = json!(format!("D{number}"));
            fields["writers"] = writers.iter().map(|writer| format!("C{writer}")).collect();
            fields["readers"] =
                readers.iter().map(|(reader, edge)| node.cursor_json(format!("C{reader}"), edge)).collect();
            fields
        });
    let compute = explanation.compute.iter().zip(1..).map(|(node, number)| {
        json!({
            "id": format!("C{number}"),
            "stratum": node.stratum,
            "runs": node.when,
            "rule": node.rule.as_ref().map(|(place, text)| json!({ "place": place, "text": text })),
            "steps": node.steps,
            "reads": node.reads.iter().map(|edge| format!("D{}", edge.data + 1)).collect::<Vec<_>>(),
            "writes": node.writes.map(|data| format!("D{}", data + 1)),
        })
    });
    let mut whole =
        json!({ "data_operators": data.collect::<Vec<_>>(), "compute_operators": compute.collect::<Vec<_>>() });
    if !explanation.remarks.is_empty() {
        whole["functions"] =
            explanation.remarks.iter().map(|(place, text)| json!({ "place": place, "text": text })).collect();
    }
    format!("{whole:#}\n")
}
