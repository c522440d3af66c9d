//! Field-sensitive points-to analysis of Java that builds its call graph as it goes.

use peer_facts::{Run, Symbol};

crepe::crepe! {
    @input struct Entry(Symbol);
    @input struct ActualParam(i32, Symbol, Symbol);
    @input struct AssignCast(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    @input struct AssignHeapAllocation(Symbol, i32, Symbol, Symbol, Symbol, i32);
    @input struct AssignLocal(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct AssignReturnValue(Symbol, Symbol);
    @input struct DirectSuperclass(Symbol, Symbol);
    @input struct DirectSuperinterface(Symbol, Symbol);
    @input struct FormalParam(i32, Symbol, Symbol);
    @input struct LoadArrayIndex(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct LoadInstanceField(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    @input struct LoadStaticField(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct Method(Symbol, Symbol, Symbol, Symbol, Symbol, Symbol, i32);
    @input struct NormalHeap(Symbol, Symbol);
    @input struct Returns(Symbol, i32, Symbol, Symbol);
    @input struct SpecialMethodInvocation(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct StaticMethodInvocation(Symbol, i32, Symbol, Symbol);
    @input struct StoreArrayIndex(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct StoreInstanceField(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    @input struct StoreStaticField(Symbol, i32, Symbol, Symbol, Symbol);
    @input struct ThisVar(Symbol, Symbol);
    @input struct VirtualMethodInvocation(Symbol, i32, Symbol, Symbol, Symbol);
    struct Subtype(Symbol, Symbol);
    struct Declares(Symbol, Symbol, Symbol);
    struct Lookup(Symbol, Symbol, Symbol, Symbol);
    @output struct Reachable(Symbol);
    @output struct Calls(Symbol, Symbol);
    struct Copy(Symbol, Symbol);
    @output struct Points(Symbol, Symbol);
    struct Dispatch(Symbol, Symbol, Symbol);
    @output struct FieldPoints(Symbol, Symbol, Symbol);
    struct ArrayPoints(Symbol, Symbol);
    struct StaticPoints(Symbol, Symbol);

    Subtype(t, t) <- NormalHeap(_, t);
    Subtype(t, u) <- Subtype(t, s), DirectSuperclass(s, u);
    Subtype(t, u) <- Subtype(t, s), DirectSuperinterface(s, u);
    Declares(c, n, d) <- Method(_, n, _, c, _, d, _);
    Lookup(c, n, d, m) <- Method(m, n, _, c, _, d, _);
    Lookup(c, n, d, m) <- DirectSuperclass(c, s), Lookup(s, n, d, m), !Declares(c, n, d);
    Reachable(m) <- Entry(n), Method(m, n, _, _, _, _, _);
    Reachable(m) <- Calls(_, m);
    Calls(i, c) <- Reachable(m), StaticMethodInvocation(i, _, c, m);
    Calls(i, c) <- Reachable(m), SpecialMethodInvocation(i, _, c, _, m);
    Calls(i, c) <- Dispatch(i, _, c);
    Dispatch(i, h, c) <-
        Points(b, h), VirtualMethodInvocation(i, _, s, b, _), Method(s, n, _, _, _, d, _), NormalHeap(h, t),
        Lookup(t, n, d, c);
    Copy(f, t) <- Reachable(m), AssignLocal(_, _, f, t, m);
    Copy(a, f) <- Calls(i, c), ActualParam(k, i, a), FormalParam(k, c, f);
    Copy(r, t) <- Calls(i, c), Returns(_, _, r, c), AssignReturnValue(i, t);
    Copy(b, t) <- Reachable(m), SpecialMethodInvocation(_, _, c, b, m), ThisVar(c, t);
    Points(v, h) <- Reachable(m), AssignHeapAllocation(_, _, h, v, m, _);
    Points(t, h) <- Points(f, h), Copy(f, t);
    Points(t, h) <- Dispatch(_, h, c), ThisVar(c, t);
    Points(t, h) <- Points(f, h), AssignCast(_, _, f, t, y, _), NormalHeap(h, x), Subtype(x, y);
    Points(t, h) <- Points(b, o), LoadInstanceField(_, _, t, b, f, _), FieldPoints(o, f, h);
    Points(t, h) <- Points(b, o), LoadArrayIndex(_, _, t, b, _), ArrayPoints(o, h);
    Points(t, h) <- StaticPoints(f, h), LoadStaticField(_, _, t, f, m), Reachable(m);
    FieldPoints(o, f, h) <- Points(b, o), StoreInstanceField(_, _, v, b, f, _), Points(v, h);
    ArrayPoints(o, h) <- Points(b, o), StoreArrayIndex(_, _, v, b, _), Points(v, h);
    StaticPoints(f, h) <- Points(v, h), StoreStaticField(_, _, v, f, _);
}

fn main() {
    let mut run = Run::start();
    let mut program = Crepe::new();
    program.extend(["main", "<clinit>"].map(|name| Entry(run.symbol(name))));
    program.extend(run.rows("ActualParam").map(|(a, b, c)| ActualParam(a, b, c)));
    program.extend(run.rows("AssignCast").map(|(a, b, c, d, e, f)| AssignCast(a, b, c, d, e, f)));
    program.extend(run.rows("AssignHeapAllocation").map(|(a, b, c, d, e, f)| AssignHeapAllocation(a, b, c, d, e, f)));
    program.extend(run.rows("AssignLocal").map(|(a, b, c, d, e)| AssignLocal(a, b, c, d, e)));
    program.extend(run.rows("AssignReturnValue").map(|(a, b)| AssignReturnValue(a, b)));
    program.extend(run.rows("DirectSuperclass").map(|(a, b)| DirectSuperclass(a, b)));
    program.extend(run.rows("DirectSuperinterface").map(|(a, b)| DirectSuperinterface(a, b)));
    program.extend(run.rows("FormalParam").map(|(a, b, c)| FormalParam(a, b, c)));
    program.extend(run.rows("LoadArrayIndex").map(|(a, b, c, d, e)| LoadArrayIndex(a, b, c, d, e)));
    program.extend(run.rows("LoadInstanceField").map(|(a, b, c, d, e, f)| LoadInstanceField(a, b, c, d, e, f)));
    program.extend(run.rows("LoadStaticField").map(|(a, b, c, d, e)| LoadStaticField(a, b, c, d, e)));
    program.extend(run.rows("Method").map(|(a, b, c, d, e, f, g)| Method(a, b, c, d, e, f, g)));
    program.extend(run.rows("NormalHeap").map(|(a, b)| NormalHeap(a, b)));
    program.extend(run.rows("Return").map(|(a, b, c, d)| Returns(a, b, c, d)));
    program.extend(run.rows("SpecialMethodInvocation").map(|(a, b, c, d, e)| SpecialMethodInvocation(a, b, c, d, e)));
    program.extend(run.rows("StaticMethodInvocation").map(|(a, b, c, d)| StaticMethodInvocation(a, b, c, d)));
    program.extend(run.rows("StoreArrayIndex").map(|(a, b, c, d, e)| StoreArrayIndex(a, b, c, d, e)));
    program.extend(run.rows("StoreInstanceField").map(|(a, b, c, d, e, f)| StoreInstanceField(a, b, c, d, e, f)));
    program.extend(run.rows("StoreStaticField").map(|(a, b, c, d, e)| StoreStaticField(a, b, c, d, e)));
    program.extend(run.rows("ThisVar").map(|(a, b)| ThisVar(a, b)));
    program.extend(run.rows("VirtualMethodInvocation").map(|(a, b, c, d, e)| VirtualMethodInvocation(a, b, c, d, e)));
    let (reachable, calls, points, field_points) = program.run_with_hasher::<peer_crepe::Hasher>();
    run.print_size("reachable", reachable.len());
    run.print_size("points", points.len());
    run.print_size("field_points", field_points.len());
    run.write("calls", calls.into_iter().map(|Calls(a, b)| (a, b)));
    run.finish()
}
