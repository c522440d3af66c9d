//! Field-sensitive points-to analysis of Java that builds its call graph as it goes.

use peer_facts::Run;

peer_flowlog::program!("pointsto");

fn main() {
    let mut run = Run::start();
    let mut engine = program::BatchEngine::new(run.threads());
    engine.insert_actualparam(run.read("ActualParam"));
    engine.insert_assigncast(run.read("AssignCast"));
    engine.insert_assignheapallocation(run.read("AssignHeapAllocation"));
    engine.insert_assignlocal(run.read("AssignLocal"));
    engine.insert_assignreturnvalue(run.read("AssignReturnValue"));
    engine.insert_directsuperclass(run.read("DirectSuperclass"));
    engine.insert_directsuperinterface(run.read("DirectSuperinterface"));
    engine.insert_formalparam(run.read("FormalParam"));
    engine.insert_loadarrayindex(run.read("LoadArrayIndex"));
    engine.insert_loadinstancefield(run.read("LoadInstanceField"));
    engine.insert_loadstaticfield(run.read("LoadStaticField"));
    engine.insert_method(run.read("Method"));
    engine.insert_normalheap(run.read("NormalHeap"));
    engine.insert_return(run.read("Return"));
    engine.insert_specialmethodinvocation(run.read("SpecialMethodInvocation"));
    engine.insert_staticmethodinvocation(run.read("StaticMethodInvocation"));
    engine.insert_storearrayindex(run.read("StoreArrayIndex"));
    engine.insert_storeinstancefield(run.read("StoreInstanceField"));
    engine.insert_storestaticfield(run.read("StoreStaticField"));
    engine.insert_thisvar(run.read("ThisVar"));
    engine.insert_virtualmethodinvocation(run.read("VirtualMethodInvocation"));
    let results = engine.run();
    run.print_size("reachable", results.reachable_size);
    run.print_size("points", results.points_size);
    run.print_size("field_points", results.field_points_size);
    run.write("calls", results.calls);
    run.finish()
}
