//! Alias analysis of C as three mutually recursive, non-linear relations.

use peer_facts::Run;

crepe::crepe! {
    @input struct Assign(i32, i32);
    @input struct Dereference(i32, i32);
    @output struct Flows(i32, i32);
    @output struct SameValue(i32, i32);
    @output struct SameCell(i32, i32);

    Flows(a, b) <- Assign(a, b);
    Flows(a, a) <- Assign(a, _);
    Flows(b, b) <- Assign(_, b);
    Flows(a, c) <- Assign(a, b), SameCell(b, c);
    Flows(a, c) <- Flows(a, b), Flows(b, c);
    SameValue(a, b) <- Flows(s, a), Flows(s, b);
    SameValue(a, b) <- Flows(s, a), SameCell(s, t), Flows(t, b);
    SameCell(a, a) <- Assign(a, _);
    SameCell(b, b) <- Assign(_, b);
    SameCell(a, b) <- Dereference(p, a), SameValue(p, q), Dereference(q, b);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(run.rows("assign").map(|(a, b)| Assign(a, b)));
    program.extend(run.rows("dereference").map(|(a, b)| Dereference(a, b)));
    let (flows, same_value, same_cell) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("flows", flows.len());
    run.print_size("same_value", same_value.len());
    run.print_size("same_cell", same_cell.len());
    run.finish()
}
