//! Matches named fields to the columns of a relation, or to the fields of a record.
//!
//! Only a file or a table may have other names, which gives a warning. A row or a record that has names must match.

use crate::Problem;
use crate::scalar::quote;

/// The names of a file that a message lists. More would not fit on a line or two of a terminal.
const LISTED: usize = 12;

/// Whether two names differ at most in letter case, blanks and punctuation, as `From Node` and `from_node` do.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        name.chars().filter(|it| it.is_alphanumeric()).flat_map(char::to_lowercase)
    }
    one == other || letters(one).next().is_some() && letters(one).eq(letters(other))
}

/// The fields that have a name: those that are spelt exactly so, or else those that are nearly.
pub(crate) fn fields_named(name: &str, found: &[String]) -> Vec<usize> {
    let those = |is_it: fn(&str, &str) -> bool| (0..found.len()).filter(move |&at| is_it(name, &found[at]));
    let exact: Vec<usize> = those(|one, other| one == other).collect();
    if exact.is_empty() { those(is_same_name).collect() } else { exact }
}

/// Whether some field has each wanted name.
pub(crate) fn has_all(wanted: &[String], found: &[String]) -> bool {
    wanted.iter().all(|name| !fields_named(name, found).is_empty())
}

/// Whether some field has any wanted name.
pub(crate) fn has_any(wanted: &[String], found: &[String]) -> bool {
    wanted.iter().any(|name| !fields_named(name, found).is_empty())
}

/// The first few items, for a message.
pub(crate) fn abridged(items: impl Iterator<Item = String>) -> String {
    let shown = items.take(LISTED + 1).enumerate().map(|(at, item)| if at < LISTED { item } else { "...".into() });
    shown.collect::<Vec<_>>().join(", ")
}

/// The first few names in quotes, for a message.
pub(crate) fn listed(found: &[String]) -> String {
    abridged(found.iter().map(|name| quote(name.as_bytes())))
}

/// Whether the names only count their fields, as `column0` and `column1` do, or are all empty.
pub(crate) fn only_count<'a>(names: impl Iterator<Item = &'a String> + Clone) -> bool {
    let counts = |from: usize| {
        let mut stems = names.clone().zip(from..).map(|(name, at)| name.strip_suffix(&at.to_string()));
        stems.next().flatten().is_some_and(|first| stems.all(|stem| stem == Some(first)))
    };
    counts(0) || counts(1) || names.clone().all(String::is_empty)
}

/// Whether a field is the index of a data frame, which pandas adds under this name if it has none.
pub(crate) fn is_unnamed_index(name: &str) -> bool {
    name.starts_with("__index_level_")
}

/// For each wanted name, the one field that has it.
pub(crate) fn match_names(wanted: &[String], found: &[String]) -> Result<Vec<usize>, Problem> {
    let named: Vec<Vec<usize>> = wanted.iter().map(|name| fields_named(name, found)).collect();
    if let Some(missing) = named.iter().position(Vec::is_empty) {
        return Err(Problem::MissingName { name: wanted[missing].clone(), found: listed(found) });
    }
    let is_shared = |column: usize| named[column].len() > 1 || named[..column].contains(&named[column]);
    match (0..wanted.len()).find(|&column| is_shared(column)) {
        Some(column) => Err(Problem::RepeatedName { name: wanted[column].clone(), found: listed(found) }),
        None => Ok(named.concat()),
    }
}

/// For each wanted name, its field in Arrow. Every field needs a name there, so names that only count stand for places.
pub(crate) fn match_names_or_numbers(wanted: &[String], found: &[String]) -> Result<Vec<usize>, Problem> {
    let counts = only_count(found.iter().filter(|name| !is_unnamed_index(name)));
    if counts { match_columns(wanted, found) } else { match_names(wanted, found) }
}

/// For each wanted column, the field of a file that it is read from.
///
/// That is the field of its name, if all have one. Otherwise the fields are taken in order, but only if there are as
/// many as columns, not counting the index that pandas adds, and none has the name of another column, even as a word.
pub(crate) fn match_columns(wanted: &[String], found: &[String]) -> Result<Vec<usize>, Problem> {
    let by_name = match_names(wanted, found);
    if !matches!(by_name, Err(Problem::MissingName { .. })) {
        return by_name;
    }
    let is_surplus_index = |at: usize| at == 0 && found.len() != wanted.len() && ["", "index"].contains(&&*found[at]);
    let fields: Vec<usize> =
        (0..found.len()).filter(|&at| !is_unnamed_index(&found[at]) && !is_surplus_index(at)).collect();
    if fields.len() < wanted.len() && only_count(fields.iter().map(|&at| &found[at])) {
        return Err(Problem::TooFewColumns { found: fields.len(), expected: wanted.len() });
    }
    let is_in_place = |(name, field): (&String, &usize)| {
        let has_word = |at: &usize| found[*at].split(|it: char| !it.is_alphanumeric()).any(|it| is_same_name(it, name));
        let named = Some(fields_named(name, found)).filter(|named| !named.is_empty() || name.len() == 1);
        let named = named.unwrap_or_else(|| (0..found.len()).filter(has_word).collect());
        named.is_empty() || named.contains(field)
    };
    if fields.len() == wanted.len() && wanted.iter().zip(&fields).all(is_in_place) { Ok(fields) } else { by_name }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matched(wanted: &str, found: &str) -> Result<Vec<usize>, String> {
        let names = |list: &str| list.split(',').map(String::from).collect::<Vec<_>>();
        match_columns(&names(wanted), &names(found)).map_err(|problem| problem.to_string())
    }

    #[test]
    fn names_win_over_places() {
        assert_eq!(matched("from_node,to", "weight,TO,From Node"), Ok(vec![2, 1]));
        assert_eq!(matched("x,X", "X,x"), Ok(vec![1, 0]));
    }

    #[test]
    fn other_names_are_taken_in_order_if_nothing_speaks_against_it() {
        assert_eq!(matched("x,y", "src,dst"), Ok(vec![0, 1]));
        assert_eq!(matched("x,y", "x,dst"), Ok(vec![0, 1]));
        assert_eq!(matched("x,y", ",src,dst"), Ok(vec![1, 2]));
        assert_eq!(matched("x,y", "src,dst,__index_level_0__"), Ok(vec![0, 1]));
    }

    #[test]
    fn an_unclear_match_is_an_error() {
        assert_eq!(matched("x,y", "y,src").unwrap_err(), r#"no field is named `x`; the names are "y", "src""#);
        assert!(matched("year,amount", "amount_usd,fiscal_year").unwrap_err().contains("no field is named `year`"));
        assert_eq!(matched("year,amount", "fiscal_year,amount_usd"), Ok(vec![0, 1]));
        assert!(matched("x,y", "id,src,dst").unwrap_err().contains("no field is named `x`"));
        assert!(matched("x,y", "x,__index_level_0__").unwrap_err().contains("no field is named `y`"));
        assert!(matched("x,y", "x,y,x").unwrap_err().contains("which field is `x`"));
        assert!(matched("x,X", "x,z").unwrap_err().contains("which field is `X`"));
    }
}
