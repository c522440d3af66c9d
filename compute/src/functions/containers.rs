//! The operations on vectors and dictionaries.

use std::collections::BTreeMap;

use draupnir_cursors::Word;
use draupnir_cursors::word::{from_number, to_number};
use draupnir_ir::{Builtin, Type};

use super::Site;
use super::builtins::truth;
use super::heap::{Object, entry_bytes};
use super::machine::{Machine, Served, fail, is_held};

impl Machine<'_> {
    #[inline]
    pub(super) fn on_container(&mut self, builtin: Builtin, site: &Site, operands: &[Word]) -> Served {
        let subject = usize::from(builtin == Builtin::In);
        match (builtin, &site.result) {
            (Builtin::Vector, _) => self.heap.add(Object::Vector(operands.to_vec())),
            (Builtin::Dictionary, Type::Dictionary(of)) => {
                let dictionary = self.heap.add(Object::Dictionary(BTreeMap::new()))?;
                operands.chunks(2).try_for_each(|entry| self.insert(dictionary, entry[0], entry[1], &of[0]))?;
                Ok(dictionary)
            }
            (Builtin::Repeat, _) => match usize::try_from(to_number(operands[1])) {
                Ok(count) => self.new_vector(count, &site.operands[0], |_| vec![operands[0]; count]),
                Err(_) => fail(format!("a vector cannot have {} elements", to_number(operands[1]))),
            },
            (Builtin::Copy, of) => self.copy(operands[0], of),
            _ => match &site.operands[subject] {
                Type::Vector(of) => self.on_vector(builtin, operands[subject], operands, of),
                Type::Dictionary(of) => self.on_dictionary(builtin, operands[subject], operands, of),
                other => unreachable!("{builtin:?} does not take {other:?}"),
            },
        }
    }

    #[inline]
    fn on_vector(&mut self, builtin: Builtin, vector: Word, operands: &[Word], of: &Type) -> Served {
        let elements = self.heap.vector(vector);
        let count = elements.len();
        let index = || match usize::try_from(to_number(operands[1])) {
            Ok(index) if index < count => Ok(index),
            _ => fail(format!("the index {} is outside this vector, whose length is {count}", to_number(operands[1]))),
        };
        match builtin {
            Builtin::Index => Ok(elements[index()?]),
            Builtin::Store => Ok(std::mem::replace(&mut elements[index()?], operands[2])),
            Builtin::Len => Ok(from_number(count as i64)),
            Builtin::Push => self.push(vector, operands[1]).map(|()| 0),
            Builtin::Pop => elements.pop().map_or_else(|| fail("this vector is empty"), Ok),
            Builtin::Remove => Ok(elements.remove(index()?)),
            Builtin::Reverse => self.new_vector(count, of, |heap| heap.vector(vector).iter().rev().copied().collect()),
            Builtin::In if !is_held(of) => Ok(truth(elements.contains(&operands[0]))),
            Builtin::In => {
                for at in 0..count {
                    let element = self.heap.vector(vector)[at];
                    if self.same(element, operands[0], of)? {
                        return Ok(truth(true));
                    }
                }
                Ok(truth(false))
            }
            _ => self.sort(vector, count, of),
        }
    }

    fn sort(&mut self, vector: Word, count: usize, of: &Type) -> Served {
        let sorted = self.new_vector(count, of, |heap| heap.vector(vector).clone())?;
        if !is_held(of) {
            self.heap.vector(sorted).sort_unstable();
            return Ok(sorted);
        }
        let mut keyed = Vec::new();
        for at in 0..count {
            let element = self.heap.vector(sorted)[at];
            let key = self.key(element, of)?;
            self.heap.pay(entry_bytes(&key))?;
            keyed.push((key, element));
        }
        keyed.sort_unstable();
        self.heap.vector(sorted).iter_mut().zip(keyed).for_each(|(slot, (_, element))| *slot = element);
        Ok(sorted)
    }

    pub(super) fn push(&mut self, vector: Word, element: Word) -> Served<()> {
        let elements = self.heap.vector(vector);
        if elements.len() == elements.capacity() {
            let (old, more) = (elements.len(), 4 + elements.len() / 2);
            self.heap.afford(size_of::<Word>() * (old + more))?;
            self.heap.pay(size_of::<Word>() * more)?;
            self.heap.vector(vector).reserve_exact(more);
        }
        self.heap.vector(vector).push(element);
        Ok(())
    }

    fn on_dictionary(&mut self, builtin: Builtin, dictionary: Word, operands: &[Word], of: &[Type; 2]) -> Served {
        let count = self.heap.dictionary(dictionary).len();
        let sought = match builtin {
            Builtin::Len => return Ok(from_number(count as i64)),
            Builtin::Store => return self.insert(dictionary, operands[1], operands[2], &of[0]).map(|()| 0),
            Builtin::Keys | Builtin::Values => {
                let half = usize::from(builtin == Builtin::Values);
                return self.new_vector(count, &of[half], |heap| {
                    heap.dictionary(dictionary).values().map(|it| it[half]).collect()
                });
            }
            Builtin::In => operands[0],
            _ => operands[1],
        };
        let (key, entries) = (self.key(sought, &of[0])?, self.heap.dictionary(dictionary));
        match (builtin, entries.get(&key)) {
            (Builtin::In, found) => Ok(truth(found.is_some())),
            (Builtin::Remove, _) => Ok(truth(entries.remove(&key).is_some())),
            (_, Some(&[_, value])) => Ok(value),
            (Builtin::Get, None) => Ok(operands[2]),
            _ => fail(format!(
                "this dictionary has no key {}; `get(d, key, default)` allows for that",
                self.show(sought, &of[0])?
            )),
        }
    }

    fn insert(&mut self, dictionary: Word, key: Word, value: Word, of: &Type) -> Served<()> {
        let bytes = self.key(key, of)?;
        if let Some(entry) = self.heap.dictionary(dictionary).get_mut(&bytes) {
            entry[1] = value;
            return Ok(());
        }
        self.heap.pay(entry_bytes(&bytes))?;
        let key = self.copy(key, of)?;
        Ok(_ = self.heap.dictionary(dictionary).insert(bytes, [key, value]))
    }
}
