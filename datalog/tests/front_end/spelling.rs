//! Each kind of name gets a suggestion when it is misspelt.

use crate::compile_text;

const DECLARATIONS: &str = ".decl edge(from: number, to: number) .input edge .decl p(x: number) p(1). .output p\n";

fn hints(text: &str) -> Vec<String> {
    let (_, compiled) = compile_text("a.dl", format!("{DECLARATIONS}{text}"));
    compiled.diagnostics.into_iter().filter_map(|it| it.hint).filter(|it| it.starts_with("did you mean")).collect()
}

#[test]
fn a_near_name_is_suggested() {
    for (text, meant) in [
        ("p(x) :- egde(x, _).", "edge"),
        (".output Edge", "edge"),
        (".decl edges(x: number, y: number) p(x) :- edges(x, _).", "edge"),
        (".comp C { .decl path(x: number) path(1). p(x) :- pth(x). } .init graph = C", "graph.path"),
        ("p(x) :- edge(x, path), edge(path, pth).", "path"),
        ("p(x) :- edge(x, y), edge(y, X).", "x"),
        ("p(nod) :- edge(node, node).", "node"),
        (".decl q(x: nubmer)", "number"),
        (".type Node <: number p(as(1, node)).", "Node"),
        (".comp Graph {} .init g = Grpah", "Graph"),
        (".comp A { .decl path() overridable } .comp B : A { .override pth }", "path"),
        (".functor twice(x: number): number p(@twise(1)).", "twice"),
        (".functor twice(x: number): number statefull", "stateful"),
        (".type T = Leaf {} | Fork {} .decl q(t: T) q($Laef()).", "Leaf"),
        (".type T = [x: number] .decl q(t: T) q(nill) :- p(_).", "nil"),
        (".decl q(x: number, y: number) eqrl", "eqrel"),
        (".decl q(key: number) choice_domain key", "choice-domain"),
        (".decl q(key: number) choice-domian (key)", "choice-domain"),
        (".decl q(key: number) choice-domain kye", "key"),
        (".ouput edge", ".output"),
        ("#inclde \"a.dl\"", "#include"),
        (".pragma \"output_dir\" \"out\"", "output-dir"),
        (".pragma \"wno\" \"cross-products\"", "cross-product"),
        (".pragma \"magic-transform\" \"p, egde\"", "edge"),
        ("p(strln(\"a\")).", "strlen"),
        ("p(autoink()) :- p(_).", "autoinc"),
        ("p(cout()) :- edge(_, _).", "count"),
        ("p(n) :- n = cuont : edge(_, _).", "count"),
        ("p(n) :- n = summ x : edge(x, _).", "sum"),
        ("p(n) :- n = avg x : edge(x, _).", "mean"),
        ("p(1 bnad 2).", "band"),
        ("p(1) :- contians(\"a\", \"b\").", "contains"),
        ("p(1) :- ture, p(2).", "true"),
    ] {
        let hints = hints(text);
        assert!(hints.iter().any(|hint| hint.contains(&format!("`{meant}`"))), "{text}: {hints:?}");
    }
}

#[test]
fn names_that_differ_on_purpose_are_left_alone() {
    for text in [
        "p(node1) :- edge(node1, node2).",
        "p(x) :- edge(x, y).",
        "p(min_cost) :- edge(min_cost, max_cost).",
        ".decl edge2(x: number, y: number)",
        ".decl edges(x: number)",
        ".decl q(man number)",
        ".comp C { .decl path(x: number) } .init first = C .init fist = C first.path(1).",
        ".pragma \"profile\" \"log\" .pragma \"wno\" \"all\"",
    ] {
        assert_eq!(hints(text), [""; 0], "{text}");
    }
}
