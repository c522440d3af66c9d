//! Keeps a `.partial` relation only for the keys that were asked for.
//!
//! `r:keys` holds those, and `r:cached` their rows. If the rules carry the key through their recursion, `r:cached` has the
//! same rules with a guard, and is maintained like any relation. Otherwise it reads `r`, which is derived on demand.

use std::collections::{HashMap, HashSet};

use draupnir_ir::{Argument, Expr, Functor, Literal, Program, Relation, RelationId, Rule, Stratum};

use super::draft::{bind, for_each_atom_mut};
use super::{copy_rule, first_numbered, is_set, plain_like, rules_by_head};

/// What is stored for such a relation.
#[derive(Clone, Debug)]
pub struct Partial {
    /// The columns of its key.
    pub key: Vec<usize>,
    /// The relation of the keys that are present.
    pub keys: RelationId,
    /// The relation of the rows of the keys that are present.
    pub cached: RelationId,
    /// Whether that has the rules itself.
    pub is_carried: bool,
}

/// Gives the partial relations, and for each relation whether it is transient. One whose rows depend on more than their
/// own derivations stays whole, and so does one that is recursive with a whole output of `source`.
pub(super) fn restrict(program: &mut Program, source: &Program) -> (HashMap<RelationId, Partial>, Vec<bool>) {
    let (rules_of, first_numbered, mut partial) = (rules_by_head(program), first_numbered(program), HashMap::new());
    let observed: HashSet<RelationId> = program.relations.iter().filter_map(|it| it.traits.delta_of).collect();
    let (mut strata, mut transient) = (Vec::new(), HashSet::new());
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
            let (relation, rules) = (&program.relations[id], places.iter().map(|&place| &program.rules[place]));
            let Some(key) = relation.traits.partial_key.clone() else { continue };
            let is_carried = stratum.relations.len() == 1
                && relation.aggregate.is_none_or(|aggregate| !key.contains(&aggregate.column))
                && rules.clone().all(|rule| carries(rule, &key));
            if is_folded && !is_carried {
                continue;
            }
            let (keys, cached) = (program.relations.len(), program.relations.len() + 1);
            let rules: Vec<Rule> =
                if is_carried { rules.cloned().collect() } else { vec![copy_rule(relation, cached, id)] };
            let mut holders = ["keys", "cached"].map(|part| plain_like(relation, format!("{}:{part}", relation.name)));
            keep_columns(&mut holders[0], &key);
            holders[1].aggregate = relation.aggregate;
            program.relations.extend(holders);
            for mut rule in rules {
                let mut is_recursive = false;
                for_each_atom_mut(&mut rule.body, &mut |atom| {
                    if is_carried && atom.relation == id {
                        (atom.relation, is_recursive) = (cached, true);
                    }
                });
                if !is_recursive {
                    let terms: Vec<Expr> = key.iter().map(|&column| rule.terms[column].clone()).collect();
                    bind(&mut rule, keys, terms.into_iter().map(Some));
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
    let is_same = |argument: &Argument, term: &Expr| argument.variable().is_some_and(|it| *term == Expr::Variable(it));
    rule.body.iter().all(|literal| match literal {
        Literal::Atom(atom) if atom.relation == rule.head => {
            key.iter().all(|&at| is_same(&atom.arguments[at], &rule.terms[at]))
        }
        _ => true,
    })
}

fn keep_columns(relation: &mut Relation, columns: &[usize]) {
    relation.columns = columns.iter().map(|&column| relation.columns[column].clone()).collect();
    relation.shapes = columns.iter().map(|&column| relation.shapes[column]).collect();
}
