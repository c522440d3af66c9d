//! Classification of an OWL EL ontology by consequence-based saturation.

use peer_facts::{Run, Symbol};

peer_ascent::program! {
    relation is_main_class(Symbol);
    relation is_sub_class(Symbol);
    relation sub_class_of(Symbol, Symbol);
    relation conj(Symbol, Symbol, Symbol);
    relation exists(Symbol, Symbol, Symbol);
    relation sub_prop(Symbol, Symbol);
    relation active(Symbol);
    relation below(Symbol, Symbol);
    relation link(Symbol, Symbol, Symbol);
    relation taxonomy(Symbol, Symbol);

    active(c) <-- is_main_class(c);
    active(d) <-- link(_, _, d);
    below(c, c) <-- active(c);
    below(c, e) <-- below(c, d), sub_class_of(d, e);
    below(c, l) <-- below(c, d), conj(d, l, _);
    below(c, r) <-- below(c, d), conj(d, _, r);
    below(c, d) <-- below(c, l), conj(d, l, r), below(c, r), is_sub_class(d);
    below(c, e) <-- link(c, r, d), below(d, f), exists(e, s, f), sub_prop(r, s), is_sub_class(e);
    link(c, r, f) <-- below(c, e), exists(e, r, f);
    taxonomy(c, d) <-- below(c, d), is_main_class(c), is_main_class(d);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.is_main_class = run.read("isMainClass");
    program.is_sub_class = run.read("isSubClass");
    program.sub_class_of = run.read("subClassOf");
    program.conj = run.read("conj");
    program.exists = run.read("exists");
    program.sub_prop = run.read("subProp");
    program.run();
    run.print_size("below", program.below.len());
    run.print_size("link", program.link.len());
    run.write("taxonomy", program.taxonomy.iter().copied());
    run.finish()
}
