//! The relations that random functions are called on. Their domains are tiny, so that keys tie and groups are empty.

use super::Writer;
use super::ty::Ty::{self, *};
use super::ty::{FLOATS, SYMBOLS};
use crate::value::Value;

/// The columns of `item` and `other`. A rule gives each the same name.
pub const COLUMNS: [(&str, Ty); 6] =
    [("g", Number), ("t", Number), ("s", Symbol), ("n", Number), ("u", Unsigned), ("f", Float)];

/// The columns that `boxed` has after those of `item`. As they follow from those, they never break a tie.
pub const RECORDS: [(&str, Ty); 4] = [("p", Pair), ("l", List), ("h", Shape), ("c", Colour)];

/// The groups that may have items. `key` has one more.
const GROUPS: usize = 4;

impl Writer {
    /// The declarations, and the rules of `boxed`. It adds the files.
    pub fn data(&mut self) -> String {
        let (random, mut text, mut files) = (&self.random, String::new(), Vec::new());
        let (is_odd, rows) = (random.chance(30), random.pick(&[6, 15, 15, 30, 30, 30, 60]));
        let [least, greatest] = self.extremes();
        let value = |name| match name {
            "g" => Value::Number(random.below(GROUPS).min(random.below(GROUPS + 1)) as i64),
            "t" => Value::Number(random.below(6) as i64 - 1),
            "s" => Value::symbol(random.pick(&SYMBOLS)),
            "n" if is_odd && random.chance(20) => Value::Number(random.pick(&[least, greatest, greatest - 1])),
            "n" => Value::Number(random.below(12) as i64 - 3),
            "u" if is_odd && random.chance(20) => {
                Value::Unsigned(greatest as u64 + random.pick(&[1, greatest as u64 + 1]))
            }
            "u" => Value::Unsigned(random.below(6) as u64),
            _ if is_odd && random.chance(20) => {
                Value::float(random.pick(&[-0.0, f64::NAN, f64::INFINITY, -f64::INFINITY]))
            }
            _ => Value::float(random.pick(&FLOATS)).cut(self.word_size),
        };
        let price = [("t", Number), ("s", Symbol), ("f", Float)];
        for (name, columns, rows) in
            [("item", &self.columns[..], rows), ("price", &price, 7), ("other", &self.columns, rows / 2)]
        {
            let line = |_| {
                [Vec::from_iter(columns.iter().map(|it| value(it.0).to_field())).join(&b'\t'), vec![b'\n']].concat()
            };
            files.push((format!("{name}.facts"), (0..rows).flat_map(line).collect()));
            text += &format!("{}.input {name}\n", declaration(name, columns));
        }
        files.push(("key.facts".into(), (0..=GROUPS).flat_map(|key| format!("{key}\n").into_bytes()).collect()));
        self.files.extend(files);
        let row = Vec::from_iter(self.columns.iter().map(|it| it.0)).join(", ");
        text + &declaration("boxed", &[&self.columns[..], &RECORDS].concat())
            + &format!(
                ".decl key(g: number)\n.input key\n\
                 boxed({row}, [n, s], [t, [n, nil]], $Line(t), $Red()) :- item({row}), n < 1.\n\
                 boxed({row}, [t, s], [n, nil], $Box(f, [n, s]), $Blue()) :- item({row}), n >= 1, n < 5.\n\
                 boxed({row}, [n, \"a\"], nil, $Dot(), $Green()) :- item({row}), n >= 5.\n"
            )
    }
}

pub fn declaration(name: &str, columns: &[(&str, Ty)]) -> String {
    let columns = columns.iter().map(|(name, ty)| format!("{name}: {}", ty.in_rules()));
    format!(".decl {name}({})\n", columns.collect::<Vec<_>>().join(", "))
}
