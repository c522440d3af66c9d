//! The names and the types of the functions that are built in. Only a `.fun` can call them.

use draupnir_ir::Builtin::{self, *};

/// Each function has a letter for each parameter and for its result. The container picks among those of one name.
///
/// | Letter | Type | Letter | Type |
/// |---|---|---|---|
/// | `n`, `f`, `s`, `b` | `number`, `float`, `symbol`, `bool` | `T`, `K` | any |
/// | `-`, `!` | no value, and never a value | `V`, `L`, `S` | `vec<T>`, `vec<K>`, `vec<symbol>` |
/// | `x` | a `T` that is numeric | `D` | `dict<K, T>` |
#[rustfmt::skip]
pub(crate) const BUILTINS: &[(&str, Builtin, &str)] = &[
    ("[]", Index, "VnT"), ("[]", Index, "DKT"), ("in", In, "TVb"), ("in", In, "KDb"), ("fail", Fail, "s!"),
    ("len", Len, "Vn"), ("len", Len, "Dn"), ("len", Len, "sn"), ("push", Push, "VT-"), ("pop", Pop, "VT"),
    ("remove", Remove, "VnT"), ("remove", Remove, "DKb"), ("repeat", Repeat, "TnV"), ("sort", Sort, "VV"),
    ("reverse", Reverse, "VV"), ("get", Get, "DKTT"), ("keys", Keys, "DL"), ("values", Values, "DV"),
    ("split", Split, "ssS"), ("join", Join, "Sss"), ("trim", Trim, "ss"), ("lower", Lower, "ss"), ("upper", Upper, "ss"),
    ("replace", Replace, "ssss"), ("starts_with", StartsWith, "ssb"), ("ends_with", EndsWith, "ssb"),
    ("find", Find, "ssn"), ("contains", Contains, "ssb"), ("matches", Matches, "ssb"),
    ("abs", Abs, "xT"), ("sqrt", Sqrt, "ff"), ("exp", Exp, "ff"), ("ln", Ln, "ff"), ("log2", Log2, "ff"),
    ("log10", Log10, "ff"), ("sin", Sin, "ff"), ("cos", Cos, "ff"), ("tan", Tan, "ff"), ("asin", Asin, "ff"),
    ("acos", Acos, "ff"), ("atan", Atan, "ff"), ("atan2", Atan2, "fff"), ("floor", Floor, "ff"), ("ceil", Ceil, "ff"),
    ("round", Round, "ff"), ("is_nan", IsNan, "fb"),
    ("date", Date, "nnnn"), ("year", Year, "nn"), ("month", Month, "nn"), ("day", Day, "nn"), ("hour", Hour, "nn"),
    ("minute", Minute, "nn"), ("second", Second, "nn"), ("weekday", Weekday, "nn"), ("parse_date", ParseDate, "ssn"),
    ("format_date", FormatDate, "nss"),
];

/// How a rule can call the function of this name, if there is one that takes and gives plain values.
pub(crate) fn hint_for_rule(name: &str) -> Option<String> {
    let type_of = |letter| match letter {
        'n' => Some("number"),
        'f' => Some("float"),
        's' => Some("symbol"),
        'b' => Some("bool"),
        _ => None,
    };
    let mut named = BUILTINS.iter().filter(|(known, ..)| *known == name);
    let types: Vec<&str> = named.find_map(|(.., letters)| letters.chars().map(type_of).collect())?;
    let (result, parameters) = types.split_last()?;
    let declared = ('a'..).zip(parameters).map(|(name, of)| format!("{name}: {of}")).collect::<Vec<_>>().join(", ");
    let passed = ('a'..).take(parameters.len()).map(String::from).collect::<Vec<_>>().join(", ");
    Some(format!(
        "only a function can call `{name}`, so declare one, and write `@{name}(...)` in the rule:\n    \
         .fun {name}({declared}): {result} {{ {name}({passed}) }}"
    ))
}

/// The [hint](hint_for_rule) for a function that gives a `bool`, and so may be taken for a relation.
pub(crate) fn hint_for_test(name: &str) -> Option<String> {
    let is_test = BUILTINS.iter().any(|(known, _, letters)| *known == name && letters.ends_with('b'));
    hint_for_rule(name).filter(|_| is_test && name != "matches")
}
