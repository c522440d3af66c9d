//! Connected components, each named by its least node.

use ascent::Dual;
use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32, i32);
    lattice component(i32, Dual<i32>);

    component(x, Dual(*x)) <-- edge(x, _, _);
    component(y, Dual(*y)) <-- edge(_, y, _);
    component(y, *c) <-- component(x, c), edge(x, y, _);
    component(x, *c) <-- component(y, c), edge(x, y, _);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.run();
    run.write("component", program.component.iter().map(peer_ascent::lattice_row).map(|(node, least)| (node, least.0)));
    run.finish()
}
