//! The nodes that can be reached from a set of sources.

use peer_facts::Run;

peer_flowlog::program!("reach");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    engine.insert_source(run.read("source"));
    let results = engine.run();
    run.print_size("reached", results.reached_size);
    run.finish()
}
