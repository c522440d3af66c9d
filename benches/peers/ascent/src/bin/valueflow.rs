//! Value flow along paths whose calls and returns match (Dyck reachability).

use peer_facts::Run;

peer_ascent::program! {
    relation assign(i32, i32);
    relation call(i32, i32, i32);
    relation ret(i32, i32, i32);
    relation step(i32, i32);
    relation flow(i32, i32);

    step(a, b) <-- assign(a, b);
    step(a, c) <-- call(a, b, site), ret(b, c, site);
    step(a, d) <-- call(a, b, site), flow(b, c), ret(c, d, site);
    flow(a, b) <-- step(a, b);
    flow(a, c) <-- flow(a, b), step(b, c);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.assign = run.read("assign");
    program.call = run.read("call");
    program.ret = run.read("ret");
    program.run();
    run.print_size("step", program.step.len());
    run.print_size("flow", program.flow.len());
    run.finish()
}
