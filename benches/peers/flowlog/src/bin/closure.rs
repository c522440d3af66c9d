//! Transitive closure of a directed graph.

use peer_facts::Run;

peer_flowlog::program!("closure");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    let results = engine.run();
    run.print_size("path", results.path_size);
    run.finish()
}
