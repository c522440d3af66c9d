//! The nodes that can be reached from a set of sources.

use peer_facts::Run;

crepe::crepe! {
    @input struct Edge(i32, i32, i32);
    @input struct Source(i32);
    @output struct Reached(i32);

    Reached(x) <- Source(x);
    Reached(y) <- Reached(x), Edge(x, y, _);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("edge").map(|(a, b, c)| Edge(a, b, c)));
    program.extend(run.rows("source").map(|(a,)| Source(a)));
    let (reached,) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("reached", reached.len());
    run.finish()
}
