//! Value flow along paths whose calls and returns match (Dyck reachability).

use peer_facts::Run;

peer_flowlog::program!("valueflow");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_assign(run.read("assign"));
    engine.insert_call(run.read("call"));
    engine.insert_ret(run.read("ret"));
    let results = engine.run();
    run.print_size("step", results.step_size);
    run.print_size("flow", results.flow_size);
    run.finish()
}
