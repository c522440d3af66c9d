//! An OWL EL ontology in normal form: a tree of classes, some of them defined as a parent with a restriction.

use std::io::Result;

use crate::folder::{Folder, row};
use crate::random::Random;
use crate::scale::Scale;

const ROLES: u64 = 400;

fn class(id: u64) -> String {
    format!("<https://ontology.example/anatomy#Class{id}>")
}

fn role(id: u64) -> String {
    format!("<https://ontology.example/anatomy#role{id}>")
}

pub fn ontology(folder: &mut Folder, scale: Scale) -> Result<()> {
    write_roles(folder)?;
    for relation in ["conj", "exists"] {
        folder.file(relation)?;
    }
    let mut random = Random(1);
    for id in 0..scale.count(30_000) {
        row!(folder, "isMainClass", class(id));
        row!(folder, "isSubClass", class(id));
        if id > 0 {
            write_axioms(folder, &mut random, id)?;
        }
    }
    Ok(())
}

/// The roles form a tree with four children to a node. The program takes its reflexive and transitive closure.
fn write_roles(folder: &mut Folder) -> Result<()> {
    for id in 0..ROLES {
        for ancestor in std::iter::successors(Some(id), |id| id.checked_sub(1).map(|id| id / 4)) {
            row!(folder, "subProp", role(id), role(ancestor));
        }
    }
    Ok(())
}

/// Places a class below earlier ones, and may restrict or define it.
fn write_axioms(folder: &mut Folder, random: &mut Random, id: u64) -> Result<()> {
    let (name, parent) = (class(id), class(random.below(id)));
    if random.chance(12) {
        row!(folder, "subClassOf", name, class(random.below(id)));
    }
    let (restriction, definition) = (format!("some_{id}"), format!("and_{id}"));
    let kind = random.below(100);
    if kind < 60 {
        row!(folder, "exists", restriction, role(random.popular(ROLES, 2)), class(random.popular(id, 2)));
    }
    if kind < 40 {
        row!(folder, "conj", definition, parent, restriction);
        row!(folder, "subClassOf", name, definition);
        row!(folder, "subClassOf", definition, name);
        row!(folder, "isSubClass", definition);
        row!(folder, "isSubClass", restriction);
        return Ok(());
    }
    row!(folder, "subClassOf", name, parent);
    if kind < 60 {
        row!(folder, "subClassOf", name, restriction);
    }
    Ok(())
}
