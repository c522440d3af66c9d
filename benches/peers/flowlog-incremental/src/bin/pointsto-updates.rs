//! Points-to analysis of Java, kept up to date as the analysed program changes.

peer_flowlog_incremental::main! {
    program: "pointsto",
    inputs: [
        ActualParam,
        AssignCast,
        AssignHeapAllocation,
        AssignLocal,
        AssignReturnValue,
        DirectSuperclass,
        DirectSuperinterface,
        FormalParam,
        LoadArrayIndex,
        LoadInstanceField,
        LoadStaticField,
        Method,
        NormalHeap,
        Return,
        SpecialMethodInvocation,
        StaticMethodInvocation,
        StoreArrayIndex,
        StoreInstanceField,
        StoreStaticField,
        ThisVar,
        VirtualMethodInvocation,
    ],
    output: calls,
}
