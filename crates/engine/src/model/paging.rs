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
    let next_cursor = rest.next().and(items.last()).map(|last| id_of(last).to_string());
    Ok(List { items, next_cursor })
}

pub fn read_cursor<T: std::str::FromStr>(cursor: Option<String>) -> Result<Option<T>, Problem> {
    let read = cursor.map(|cursor| cursor.parse()).transpose();
    read.map_err(|_| Problem::invalid("cursor", "must be a next_cursor from this list"))
}
