//! A program as large as the largest that people have.

use crate::accepted;

/// Five instances of 300 relations, each in a component that inherits and is nested in two others.
#[test]
fn many_relations_in_nested_components_are_written_out() {
    let relations: String = (0..300)
        .map(|i| format!(".decl r{i}(x: T, y: T)\nr{i}(x, z) :- r{}(x, y), edge(y, z).\n", (i + 1) % 300))
        .collect();
    let instances: String = (0..5).map(|i| format!(".init o{i} = Outer<Node>\n")).collect();
    let program = accepted(format!(
        ".type Node <: number .decl edge(x: Node, y: Node)
         .comp Base<T> {{ {relations} }}
         .comp Outer<A> {{ .comp Middle {{ .comp Inner<B> : Base<B> {{ r0(x, y) :- edge(x, y). }} .init i = Inner<A> }} .init m = Middle }}
         {instances}"
    ));
    assert_eq!((program.relations.len(), program.rules.len()), (1 + 5 * 300, 5 * 301));
    assert_eq!(program.relations[1500].name, "o4.m.i.r299");
    assert_eq!(program.strata.iter().filter(|stratum| stratum.relations.len() == 300).count(), 5);
}
