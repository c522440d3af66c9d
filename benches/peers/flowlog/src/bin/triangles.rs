//! Directed triangles: a cyclic join.

use peer_facts::Run;

peer_flowlog::program!("triangles");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_edge(run.read("edge"));
    let results = engine.run();
    run.print_size("triangle", results.triangle_size);
    run.finish()
}
