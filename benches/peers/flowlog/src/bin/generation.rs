//! Pairs of nodes that lie equally far below a common ancestor.

use peer_facts::Run;

peer_flowlog::program!("generation");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    let results = engine.run();
    run.print_size("peer", results.peer_size);
    run.finish()
}
