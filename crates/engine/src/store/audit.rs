//! Finding events by any mix of filters, in bounded time.
//!
//! No planner knows which of several filters is the rarest here, so each index is probed, and the
//! one that reaches furthest back is scanned. The other criteria only filter its rows. A search stops
//! after a window of rows, or of blocks, and the next page goes on from there.

use std::ops::Range;

use sqlx::{AssertSqlSafe, any::AnyArguments, query::QueryScalar};
use twokey_core::{Time, ToolPattern};
use twokey_policy::Seq;

use super::{
    Reader,
    block::{BLOCK, Term},
    column::{from_packed_rows, to_count, to_millis},
    search::{TEXT_TABLES, escaped, pattern_holding},
    visibility,
};
use crate::model::{digest, error::StoreError, request::RequestRecord, visibility::Visibility};

pub const WINDOW: usize = 5000;
/// One more than a page has rows, so that a page is full even if each block has one match.
const WINDOW_OF_BLOCKS: usize = 102;
/// If a search matches more requests than this, it filters events instead of using their index.
const FEW_REQUESTS: usize = 500;
/// A request's events all lie this close to its first, or else its row says so in `late`.
pub(super) const NEAR: Seq = 1000;

/// SQL on an event `e`, with a `?` for each value. It holds no text from outside.
#[derive(Clone)]
pub struct Criterion {
    /// Set if an index can serve it.
    indexed: Option<IndexScan>,
    /// Set if the index of blocks can, which then has its values.
    term: Option<Term>,
    /// The same condition, written so that no index of events serves it.
    unindexed: String,
    values: Vec<String>,
}

/// The parts of a query that reads events through one index.
#[derive(Clone)]
struct IndexScan {
    tables: &'static str,
    /// The column that numbers the events.
    seq: &'static str,
    condition: String,
}

impl IndexScan {
    fn of_events(condition: String) -> Self {
        Self { tables: "events e", seq: "e.seq", condition }
    }
}

impl Criterion {
    pub fn one_of(column: &'static str, values: Vec<String>) -> Self {
        // No event has an empty value, and `IN ()` is an error.
        let values = if values.is_empty() { vec![String::new()] } else { values };
        let list = vec!["?"; values.len()].join(", ");
        let condition = format!("e.{column} IS NOT NULL AND e.{column} IN ({list})");
        Self {
            indexed: Some(IndexScan::of_events(condition)),
            term: None,
            unindexed: format!("e.{column} || '' IN ({list})"),
            values,
        }
    }

    pub fn has(term: Term, values: Vec<String>) -> Self {
        Self { indexed: None, term: Some(term), ..Self::one_of(term.column(), values) }
    }

    pub fn has_tool(tool: &ToolPattern) -> Self {
        if tool.is_exact() {
            return Self::has(Term::Tool, vec![tool.to_string()]);
        }
        let mut sql = "e.tool || '' LIKE ? ESCAPE '!'".to_owned();
        let mut values = vec![escaped(tool.as_str()).replace('*', "%")];
        // SQLite's LIKE does not tell upper case from lower.
        for piece in tool.as_str().split('*').filter(|piece| !piece.is_empty()) {
            sql.push_str(" AND replace(e.tool, ?, '') <> e.tool");
            values.push(piece.to_owned());
        }
        Self::filter(&sql, values)
    }

    pub fn is_since(time: Time) -> Self {
        Self::filter(&format!("e.at + 0 >= {}", to_millis(time)), Vec::new())
    }

    pub fn is_before(time: Time) -> Self {
        Self::filter(&format!("e.at + 0 < {}", to_millis(time)), Vec::new())
    }

    pub fn is_about_a_request() -> Self {
        Self::filter("e.family IS NULL", Vec::new())
    }

    pub fn is_excepted() -> Self {
        let scan = IndexScan::of_events("e.exception IS NOT NULL".into());
        Self { indexed: Some(scan), ..Self::filter("e.exception || '' <> ''", Vec::new()) }
    }

    pub fn changes_access() -> Self {
        Self::one_of("family", ["group", "key", "token", "user"].map(String::from).into())
    }

    pub fn is_excepted_as(exception: &str) -> Self {
        Self::filter("e.exception || '' = ?", vec![exception.into()])
    }

    pub fn is_unreported() -> Self {
        let scan = IndexScan {
            tables: "requests u CROSS JOIN events e",
            seq: "u.unreported",
            condition: "u.unreported IS NOT NULL AND e.seq = u.unreported".into(),
        };
        Self {
            indexed: Some(scan),
            ..Self::filter(
                "EXISTS (SELECT 1 FROM requests u WHERE u.unreported = e.seq)",
                Vec::new(),
            )
        }
    }

    fn is_visible(visible: &Visibility) -> Self {
        Self::filter(&visibility::of_requests(visible, "e.agent_id", "e.request_id"), Vec::new())
    }

