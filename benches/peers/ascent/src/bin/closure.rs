//! Transitive closure of a directed graph.

use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32);
    relation path(i32, i32);

    path(x, y) <-- edge(x, y);
    path(x, z) <-- path(x, y), edge(y, z);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.run();
    run.print_size("path", program.path.len());
    run.finish()
}
