//! How much of a memory budget is left for data, beside the engine and the program.

use std::sync::Arc;

use draupnir_cursors::Sizing;
use draupnir_ir::report::{Error, ErrorKind};
use draupnir_ir::{Program, Room, Weighed};
use draupnir_storage::{Budget, BudgetOptions, TempDisk};

use super::Resources;
use super::shared::SharedBudget;

/// The memory that is outside the budget's own count: code, stacks, a small program, and the slack of `malloc`.
///
/// The command takes about 10 MiB to evaluate one fact, nearly all of it pages of code. The rest is what spilling runs add.
pub(crate) const UNCOUNTED_BYTES: usize = 13 << 20;

/// The part of that which is for the program.
const UNCOUNTED_PROGRAM_BYTES: usize = 1 << 20;

/// The bytes that data may take, out of the memory that a run was given.
pub fn data_limit(resources: &Resources) -> usize {
    let memory = resources.memory_limit();
    resources.budget.as_ref().map_or(memory - UNCOUNTED_BYTES - memory / 32, |shared| shared.data_limit(memory))
}

/// The inverse of [`data_limit`].
fn sizing(resources: &Resources) -> Sizing {
    let own = || Sizing { fixed: UNCOUNTED_BYTES, factor: 32.0 / 31.0, most: SharedBudget::most_memory(resources) };
    resources.budget.as_ref().map_or_else(own, |shared| shared.sizing(resources.memory_limit()))
}

/// A budget of its own for the data, with the scratch files that some resources ask for.
pub(crate) fn open_budget(resources: &Resources, limit: usize) -> Budget {
    let folder = TempDisk::new(resources.temp_folder()).limited(resources.max_disk);
    let disk = resources.tuning.disk.clone().unwrap_or(Arc::new(folder));
    let budget = Budget::new(BudgetOptions { limit, disk, spill_everything: resources.tuning.spill_everything });
    budget.allow_for_overhead(resources.bounds_process.then(|| resources.memory_limit()));
    budget
}

/// What a program may take under some resources: two thirds of the limit of the data.
pub fn program_room(resources: &Resources) -> Room {
    let sizing = sizing(resources);
    let bytes = data_limit(resources) / 3 * 2 + UNCOUNTED_PROGRAM_BYTES;
    let advise = move |weight: usize| sizing.advise((weight / 2 + 2).saturating_mul(3));
    let refusal = move |weighed| match weighed {
        Weighed::Whole(weight) => {
            format!("a program of this size needs a memory budget of {}; facts in files need none", advise(weight))
        }
        Weighed::Part(weight) => format!(
            "the program outgrows the memory budget as it is written out, so try one of {}; it needs at least {}",
            advise(weight.saturating_mul(4)),
            advise(weight - UNCOUNTED_PROGRAM_BYTES)
        ),
    };
    Room { bytes, refusal: Arc::new(refusal) }
}

/// The bytes that a program and its plans take of the budget.
pub fn weight_of(program: &Program) -> usize {
    program.weight + draupnir_planner::weight_of_copies(program)
}

/// The budget of one run of a program, and the bytes that the program takes of [`data_limit`].
pub(crate) fn budget_beside(program: &Program, resources: &Resources) -> Result<(Budget, usize), Error> {
    let weight = weight_of(program);
    let room = program_room(resources);
    if weight > room.bytes {
        return Err(Error::new(ErrorKind::Budget, (room.refusal)(Weighed::Whole(weight))));
    }
    let own = weight.saturating_sub(UNCOUNTED_PROGRAM_BYTES);
    let sizing = sizing(resources);
    let limit = data_limit(resources) - own;
    let budget = resources.budget.as_ref().map_or_else(|| open_budget(resources, limit), |shared| shared.share(limit));
    Ok((budget.sized(limit, Sizing { fixed: sizing.fixed + own, ..sizing }), own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_budget_that_is_not_measured_keeps_a_reserve_and_refuses_nothing_for_it() {
        const MIB: usize = 1 << 20;
        let resources = Resources { memory: Some(32 * MIB), ..Resources::default() };
        let budget = open_budget(&resources, data_limit(&resources));
        let page_group = budget.page_group();
        let pages: Vec<_> = (0..400).map(|_| page_group.put(budget.allocate(64 << 10).unwrap()).unwrap()).collect();
        assert_eq!(budget.limit(), 18 * MIB);
        assert!((15 * MIB..16 * MIB).contains(&budget.peak()), "{}", budget.peak());
        assert!(budget.reserve(17 * MIB).is_ok());
        drop(pages);
    }
}
