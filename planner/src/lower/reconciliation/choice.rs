//! `choice-domain`: of the candidates whose keys are free, those win that come first in the order of their values.

use draupnir_cursors::Merge;
use draupnir_ir::Rule;

use super::Reconciler;
use crate::lower::expand::View;
use crate::rules::{as_terms, holds, lacks};
use crate::sort::sort_by_key;
use crate::{FlowId, GroupAction};

impl Reconciler<'_, '_> {
    /// The columns of the key, if the relation has a choice with one key and nothing else.
    pub(super) fn lone_key_len(&self) -> Option<usize> {
        let [key] = &self.declared.traits.choice_keys[..] else { return None };
        (self.view().is_none() && !self.declared.traits.is_external).then_some(key.len())
    }

    /// For a relation that never loses a tuple, adds the steps that choose, and gives the rule that adds the winners.
    pub(super) fn choose_alone(&mut self, candidates: FlowId) -> Rule {
        // With one key only the least candidate of each can win, so the others need not even be derived.
        if let Some(key_len) = self.lone_key_len() {
            let key = &self.declared.traits.choice_keys[0];
            let mut order = self.row.clone();
            sort_by_key(&mut order, |column| (!key.contains(column), *column));
            let builder = &mut self.rules.builder;
            [self.relation, candidates].into_iter().for_each(|flow| builder.graph.flows[flow].order.clone_from(&order));
            if let [only] = order[key_len..]
                && !self.declared.columns[only].kind.is_interned()
            {
                builder.graph.flows[candidates].merge = Some(Merge::Min);
                let is_free = lacks(self.relation, &self.masked(&|column| column != only));
                return self.rule(self.relation, [self.holds(candidates), is_free]);
            }
            builder.choice_key_lens.insert(candidates, key_len);
        }
        let chosen = self.choose(candidates);
        self.rule(self.relation, [self.holds(chosen)])
    }

    /// Adds the steps that choose, and gives the flow of the winners.
    pub(super) fn choose(&mut self, candidates: FlowId) -> FlowId {
        let keys = &self.declared.traits.choice_keys;
        // With no recursion there is one barrier, at which the relation is still empty.
        let is_empty = self.rules.builder.followers.is_none() && !self.declared.traits.is_external;
        if is_empty && keys.len() > 1 {
            let columns = self.declared.columns.clone();
            return self.rules.builder.add_ordered(candidates, 0, GroupAction::Choose(keys.clone()), columns);
        }
        let masks: Vec<_> = keys.iter().map(|key| self.masked(&|column| key.contains(&column))).collect();
        let mut body = vec![self.holds(candidates)];
        if let Some(View::Live { rows, .. }) = self.view() {
            // A tuple that was deleted holds no key, and since it cannot return it must not win one.
            let blocked = self.add_like("blocked");
            let block = |key: &Vec<_>| self.rule(blocked, [self.holds(candidates), holds(self.relation, key)]);
            self.add_step(blocked, &Vec::from_iter(masks.iter().map(block)));
            body.extend([self.lacks(blocked), self.lacks(rows)]);
        } else {
            body.extend(masks.iter().map(|key| lacks(self.relation, key)));
        }
        // With one key the groups are independent, and the columns that make a group must come first.
        let (key, action) = match &keys[..] {
            [only] => (&only[..], GroupAction::First),
            _ => (&[][..], GroupAction::Choose(keys.clone())),
        };
        let mut order = self.row.clone();
        sort_by_key(&mut order, |column| !key.contains(column));
        let columns: Vec<_> = order.iter().map(|&column| self.declared.columns[column].clone()).collect();
        let free = self.add_scratch("free", columns.clone(), Merge::Distinct);
        self.add_step(free, &[Rule { terms: as_terms(&order), ..self.rule(free, body) }]);
        let winners = self.rules.builder.add_ordered(free, key.len(), action, columns);
        if order == self.row {
            return winners;
        }
        let chosen = self.add_like("chosen");
        self.add_step(chosen, &[self.rule(chosen, [holds(winners, &order)])]);
        chosen
    }
}
