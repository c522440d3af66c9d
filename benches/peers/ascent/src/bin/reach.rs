//! The nodes that can be reached from a set of sources.

use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32, i32);
    relation source(i32);
    relation reached(i32);

    reached(x) <-- source(x);
    reached(y) <-- reached(x), edge(x, y, _);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.source = run.read("source");
    program.run();
    run.print_size("reached", program.reached.len());
    run.finish()
}
