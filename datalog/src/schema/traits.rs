//! What the qualifiers of a relation ask for, and which of them go together.

use draupnir_ir::{Kind, Relation, RelationId, Span, Traits};

use super::{Attribute, Schema, unknown};
use crate::ast::{Name, Qualifiers};
use crate::pragmas::Pragmas;
use crate::report::Reporter;

impl Schema<'_> {
    /// Gives a `debug_delta` its columns, and returns the relation that it observes.
    pub(super) fn observe(&mut self, id: RelationId, report: &mut Reporter) -> Option<RelationId> {
        let name = self.entries[id].declaration.delta_of.as_ref()?;
        let observed = self.relation(name, report)?;
        if self.entries[observed].declaration.delta_of.is_some() || self.is_inline(observed) {
            return report.fail(name.span.error(format!("`{name}` has no rounds for `debug_delta` to show")));
        }
        let columns = self.entries[observed].attributes.clone()?;
        report.ok(self.growth.spend(columns.len(), name.span))?;
        let declared = self.types.primitive(Kind::Unsigned)?;
        let round = Attribute { name: Name { text: "<iteration>".into(), span: name.span }, declared, lattice: None };
        let plain = columns.iter().map(|column| Attribute { lattice: None, ..column.clone() });
        self.entries[id].attributes = Some(plain.chain([round]).collect());
        Some(observed)
    }

    /// The traits that a declaration asks for.
    pub(super) fn traits(&self, id: RelationId, pragmas: &Pragmas, report: &mut Reporter) -> Traits {
        let name = &self.entries[id].name.text;
        let qualifiers = self.qualifiers(id);
        let magic = match qualifiers {
            _ if qualifiers.no_magic.is_some() || pragmas.lists("magic-transform-exclude", name) => Some(false),
            _ => (qualifiers.magic.is_some() || pragmas.lists("magic-transform", name)).then_some(true),
        };
        let Some(attributes) = &self.entries[id].attributes else { return Traits::default() };
        let written = &self.entries[id].declaration.attributes[..];
        let is_pair = matches!(written, [first, second] if first.type_name.text == second.type_name.text);
        if let Some(span) = qualifiers.eqrel.filter(|_| !is_pair) {
            report.add(span.error("an `eqrel` must have two columns of one type"));
        }
        let names = || attributes.iter().map(|attribute| &attribute.name);
        let mut column = |key: &Name| {
            let error = || unknown("attribute", key, names(), "a `choice-domain` names attributes of its relation");
            names().position(|name| name.text == key.text).or_else(|| report.fail(error()))
        };
        let mut columns = |key: &[Name]| {
            let named: Vec<_> = key.iter().filter_map(&mut column).collect();
            (0..attributes.len()).filter(|column| named.contains(column)).collect()
        };
        let choice_keys = qualifiers.choice_domain.iter().map(|key| columns(key)).collect();
        let early = attributes.array_windows().find(|[one, next]| one.lattice.is_some() && next.lattice.is_none());
        report.extend(early.map(|[lattice, _]| lattice.name.span.error("lattice columns must come last")));
        let lattices = attributes.iter().filter_map(|attribute| attribute.lattice);
        let lattice_joins: Vec<_> = lattices.map(|lattice| self.functors.lattices[lattice].join).collect();
        if let Some(span) = qualifiers.brie.filter(|_| !lattice_joins.is_empty()) {
            report.add(span.error("a relation with a lattice column cannot be a `brie`"));
        }
        let is_equivalence = qualifiers.eqrel.is_some();
        let is_inline = self.is_inline(id);
        Traits {
            is_equivalence,
            choice_keys,
            lattice_joins,
            is_inline,
            delta_of: self.entries[id].observed,
            magic,
            ..Traits::default()
        }
    }

    /// Refuses traits that exclude each other, once the clauses are known. `subsumption` is the place of one.
    pub fn check_traits(&self, id: RelationId, relation: &Relation, subsumption: Option<Span>, report: &mut Reporter) {
        let traits = &relation.traits;
        let Qualifiers { btree, brie, btree_delete, .. } = self.qualifiers(id);
        let exclusive = [
            (traits.is_equivalence, "an `eqrel`"),
            (!traits.lattice_joins.is_empty(), "a lattice column"),
            (traits.delta_of.is_some(), "a `debug_delta`"),
            (relation.aggregate.is_some(), "an aggregate in a head"),
            (!traits.choice_keys.is_empty(), "a `choice-domain`"),
            (subsumption.is_some() && traits.choice_keys.is_empty(), "a subsumption"),
        ];
        let mut present = exclusive.into_iter().filter_map(|(holds, what)| holds.then_some(what));
        if let Some((first, second)) = present.next().zip(present.next()) {
            let error = relation.span.error(format!("`{}` cannot combine {first} with {second}", relation.name));
            report.add(error.with_hint("give each a relation of its own"));
        }
        if let Some((clause, span)) = subsumption.zip(btree.or(*brie)) {
            let error = span.error("a relation with a subsumption can only be a `btree_delete`");
            report.add(error.with_label(clause, "this is the subsumption").with_hint("remove the qualifier"));
        }
        if let Some(span) = btree_delete.filter(|_| subsumption.is_none()) {
            let warning = span.warning("`btree_delete` has no use without a subsumption rule");
            report.add(warning.named("no-subsumptive-rule"));
        }
    }
}
