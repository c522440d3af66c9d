//! Alias analysis of C as three mutually recursive, non-linear relations.

use peer_facts::Run;

peer_ascent::program! {
    relation assign(i32, i32);
    relation dereference(i32, i32);
    relation flows(i32, i32);
    relation same_value(i32, i32);
    relation same_cell(i32, i32);

    flows(a, b) <-- assign(a, b);
    flows(a, a) <-- assign(a, _);
    flows(b, b) <-- assign(_, b);
    flows(a, c) <-- assign(a, b), same_cell(b, c);
    flows(a, c) <-- flows(a, b), flows(b, c);
    same_value(a, b) <-- flows(s, a), flows(s, b);
    same_value(a, b) <-- flows(s, a), same_cell(s, t), flows(t, b);
    same_cell(a, a) <-- assign(a, _);
    same_cell(b, b) <-- assign(_, b);
    same_cell(a, b) <-- dereference(p, a), same_value(p, q), dereference(q, b);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.assign = run.read("assign");
    program.dereference = run.read("dereference");
    program.run();
    run.print_size("flows", program.flows.len());
    run.print_size("same_value", program.same_value.len());
    run.print_size("same_cell", program.same_cell.len());
    run.finish()
}
