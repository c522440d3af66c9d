//! Field-sensitive points-to analysis of Java that builds its call graph as it goes.

use peer_facts::{Run, Symbol};

peer_ascent::program! {
    relation entry(Symbol);
    relation actual_param(i32, Symbol, Symbol);
    relation assign_cast(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    relation assign_heap_allocation(Symbol, i32, Symbol, Symbol, Symbol, i32);
    relation assign_local(Symbol, i32, Symbol, Symbol, Symbol);
    relation assign_return_value(Symbol, Symbol);
    relation direct_superclass(Symbol, Symbol);
    relation direct_superinterface(Symbol, Symbol);
    relation formal_param(i32, Symbol, Symbol);
    relation load_array_index(Symbol, i32, Symbol, Symbol, Symbol);
    relation load_instance_field(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    relation load_static_field(Symbol, i32, Symbol, Symbol, Symbol);
    relation method(Symbol, Symbol, Symbol, Symbol, Symbol, Symbol, i32);
    relation normal_heap(Symbol, Symbol);
    relation returns(Symbol, i32, Symbol, Symbol);
    relation special_method_invocation(Symbol, i32, Symbol, Symbol, Symbol);
    relation static_method_invocation(Symbol, i32, Symbol, Symbol);
    relation store_array_index(Symbol, i32, Symbol, Symbol, Symbol);
    relation store_instance_field(Symbol, i32, Symbol, Symbol, Symbol, Symbol);
    relation store_static_field(Symbol, i32, Symbol, Symbol, Symbol);
    relation this_var(Symbol, Symbol);
    relation virtual_method_invocation(Symbol, i32, Symbol, Symbol, Symbol);
    relation subtype(Symbol, Symbol);
    relation declares(Symbol, Symbol, Symbol);
    relation lookup(Symbol, Symbol, Symbol, Symbol);
    relation reachable(Symbol);
    relation calls(Symbol, Symbol);
    relation copy(Symbol, Symbol);
    relation points(Symbol, Symbol);
    relation dispatch(Symbol, Symbol, Symbol);
    relation field_points(Symbol, Symbol, Symbol);
    relation array_points(Symbol, Symbol);
    relation static_points(Symbol, Symbol);

    subtype(t, t) <-- normal_heap(_, t);
    subtype(t, u) <-- subtype(t, s), direct_superclass(s, u);
    subtype(t, u) <-- subtype(t, s), direct_superinterface(s, u);
    declares(c, n, d) <-- method(_, n, _, c, _, d, _);
    lookup(c, n, d, m) <-- method(m, n, _, c, _, d, _);
    lookup(c, n, d, m) <-- direct_superclass(c, s), lookup(s, n, d, m), !declares(c, n, d);
    reachable(m) <-- entry(n), method(m, n, _, _, _, _, _);
    reachable(m) <-- calls(_, m);
    calls(i, c) <-- reachable(m), static_method_invocation(i, _, c, m);
    calls(i, c) <-- reachable(m), special_method_invocation(i, _, c, _, m);
    calls(i, c) <-- dispatch(i, _, c);
    dispatch(i, h, c) <--
        points(b, h), virtual_method_invocation(i, _, s, b, _), method(s, n, _, _, _, d, _), normal_heap(h, t),
        lookup(t, n, d, c);
    copy(f, t) <-- reachable(m), assign_local(_, _, f, t, m);
    copy(a, f) <-- calls(i, c), actual_param(k, i, a), formal_param(k, c, f);
    copy(r, t) <-- calls(i, c), returns(_, _, r, c), assign_return_value(i, t);
    copy(b, t) <-- reachable(m), special_method_invocation(_, _, c, b, m), this_var(c, t);
    points(v, h) <-- reachable(m), assign_heap_allocation(_, _, h, v, m, _);
    points(t, h) <-- points(f, h), copy(f, t);
    points(t, h) <-- dispatch(_, h, c), this_var(c, t);
    points(t, h) <-- points(f, h), assign_cast(_, _, f, t, y, _), normal_heap(h, x), subtype(x, y);
    points(t, h) <-- points(b, o), load_instance_field(_, _, t, b, f, _), field_points(o, f, h);
    points(t, h) <-- points(b, o), load_array_index(_, _, t, b, _), array_points(o, h);
    points(t, h) <-- static_points(f, h), load_static_field(_, _, t, f, m), reachable(m);
    field_points(o, f, h) <-- points(b, o), store_instance_field(_, _, v, b, f, _), points(v, h);
    array_points(o, h) <-- points(b, o), store_array_index(_, _, v, b, _), points(v, h);
    static_points(f, h) <-- points(v, h), store_static_field(_, _, v, f, _);
}

fn main() {
    let mut run = Run::start();
    let mut program = AscentProgram::default();
    program.entry = ["main", "<clinit>"].into_iter().map(|name| (run.symbol(name),)).collect();
    program.actual_param = run.read("ActualParam");
    program.assign_cast = run.read("AssignCast");
    program.assign_heap_allocation = run.read("AssignHeapAllocation");
    program.assign_local = run.read("AssignLocal");
    program.assign_return_value = run.read("AssignReturnValue");
    program.direct_superclass = run.read("DirectSuperclass");
    program.direct_superinterface = run.read("DirectSuperinterface");
    program.formal_param = run.read("FormalParam");
    program.load_array_index = run.read("LoadArrayIndex");
    program.load_instance_field = run.read("LoadInstanceField");
    program.load_static_field = run.read("LoadStaticField");
    program.method = run.read("Method");
    program.normal_heap = run.read("NormalHeap");
    program.returns = run.read("Return");
    program.special_method_invocation = run.read("SpecialMethodInvocation");
    program.static_method_invocation = run.read("StaticMethodInvocation");
    program.store_array_index = run.read("StoreArrayIndex");
    program.store_instance_field = run.read("StoreInstanceField");
    program.store_static_field = run.read("StoreStaticField");
    program.this_var = run.read("ThisVar");
    program.virtual_method_invocation = run.read("VirtualMethodInvocation");
    program.run();
    run.print_size("reachable", program.reachable.len());
    run.print_size("points", program.points.len());
    run.print_size("field_points", program.field_points.len());
    run.write("calls", program.calls.iter().copied());
    run.finish()
}
