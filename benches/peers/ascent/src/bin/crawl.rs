//! The pages that a crawl finds, and those it misses. Nearly all of the data is strings.

use peer_facts::{Run, Symbol};

peer_ascent::program! {
    relation link(Symbol, Symbol);
    relation seed(Symbol);
    relation found(Symbol);
    relation missed(Symbol);

    found(p) <-- seed(p);
    found(q) <-- found(p), link(p, q);
    missed(p) <-- link(p, _), !found(p);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.link = run.read("link");
    program.seed = run.read("seed");
    program.run();
    run.print_size("found", program.found.len());
    run.write("missed", program.missed.iter().copied());
    run.finish()
}
