//! Pairs of nodes that lie equally far below a common ancestor.

use peer_facts::Run;

crepe::crepe! {
    @input struct Edge(i32, i32);
    @output struct Peer(i32, i32);

    Peer(a, b) <- Edge(p, a), Edge(p, b), (a != b);
    Peer(a, b) <- Edge(p, a), Peer(p, q), Edge(q, b);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("edge").map(|(a, b)| Edge(a, b)));
    let (peer,) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("peer", peer.len());
    run.finish()
}
