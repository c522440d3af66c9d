//! Keeps a `.partial` relation only for the keys that were asked for.
//!
//! `r:keys` holds those, and `r:cached` their rows. If the rules carry the key through their recursion, `r:cached` has
//! the same rules with a guard, and is maintained like any relation. Otherwise it reads `r`, which is derived on
//! demand.

use std::collections::{HashMap, HashSet};

use draupnir_ir::{Functor, Program, Relation, RelationId, Rule, Stratum};

use super::first_numbered;
use super::job::bind;
use crate::inspect::{atoms, is_carried, is_set, relations_in, rules_by_head};
use crate::rules::{copy_rule, for_each_atom_mut, plain_like, projection};

/// What is stored for such a relation.
#[derive(Clone, Debug)]
pub struct Partial {
    /// The columns of its key.
    pub key: Vec<usize>,
    /// The relation of the keys that are present.
    pub keys: RelationId,
    /// The relation of the rows of the keys that are present.
    pub cached: RelationId,
    /// Whether `cached` has the rules itself.
    pub is_carried: bool,
}

/// Gives the partial relations, and for each relation whether it is transient. A relation whose rows depend on more
/// than their own derivations stays whole, and so does one that is recursive with a whole output of `source`.
pub(super) fn restrict(program: &mut Program, source: &Program) -> (HashMap<RelationId, Partial>, Vec<bool>) {
    let rules_of = rules_by_head(program, &program.rules);
    let first_numbered = first_numbered(program);
    let mut partial = HashMap::new();
    let observed: HashSet<RelationId> = program.relations.iter().filter_map(|it| it.traits.delta_of).collect();
    let mut strata = Vec::new();
    let mut transient = HashSet::new();
    for (index, stratum) in program.strata.clone().into_iter().enumerate() {
        strata.push(stratum.clone());
        let places: Vec<usize> = stratum.relations.iter().flat_map(|&member| rules_of[member].clone()).collect();
        let is_shown = |it: &Relation| it.is_output() && it.traits.partial_key.is_none();
        let is_free = index < first_numbered
            && !stratum.relations.iter().filter_map(|&member| source.relations.get(member)).any(is_shown)
            && !places.is_empty()
            && !places.iter().any(|&place| program.rules[place].calls(Functor::Round))
            && stratum.relations.iter().all(|&member| is_set(program, member) && !observed.contains(&member));
        let is_folded = stratum.relations.iter().any(|&member| program.relations[member].aggregate.is_some());
        for &id in stratum.relations.iter().filter(|_| is_free) {
            let relation = &program.relations[id];
            let rules = places.iter().map(|&place| &program.rules[place]);
            let Some(key) = relation.traits.partial_key.clone() else { continue };
            let is_carried = stratum.relations.len() == 1
                && relation.aggregate.is_none_or(|aggregate| !key.contains(&aggregate.column))
                && rules.clone().all(|rule| carries(rule, &key));
            if is_folded && !is_carried {
                continue;
            }
            let [keys, cached] = [0, 1].map(|offset| program.relations.len() + offset);
            let rules: Vec<Rule> =
                if is_carried { rules.cloned().collect() } else { vec![copy_rule(relation, cached, id)] };
            let key_holder = projection(relation, format!("{}:keys", relation.name), &key);
            let row_holder = plain_like(relation, format!("{}:cached", relation.name));
            program.relations.extend([key_holder, Relation { aggregate: relation.aggregate, ..row_holder }]);
            for mut rule in rules {
                if is_carried && relations_in(&rule.body).contains(&id) {
                    let redirect = |read| if read == id { cached } else { read };
                    for_each_atom_mut(&mut rule.body, &mut |atom| atom.relation = redirect(atom.relation));
                } else {
                    let terms = key.iter().map(|&column| rule.terms[column].clone()).collect();
                    bind(&mut rule, keys, terms);
                }
                program.rules.push(Rule { head: cached, ..rule });
            }
            strata.push(Stratum { relations: vec![keys], recursive: false });
            strata.push(Stratum { relations: vec![cached], recursive: is_carried && stratum.recursive });
            transient.extend(stratum.relations.iter().copied());
            partial.insert(id, Partial { key, keys, cached, is_carried });
        }
    }
    program.strata = strata;
    (partial, (0..program.relations.len()).map(|id| transient.contains(&id)).collect())
}

/// Whether each atom of the head's relation has the head's own variables in the columns of the key.
pub(super) fn carries(rule: &Rule, key: &[usize]) -> bool {
    atoms(&rule.body).all(|atom| atom.relation != rule.head || key.iter().all(|&column| is_carried(rule, atom, column)))
}
