//! Shortest distances from a set of sources: an aggregate inside the recursion.

use ascent::Dual;
use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32, i32);
    relation source(i32);
    lattice distance(i32, Dual<i32>);

    distance(x, Dual(0)) <-- source(x);
    distance(y, Dual(d + w)) <-- distance(x, ?Dual(d)), edge(x, y, w);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.source = run.read("source");
    program.run();
    run.write("distance", program.distance.iter().map(peer_ascent::lattice_row).map(|(node, least)| (node, least.0)));
    run.finish()
}
