//! Matches named fields to the columns of a relation, or to the fields of a record.
//!
//! Only a file or a table may have other names, which is a [`Doubt`]. A row or a record that has names must match.

use crate::scalar::quote;
use crate::{Ambiguity, Doubt, Layout, Problem};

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

pub(crate) fn listed(found: &[String]) -> String {
    let names = found.iter().take(LISTED).map(|name| quote(name.as_bytes()));
    names.chain((found.len() > LISTED).then(|| "...".into())).collect::<Vec<_>>().join(", ")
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
fn is_unnamed_index(name: &str) -> bool {
    name.starts_with("__index_level_")
}

/// Says that [`match_columns`] takes several fields in order, unless their names only count them.
fn doubt(wanted: &[String], found: &[String]) -> Option<Doubt> {
    let is_matched = wanted.iter().all(|name| !fields_named(name, found).is_empty());
    (wanted.len() > 1 && !is_matched && !only_count(found.iter())).then(|| Doubt::FieldsInOrder(listed(found)))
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
#[cfg(feature = "arrow")]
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

impl Layout {
    /// Settles which of some named fields each column is read from, and notes those that none is.
    pub(crate) fn bind(&mut self, names: Vec<String>) -> Result<(), Problem> {
        match &self.sources {
            None => {
                self.found.doubt = doubt(&self.names, &names);
                self.sources = Some(match_columns(&self.names, &names)?);
            }
            Some(sources) if self.has_foreign_sources => {
                if match_names(&self.names, &names).is_ok_and(|named| named != *sources) {
                    return Err(Ambiguity::NamesOrNumbers(listed(&names)).into());
                }
            }
            Some(_) => {}
        }
        self.found.names = names;
        self.note_ignored(self.found.names.len());
        Ok(())
    }

    /// Notes the fields that no column is read from, where a row has so many.
    pub(crate) fn note_ignored(&mut self, fields: usize) {
        let describe = |field: usize| match self.found.names.get(field) {
            Some(name) if !name.is_empty() => format!("`{}`", name.escape_debug()),
            _ => format!("field {}", field + 1),
        };
        let mut ignored = (0..fields).filter(|&field| self.kind_of_field(field).is_none()).map(describe);
        let mut shown: Vec<String> = ignored.by_ref().take(LISTED).collect();
        shown.extend(ignored.next().map(|_| "...".into()));
        self.found.ignored = (!shown.is_empty()).then(|| shown.join(", ").into());
    }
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
        assert!(matched("year,amount", "amount_usd,fiscal_year").unwrap_err().contains("no field is named `year`"));
        assert_eq!(matched("year,amount", "fiscal_year,amount_usd"), Ok(vec![0, 1]));
        assert!(matched("x,y", "id,src,dst").unwrap_err().contains("no field is named `x`"));
        assert!(matched("x,y", "x,__index_level_0__").unwrap_err().contains("no field is named `y`"));
        assert!(matched("x,y", "x,y,x").unwrap_err().contains("which field is `x`"));
        assert!(matched("x,X", "x,z").unwrap_err().contains("which field is `X`"));
    }
}
