//! Classification of an OWL EL ontology by consequence-based saturation.

use peer_facts::{Run, Symbol};

crepe::crepe! {
    @input struct IsMainClass(Symbol);
    @input struct IsSubClass(Symbol);
    @input struct SubClassOf(Symbol, Symbol);
    @input struct Conj(Symbol, Symbol, Symbol);
    @input struct Exists(Symbol, Symbol, Symbol);
    @input struct SubProp(Symbol, Symbol);
    struct Active(Symbol);
    @output struct Below(Symbol, Symbol);
    @output struct Link(Symbol, Symbol, Symbol);
    @output struct Taxonomy(Symbol, Symbol);

    Active(c) <- IsMainClass(c);
    Active(d) <- Link(_, _, d);
    Below(c, c) <- Active(c);
    Below(c, e) <- Below(c, d), SubClassOf(d, e);
    Below(c, l) <- Below(c, d), Conj(d, l, _);
    Below(c, r) <- Below(c, d), Conj(d, _, r);
    Below(c, d) <- Below(c, l), Conj(d, l, r), Below(c, r), IsSubClass(d);
    Below(c, e) <- Link(c, r, d), Below(d, f), Exists(e, s, f), SubProp(r, s), IsSubClass(e);
    Link(c, r, f) <- Below(c, e), Exists(e, r, f);
    Taxonomy(c, d) <- Below(c, d), IsMainClass(c), IsMainClass(d);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("isMainClass").map(|(a,)| IsMainClass(a)));
    program.extend(run.rows("isSubClass").map(|(a,)| IsSubClass(a)));
    program.extend(run.rows("subClassOf").map(|(a, b)| SubClassOf(a, b)));
    program.extend(run.rows("conj").map(|(a, b, c)| Conj(a, b, c)));
    program.extend(run.rows("exists").map(|(a, b, c)| Exists(a, b, c)));
    program.extend(run.rows("subProp").map(|(a, b)| SubProp(a, b)));
    let (below, link, taxonomy) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("below", below.len());
    run.print_size("link", link.len());
    run.write("taxonomy", taxonomy.into_iter().map(|Taxonomy(a, b)| (a, b)));
    run.finish()
}