    /// `found` are the first of the requests whose row `s` in one of `tables` passes `test`.
    fn of_requests(found: Vec<String>, tables: &[&str], test: &str, value: String) -> Self {
        if found.len() <= FEW_REQUESTS {
            return Self::one_of("request_id", found);
        }
        let tests = tables.iter().map(|table| {
            format!(
                "(SELECT COUNT(*) FROM requests q CROSS JOIN {table} s WHERE q.id = e.request_id AND s.seq = q.seq AND {test}) > 0"
            )
        });
        Self::filter(
            &format!("({})", Vec::from_iter(tests).join(" OR ")),
            vec![value; tables.len()],
        )
    }

    fn filter(sql: &str, values: Vec<String>) -> Self {
        Self { indexed: None, term: None, unindexed: sql.to_owned(), values }
    }
}

/// Events from `first` and below `before` that meet all the criteria of any one alternative.
pub struct EventQuery {
    pub alternatives: Vec<Vec<Criterion>>,
    pub first: Seq,
    pub before: Seq,
}

/// What one window of rows held.
struct WindowMatches {
    /// Newest first.
    numbers: Vec<Seq>,
    /// The lowest number that was looked at.
    floor: Seq,
}

fn query<T>(sql: &str, values: Vec<String>) -> QueryScalar<'static, sqlx::Any, T, AnyArguments>
where
    (T,): for<'row> sqlx::FromRow<'row, sqlx::any::AnyRow>,
{
    let mut pieces = sql.split('?');
    let mut numbered = pieces.next().unwrap_or_default().to_owned();
    for (index, piece) in pieces.enumerate() {
        numbered.push_str(&format!("${}{piece}", index + 1));
    }
    // Each differs in its numbers, so none is worth keeping prepared.
    let mut query = sqlx::query_scalar(AssertSqlSafe(numbered)).persistent(false);
    for value in values {
        query = query.bind(value);
    }
    query
}

/// ` AND …` for each criterion, in its unindexed form. Their values are added to `values`.
fn filters<'a>(criteria: impl Iterator<Item = &'a Criterion>, values: &mut Vec<String>) -> String {
    let mut sql = String::new();
    for criterion in criteria {
        sql.push_str(" AND ");
        sql.push_str(&criterion.unindexed);
        values.extend_from_slice(&criterion.values);
    }
    sql
}

impl Reader {
    /// Events' numbers, newest first, and the number below which to go on if there may be more.
    pub async fn find_events(
        &mut self,
        visible: &Visibility,
        event_query: &EventQuery,
        limit: usize,
    ) -> Result<(Vec<Seq>, Option<Seq>), StoreError> {
        let mut found = Vec::new();
        let mut floor = event_query.first;
        for criteria in &event_query.alternatives {
            let criteria = [criteria.as_slice(), &[Criterion::is_visible(visible)]].concat();
            let window = self.search_window(&criteria, event_query, limit + 1).await?;
            found.extend(window.numbers);
            floor = floor.max(window.floor);
        }
        found.retain(|seq| *seq >= floor);
        found.sort_by(|a, b| b.cmp(a));
        let is_full = found.len() > limit;
        found.truncate(limit);
        let next = if is_full {
            found.last().copied()
        } else if floor > event_query.first {
            Some(floor)
        } else {
            None
        };
        Ok((found, next))
    }

    async fn search_window(
        &mut self,
        criteria: &[Criterion],
        event_query: &EventQuery,
        limit: usize,
    ) -> Result<WindowMatches, StoreError> {
        let EventQuery { first, before, .. } = *event_query;
        let mut floor = before.saturating_sub(to_count(WINDOW)).max(first);
        let mut scan = IndexScan::of_events("1 = 1".into());
        let mut values = Vec::new();
        let mut scanned_position = None;
        for (position, criterion) in criteria.iter().enumerate() {
            let Some(candidate) = &criterion.indexed else { continue };
            let IndexScan { tables, seq, condition } = candidate;
            let sql = format!(
                "SELECT {seq} FROM {tables} WHERE {condition} AND {seq} >= {first} AND {seq} < {before} ORDER BY {seq} DESC LIMIT 1 OFFSET {WINDOW}"
            );
            let reach = query(&sql, criterion.values.clone())
                .fetch_optional(self.db().await?)
                .await?
                .unwrap_or(first);
            if reach <= floor {
                floor = reach;
                scan = candidate.clone();
                values = criterion.values.clone();
                scanned_position = Some(position);
            }
        }
        let terms = criteria
            .iter()
            .filter_map(|criterion| Some((criterion.term?, criterion.values.as_slice())));
        let terms = Vec::from_iter(terms);
        if !terms.is_empty() && (floor > first || scanned_position.is_none()) {
            let blocks = self.blocks_with(&terms, first..before, WINDOW_OF_BLOCKS).await?;
            let reach = match blocks.get(WINDOW_OF_BLOCKS - 1) {
                Some(oldest) => (oldest * BLOCK + 1).max(first),
                None => first,
            };
            if reach <= floor {
                let numbers = self.search_blocks(criteria, &blocks, first..before, limit).await?;
                return Ok(WindowMatches { numbers, floor: reach });
            }
        }

        let IndexScan { tables, seq, condition } = scan;
        let others =
            criteria.iter().enumerate().filter(|(position, _)| Some(*position) != scanned_position);
        let others = filters(others.map(|(_, criterion)| criterion), &mut values);
        let sql = format!(
            "SELECT {seq} FROM {tables} WHERE {condition} AND {seq} >= {floor} AND {seq} < {before}{others} ORDER BY {seq} DESC LIMIT {limit}"
        );
        let numbers: Vec<Seq> = query(&sql, values).fetch_all(self.db().await?).await?;
        Ok(WindowMatches { numbers, floor })
    }

