//! `choice-domain`: of the candidates whose keys are free, those win that come first in the order of their values.

use draupnir_cursors::Merge;
use draupnir_ir::{RelationId, VariableId};

use crate::lower::Lowering;
use crate::lower::expand::View;
use crate::lower::sketch::{ANY, Sketch, holds, lacks};
use crate::{Action, FlowId, Reconciliation};

impl Lowering<'_> {
    /// Adds the steps that choose, and gives the flow of the winners.
    pub(super) fn choose(&mut self, relation: RelationId, reconciliation: &mut Reconciliation) -> FlowId {
        let declared = &self.program.relations[relation];
        let (keys, mut sketch) = (&declared.traits.choice_keys, Sketch::new(declared.span));
        let row = sketch.row(&self.graph.flows[relation]);
        let only = |key: &Vec<usize>| -> Vec<VariableId> {
            (0..row.len()).map(|column| if key.contains(&column) { row[column] } else { ANY }).collect()
        };
        let mut body = vec![holds(reconciliation.candidates, &row)];
        if let Some(&View::Live { rows, .. }) = self.views.get(&relation) {
            // A tuple that was deleted holds no key, and since it cannot return it must not win one.
            let blocked = self.add_like(relation, "blocked");
            let block = |key| sketch.rule(blocked, &row, [body[0].clone(), holds(relation, &only(key))]);
            self.add_step(reconciliation, blocked, &keys.iter().map(block).collect::<Vec<_>>());
            body.extend([lacks(blocked, &row), lacks(rows, &row)]);
        } else {
            body.extend(keys.iter().map(|key| lacks(relation, &only(key))));
        }
        // With one key the groups are independent, and a pass wants their columns first.
        let (mut order, mut key_len, mut action) = (row.clone(), 0, Action::Choose(keys.clone()));
        if let [key] = &keys[..] {
            order.sort_by_key(|column| !key.contains(column));
            (key_len, action) = (key.len(), Action::First);
        }
        let columns: Vec<_> = order.iter().map(|&column| declared.columns[column].clone()).collect();
        let free = self.add_scratch(relation, "free", columns.clone(), Merge::Distinct);
        self.add_step(reconciliation, free, &[sketch.rule(free, &order, body)]);
        let winners = self.add_pass(free, key_len, action, columns);
        if order == row {
            return winners;
        }
        let chosen = self.add_like(relation, "chosen");
        self.add_step(reconciliation, chosen, &[sketch.rule(chosen, &row, [holds(winners, &order)])]);
        chosen
    }
}
