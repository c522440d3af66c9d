//! A Datalog engine that runs in parallel, inside a memory budget.
