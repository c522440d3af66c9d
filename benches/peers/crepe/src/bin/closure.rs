//! Transitive closure of a directed graph.

use peer_facts::Run;

crepe::crepe! {
    @input struct Edge(i32, i32);
    @output struct Path(i32, i32);

    Path(x, y) <- Edge(x, y);
    Path(x, z) <- Path(x, y), Edge(y, z);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("edge").map(|(a, b)| Edge(a, b)));
    let (path,) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("path", path.len());
    run.finish()
}
