//! What the qualifiers of a relation ask for, and which of them go together.

use draupnir_ir::{Diagnostic, Kind, Relation, RelationId, Span, Traits};

use super::{Attribute, Schema};
use crate::ast::{Name, Qualifiers};
use crate::expansion::Expansion;
use crate::pragmas::Pragmas;
use crate::report::Report;

impl Schema<'_> {
    /// Gives a `debug_delta` its columns, and returns the relation that it observes.
    pub(super) fn observe(
        &mut self,
        id: RelationId,
        expansion: &mut Expansion,
        report: &mut Report,
    ) -> Option<RelationId> {
        let name = self.entries[id].declaration.delta_of.as_ref()?;
        let observed = self.relation(name, report)?;
        if self.entries[observed].declaration.delta_of.is_some() || self.is_inline(observed) {
            report
                .add(Diagnostic::error(name.span, format!("`{}` has no rounds for `debug_delta` to show", name.text)));
            return None;
        }
        let columns = self.entries[observed].attributes.clone()?;
        expansion.spend(columns.len(), name.span).map_err(|error| report.add(error)).ok()?;
        let declared = self.types.get(&Name { text: Kind::Unsigned.to_string(), span: name.span }, report)?;
        let round = Attribute { name: Name { text: "<iteration>".into(), span: name.span }, declared, lattice: None };
        let plain = columns.iter().map(|column| Attribute { lattice: None, ..column.clone() });
        self.entries[id].attributes = Some(plain.chain([round]).collect());
        Some(observed)
    }

    pub(super) fn traits(
        &self,
        id: RelationId,
        delta_of: Option<RelationId>,
        pragmas: &Pragmas,
        report: &mut Report,
    ) -> Traits {
        let (name, qualifiers) = (&self.names[id].text, self.qualifiers(id));
        let magic = match qualifiers {
            _ if qualifiers.no_magic.is_some() || pragmas.lists("magic-transform-exclude", name) => Some(false),
            _ => (qualifiers.magic.is_some() || pragmas.lists("magic-transform", name)).then_some(true),
        };
        let Some(attributes) = &self.entries[id].attributes else { return Traits::default() };
        if let Some(span) = qualifiers.eqrel {
            match &self.entries[id].declaration.attributes[..] {
                [first, second] if first.type_name.text == second.type_name.text => {}
                _ => report.add(Diagnostic::error(span, "an `eqrel` must have two columns of one type")),
            }
        }
        let mut column = |key: &Name| {
            let column = attributes.iter().position(|attribute| attribute.name.text == key.text);
            if column.is_none() {
                let known = attributes.iter().map(|attribute| &attribute.name);
                report.add(super::unknown(
                    "attribute",
                    key,
                    known,
                    "a `choice-domain` names attributes of its relation",
                ));
            }
            column
        };
        let mut choice_keys: Vec<Vec<usize>> =
            qualifiers.choice_domain.iter().map(|key| key.iter().filter_map(&mut column).collect()).collect();
        for key in &mut choice_keys {
            key.sort_unstable();
            key.dedup();
        }
        if let Some([lattice, _]) =
            attributes.array_windows().find(|[one, next]| one.lattice.is_some() && next.lattice.is_none())
        {
            report.add(Diagnostic::error(lattice.name.span, "lattice columns must come last"));
        }
        let lattices = attributes.iter().filter_map(|attribute| attribute.lattice);
        let lattice_joins: Vec<_> = lattices.map(|lattice| self.functors.lattices[lattice].join).collect();
        if let Some(span) = qualifiers.brie.filter(|_| !lattice_joins.is_empty()) {
            report.add(Diagnostic::error(span, "a relation with a lattice column cannot be a `brie`"));
        }
        Traits {
            is_equivalence: qualifiers.eqrel.is_some(),
            choice_keys,
            lattice_joins,
            is_inline: self.is_inline(id),
            delta_of,
            magic,
            ..Traits::default()
        }
    }

    /// Refuses traits that exclude each other, once the clauses are known. `subsumption` is the place of one.
    pub fn check_traits(&self, id: RelationId, relation: &Relation, subsumption: Option<Span>, report: &mut Report) {
        let (traits, Qualifiers { btree, brie, btree_delete, .. }) = (&relation.traits, self.qualifiers(id));
        let exclusive = [
            (traits.is_equivalence, "an `eqrel`"),
            (!traits.lattice_joins.is_empty(), "a lattice column"),
            (traits.delta_of.is_some(), "a `debug_delta`"),
            (relation.aggregate.is_some(), "an aggregate in a head"),
            (!traits.choice_keys.is_empty(), "a `choice-domain`"),
            (subsumption.is_some() && traits.choice_keys.is_empty(), "a subsumption"),
        ];
        if let [first, second, ..] =
            exclusive.into_iter().filter_map(|(holds, what)| holds.then_some(what)).collect::<Vec<_>>()[..]
        {
            let error =
                Diagnostic::error(relation.span, format!("`{}` cannot combine {first} with {second}", relation.name));
            report.add(error.with_hint("give each a relation of its own"));
        }
        match (subsumption, btree.or(*brie), *btree_delete) {
            (Some(clause), Some(span), _) => {
                let error = Diagnostic::error(span, "a relation with a subsumption can only be a `btree_delete`");
                report.add(error.with_label(clause, "this is the subsumption").with_hint("remove the qualifier"));
            }
            (None, _, Some(span)) => {
                let warning = Diagnostic::warning(span, "`btree_delete` has no use without a subsumption rule");
                report.add(warning.named("no-subsumptive-rule"));
            }
            _ => {}
        }
    }
}
