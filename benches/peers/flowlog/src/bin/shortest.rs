//! Shortest distances from a set of sources: an aggregate inside the recursion.

use peer_facts::Run;

peer_flowlog::program!("shortest");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    engine.insert_source(run.read("source"));
    let results = engine.run();
    run.write("distance", results.distance);
    run.finish()
}
