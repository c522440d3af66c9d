//! Connected components, each named by its least node.

use peer_facts::Run;

peer_flowlog::program!("components");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    let results = engine.run();
    run.write("component", results.component);
    run.finish()
}
