use twokey_core::{List, PageSize, Problem};

/// One page of `items`, which come in the order of their ids. The cursor is the last id.
pub fn page<'a, T: Clone + 'a, Id: Ord + std::str::FromStr + ToString>(
    items: impl Iterator<Item = &'a T>,
    id_of: impl Fn(&T) -> Id,
    limit: Option<PageSize>,
    cursor: Option<String>,
) -> Result<List<T>, Problem> {
    let after = read_cursor::<Id>(cursor)?;
    let mut rest = items.filter(|item| after.as_ref().is_none_or(|after| id_of(item) > *after));
    let items: Vec<T> = rest.by_ref().take(limit.unwrap_or_default().get()).cloned().collect();
    let has_more = rest.next().is_some();
    let next_cursor =
        if has_more { items.last().map(|last| id_of(last).to_string()) } else { None };
    Ok(List { items, next_cursor })
}

pub fn read_cursor<T: std::str::FromStr>(cursor: Option<String>) -> Result<Option<T>, Problem> {
    let Some(cursor) = cursor else { return Ok(None) };
    match cursor.parse() {
        Ok(position) => Ok(Some(position)),
        Err(_) => Err(Problem::invalid("cursor", "must be a next_cursor from this list")),
    }
}