    async fn search_blocks(
        &mut self,
        criteria: &[Criterion],
        blocks: &[i64],
        within: Range<Seq>,
        limit: usize,
    ) -> Result<Vec<Seq>, StoreError> {
        let mut values = Vec::new();
        let conditions = filters(criteria.iter(), &mut values);
        let mut numbers = Vec::new();
        for run in blocks.chunk_by(|newer, older| *newer == older + 1) {
            let (Some(newest), Some(oldest)) = (run.first(), run.last()) else { continue };
            let sql = format!(
                "SELECT e.seq FROM events e WHERE e.seq >= {} AND e.seq < {}{conditions} ORDER BY e.seq DESC LIMIT {}",
                (oldest * BLOCK + 1).max(within.start),
                ((newest + 1) * BLOCK + 1).min(within.end),
                limit - numbers.len()
            );
            numbers.extend(query::<Seq>(&sql, values.clone()).fetch_all(self.db().await?).await?);
            if numbers.len() == limit {
                break;
            }
        }
        Ok(numbers)
    }

    /// Requests made before `below` that have a matching event, newest first, and where to go on.
    pub async fn find_requests(
        &mut self,
        visible: &Visibility,
        event_query: &EventQuery,
        below: Seq,
    ) -> Result<(Vec<RequestRecord>, Option<Seq>), StoreError> {
        let EventQuery { first, before, .. } = event_query;
        let mut values = Vec::new();
        let mut alternatives = Vec::new();
        for criteria in &event_query.alternatives {
            alternatives.push(format!("1 = 1{}", filters(criteria.iter(), &mut values)));
        }
        let floor = below - to_count(WINDOW);
        let is_visible = visibility::of_requests(visible, "r.agent_id", "r.id");
        let sql = format!(
            "SELECT packed FROM requests r WHERE r.seq >= {floor} AND r.seq < {below} AND {is_visible} AND EXISTS (SELECT 1 FROM events e \
             WHERE e.request_id = r.id AND e.seq >= {first} AND e.seq < {before} AND ({})) ORDER BY r.seq DESC",
            alternatives.join(" OR ")
        );
        let records = from_packed_rows(query(&sql, values).fetch_all(self.db().await?).await?)?;
        let next = if floor > 1 { Some(floor) } else { None };
        Ok((records, next))
    }

    /// Reads only the texts that events `within` can have. Also returns how far back it holds.
    pub async fn has_text(
        &mut self,
        text: &str,
        within: Range<Seq>,
    ) -> Result<(Criterion, Seq), StoreError> {
        let test = "s.folded LIKE ? ESCAPE '!'";
        let pattern = pattern_holding(text);
        // A signal about a request is logged just before or after the request's own event.
        let low = within.start - 2 * NEAR;
        let high = within.end + NEAR;
        let selects = TEXT_TABLES.map(|table| {
            format!(
                "SELECT (SELECT id FROM requests r WHERE r.seq = s.seq) FROM {table} s \
                 WHERE s.seq >= {low} AND s.seq < {high} AND {test} UNION ALL \
                 SELECT r.id FROM requests r CROSS JOIN {table} s \
                 WHERE r.late >= {low} AND r.seq + 0 < {low} AND s.seq = r.seq AND {test}"
            )
        });
        let sql = format!("{} LIMIT {}", selects.join(" UNION ALL "), FEW_REQUESTS + 1);
        let patterns = vec![pattern.clone(); 2 * TEXT_TABLES.len()];
        let requests = query(&sql, patterns).fetch_all(self.db().await?).await?;
        let criterion = Criterion::of_requests(requests, &TEXT_TABLES, test, pattern);
        let floor = if criterion.indexed.is_some() { within.start } else { 0 };
        Ok((criterion, floor))
    }

    pub async fn has_correlation_id(&mut self, id: &str) -> Result<Criterion, StoreError> {
        let test = "s.correlation_digest = ?";
        let digest = digest::sha256(&[id.as_bytes()]);
        let sql = format!(
            "SELECT r.id FROM summaries s CROSS JOIN requests r WHERE {test} AND r.seq = s.seq LIMIT {}",
            FEW_REQUESTS + 1
        );
        Ok(Criterion::of_requests(
            query(&sql, vec![digest.clone()]).fetch_all(self.db().await?).await?,
            &["summaries"],
            test,
            digest,
        ))
    }
}
