//! Directed triangles: a cyclic join.

use peer_facts::Run;

peer_ascent::program! {
    relation edge(i32, i32);
    relation triangle(i32, i32, i32);

    triangle(a, b, c) <-- edge(a, b), edge(b, c), edge(c, a);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.edge = run.read("edge");
    program.run();
    run.print_size("triangle", program.triangle.len());
    run.finish()
}
