//! Directed triangles: a cyclic join.

use peer_facts::Run;

crepe::crepe! {
    @input struct Edge(i32, i32);
    @output struct Triangle(i32, i32, i32);

    Triangle(a, b, c) <- Edge(a, b), Edge(b, c), Edge(c, a);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("edge").map(|(a, b)| Edge(a, b)));
    let (triangle,) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("triangle", triangle.len());
    run.finish()
}
