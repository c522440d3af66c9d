//! Pairs of nodes that lie equally far below a common ancestor.

use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32);
    relation peer(i32, i32);

    peer(a, b) <-- edge(p, a), edge(p, b), if a != b;
    peer(a, b) <-- edge(p, a), peer(p, q), edge(q, b);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.run();
    run.print_size("peer", program.peer.len());
    run.finish()
}
