//! Matches the named columns of a file to those of a relation. Every format that has names goes by this one rule.

use crate::scalar::quote;
use crate::{Doubt, Problem};

/// The names of a file that a message lists.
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

fn listed(found: &[String]) -> String {
    let names = found.iter().take(LISTED).map(|name| quote(name.as_bytes()));
    names.chain((found.len() > LISTED).then(|| "...".into())).collect::<Vec<_>>().join(", ")
}

/// Says that [`match_columns`] takes several fields in order, unless their names only count them, as `column0` does.
pub(crate) fn doubt(wanted: &[String], found: &[String]) -> Option<Doubt> {
    let counts = |from: usize| found.iter().zip(from..).all(|(name, at)| name.ends_with(&at.to_string()));
    let is_matched = wanted.iter().all(|name| !fields_named(name, found).is_empty());
    (wanted.len() > 1 && !is_matched && !counts(0) && !counts(1)).then(|| Doubt::FieldsInOrder(listed(found)))
}

/// For each wanted column, the field that it is read from.
///
/// That is the field of its name, if all have one. Otherwise the fields are taken in order, but only if there are as
/// many as columns, not counting the index that pandas adds, and none has the name of another column.
pub(crate) fn match_columns(wanted: &[String], found: &[String]) -> Result<Vec<usize>, Problem> {
    let named: Vec<Vec<usize>> = wanted.iter().map(|name| fields_named(name, found)).collect();
    let listed = || listed(found);
    let Some(missing) = named.iter().position(Vec::is_empty) else {
        let is_shared = |column: usize| named[column].len() > 1 || named[..column].contains(&named[column]);
        return match (0..wanted.len()).find(|&column| is_shared(column)) {
            Some(column) => Err(Problem::RepeatedName { name: wanted[column].clone(), found: listed() }),
            None => Ok(named.concat()),
        };
    };
    let is_index =
        |at: usize| found[at].starts_with("__index_level_") || at == 0 && ["", "index"].contains(&&*found[at]);
    let fields: Vec<usize> = (0..found.len()).filter(|&at| found.len() == wanted.len() || !is_index(at)).collect();
    let is_in_place = |(named, field): (&Vec<usize>, &usize)| named.is_empty() || named.contains(field);
    if fields.len() == wanted.len() && named.iter().zip(&fields).all(is_in_place) {
        return Ok(fields);
    }
    Err(Problem::MissingName { name: wanted[missing].clone(), found: listed() })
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
    fn a_doubt_is_an_error() {
        assert_eq!(matched("x,y", "y,src").unwrap_err(), r#"no field is named `x`; the names are "y", "src""#);
        assert!(matched("x,y", "id,src,dst").unwrap_err().contains("no field is named `x`"));
        assert!(matched("x,y", "x,y,x").unwrap_err().contains("which field is `x`"));
        assert!(matched("x,X", "x,z").unwrap_err().contains("which field is `X`"));
    }
}
