//! Value flow along paths whose calls and returns match (Dyck reachability).

use peer_facts::Run;

crepe::crepe! {
    @input struct Assign(i32, i32);
    @input struct Call(i32, i32, i32);
    @input struct Ret(i32, i32, i32);
    @output struct Step(i32, i32);
    @output struct Flow(i32, i32);

    Step(a, b) <- Assign(a, b);
    Step(a, c) <- Call(a, b, site), Ret(b, c, site);
    Step(a, d) <- Call(a, b, site), Flow(b, c), Ret(c, d, site);
    Flow(a, b) <- Step(a, b);
    Flow(a, c) <- Flow(a, b), Step(b, c);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("assign").map(|(a, b)| Assign(a, b)));
    program.extend(run.rows("call").map(|(a, b, c)| Call(a, b, c)));
    program.extend(run.rows("ret").map(|(a, b, c)| Ret(a, b, c)));
    let (step, flow) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("step", step.len());
    run.print_size("flow", flow.len());
    run.finish()
}
