//! Alias analysis of C as three mutually recursive, non-linear relations.

use peer_facts::Run;

peer_flowlog::program!("alias");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_assign(run.read("assign"));
    engine.insert_dereference(run.read("dereference"));
    let results = engine.run();
    run.print_size("flows", results.flows_size);
    run.print_size("same_value", results.same_value_size);
    run.print_size("same_cell", results.same_cell_size);
    run.finish()
}
