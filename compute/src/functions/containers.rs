//! The operations on vectors and dictionaries.

use std::collections::BTreeMap;

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_number, to_number};
use draupnir_ir::{Builtin, Type};

use super::Site;
use super::halt::{Served, fail};
use super::heap::{Object, entry_bytes};
use super::values::{Values, is_held, truth};

#[inline]
pub(super) fn on_container(values: &mut Values, builtin: Builtin, site: &Site, operands: &[Word]) -> Served {
    let subject = usize::from(builtin == Builtin::In);
    match (builtin, &site.result) {
        (Builtin::Vector, _) => values.heap.add(Object::Vector(operands.to_vec())),
        (Builtin::Dictionary, Type::Dictionary(of)) => {
            let dictionary = values.heap.add(Object::Dictionary(BTreeMap::new()))?;
            operands.chunks(2).try_for_each(|entry| insert(values, dictionary, entry[0], entry[1], &of[0]))?;
            Ok(dictionary)
        }
        (Builtin::Repeat, _) => match usize::try_from(to_number(operands[1])) {
            Ok(count) => values.new_vector(count, &site.operands[0], |_| vec![operands[0]; count]),
            Err(_) => fail(format!("a vector cannot have {} elements", to_number(operands[1]))),
        },
        (Builtin::Copy, of) => values.copy(operands[0], of),
        _ => match &site.operands[subject] {
            Type::Vector(of) => on_vector(values, builtin, operands[subject], operands, of),
            Type::Dictionary(of) => on_dictionary(values, builtin, operands[subject], operands, of),
            other => unreachable!("{builtin:?} does not take {other:?}"),
        },
    }
}

#[inline]
fn on_vector(values: &mut Values, builtin: Builtin, vector: Word, operands: &[Word], of: &Type) -> Served {
    let elements = values.heap.vector(vector);
    let count = elements.len();
    let index = || match usize::try_from(to_number(operands[1])) {
        Ok(index) if index < count => Ok(index),
        _ => fail(format!("the index {} is outside this vector, whose length is {count}", to_number(operands[1]))),
    };
    match builtin {
        Builtin::Index => Ok(elements[index()?]),
        Builtin::Store => Ok(std::mem::replace(&mut elements[index()?], operands[2])),
        Builtin::Len => Ok(from_number(count as i64)),
        Builtin::Push => values.heap.push(vector, operands[1]).map(|()| 0),
        Builtin::Pop => elements.pop().map_or_else(|| fail("this vector is empty"), Ok),
        Builtin::Remove => Ok(elements.remove(index()?)),
        Builtin::Reverse => values.new_vector(count, of, |heap| heap.vector(vector).iter().rev().copied().collect()),
        Builtin::In if !is_held(of) => Ok(truth(elements.contains(&operands[0]))),
        Builtin::In => {
            for at in 0..count {
                let element = values.heap.vector(vector)[at];
                if values.same(element, operands[0], of)? {
                    return Ok(truth(true));
                }
            }
            Ok(truth(false))
        }
        _ => sort(values, vector, count, of),
    }
}

fn sort(values: &mut Values, vector: Word, count: usize, of: &Type) -> Served {
    let sorted = values.new_vector(count, of, |heap| heap.vector(vector).clone())?;
    if !is_held(of) {
        values.heap.vector(sorted).sort_unstable();
        return Ok(sorted);
    }
    let mut keyed = Vec::new();
    for at in 0..count {
        let element = values.heap.vector(sorted)[at];
        let key = values.key(element, of)?;
        values.heap.pay(entry_bytes(&key))?;
        keyed.push((key, element));
    }
    keyed.sort_unstable();
    values.heap.vector(sorted).iter_mut().zip(keyed).for_each(|(slot, (_, element))| *slot = element);
    Ok(sorted)
}

fn on_dictionary(values: &mut Values, builtin: Builtin, dictionary: Word, operands: &[Word], of: &[Type; 2]) -> Served {
    let count = values.heap.dictionary(dictionary).len();
    let sought = match builtin {
        Builtin::Len => return Ok(from_number(count as i64)),
        Builtin::Store => return insert(values, dictionary, operands[1], operands[2], &of[0]).map(|()| 0),
        Builtin::Keys | Builtin::Values => {
            let half = usize::from(builtin == Builtin::Values);
            return values.new_vector(count, &of[half], |heap| {
                heap.dictionary(dictionary).values().map(|it| it[half]).collect()
            });
        }
        Builtin::In => operands[0],
        _ => operands[1],
    };
    let key = values.key(sought, &of[0])?;
    let entries = values.heap.dictionary(dictionary);
    match (builtin, entries.get(&key)) {
        (Builtin::In, found) => Ok(truth(found.is_some())),
        (Builtin::Remove, _) => Ok(truth(entries.remove(&key).is_some())),
        (_, Some(&[_, value])) => Ok(value),
        (Builtin::Get, None) => Ok(operands[2]),
        _ => fail(format!(
            "this dictionary has no key {}; `get(d, key, default)` allows for that",
            values.show(sought, &of[0], 0)?
        )),
    }
}

fn insert(values: &mut Values, dictionary: Word, key: Word, value: Word, of: &Type) -> Served<()> {
    let bytes = values.key(key, of)?;
    if let Some(entry) = values.heap.dictionary(dictionary).get_mut(&bytes) {
        entry[1] = value;
        return Ok(());
    }
    values.heap.pay(entry_bytes(&bytes))?;
    let key = values.copy(key, of)?;
    Ok(_ = values.heap.dictionary(dictionary).insert(bytes, [key, value]))
}
