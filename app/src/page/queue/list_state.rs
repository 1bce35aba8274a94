//! Which rows are on screen, and in what order. News from the server changes what a row says at
//! once, but rows come and go only when the page says that it is safe.

use std::collections::{HashMap, HashSet};

use twokey_core::{QueueRow, RequestId, State};

/// How long a row that has left the view stays, marked, once the list is free to move.
const LINGER_MS: i64 = 15_000;

#[derive(Clone, Default, PartialEq)]
pub struct ListState {
    shown: Vec<RequestId>,
    /// The view's rows in the server's order.
    wanted: Vec<RequestId>,
    rows: HashMap<RequestId, QueueRow>,
    left_at: HashMap<RequestId, i64>,
    /// Those that have come since the list was first shown, and have not been opened.
    arrivals: HashSet<RequestId>,
}

impl ListState {
    pub fn new(rows: Vec<QueueRow>) -> Self {
        let mut list_state = Self::default();
        list_state.receive(rows, 0);
        list_state.refresh();
        list_state.arrivals.clear();
        list_state
    }

    pub fn shown(&self) -> &[RequestId] {
        &self.shown
    }

    pub fn row(&self, id: RequestId) -> Option<&QueueRow> {
        self.rows.get(&id)
    }

    /// Without those that have left the view, such as one that this person has just approved.
    pub fn pending(&self) -> impl Iterator<Item = &QueueRow> {
        self.shown
            .iter()
            .filter_map(|id| self.row(*id))
            .filter(|row| row.in_view && row.state == State::PendingApproval)
    }

    /// How many rows are waiting to be shown.
    pub fn held(&self) -> usize {
        let shown: HashSet<_> = self.shown.iter().collect();
        self.wanted.iter().filter(|id| !shown.contains(id)).count()
    }

    pub fn is_clear(&self) -> bool {
        self.wanted.is_empty()
    }

    pub fn receive(&mut self, rows: Vec<QueueRow>, now: i64) {
        self.wanted = rows.iter().filter(|row| row.in_view).map(|row| row.id).collect();
        let shown: HashSet<_> = self.shown.iter().collect();
        self.arrivals.extend(self.wanted.iter().filter(|id| !shown.contains(id)));
        self.rows.retain(|id, _| shown.contains(id));
        self.rows.extend(rows.into_iter().map(|row| (row.id, row)));

        let wanted: HashSet<_> = self.wanted.iter().collect();
        self.arrivals.retain(|id| wanted.contains(id));
        let left = self.shown.iter().filter(|id| !wanted.contains(id));
        self.left_at = left.map(|id| (*id, self.left_at.get(id).copied().unwrap_or(now))).collect();
    }

    /// Shows exactly what the server lists.
    pub fn refresh(&mut self) {
        self.shown.clone_from(&self.wanted);
        self.left_at.clear();
    }

    /// Puts each new row after the one that the server lists before it, and drops rows that have
    /// lingered long enough, other than the selected one. Returns whether anything changed.
    pub fn settle(&mut self, selected: Option<RequestId>, now: i64) -> bool {
        let before = self.shown.clone();
        let is_stale =
            |id: &RequestId| self.left_at.get(id).is_some_and(|left| now - left >= LINGER_MS);
        self.shown.retain(|id| Some(*id) == selected || !is_stale(id));

        let shown: HashSet<_> = self.shown.iter().copied().collect();
        let mut previous = None;
        for id in &self.wanted {
            if !shown.contains(id) {
                let index = self
                    .shown
                    .iter()
                    .position(|shown| Some(shown) == previous)
                    .map_or(0, |index| index + 1);
                self.shown.insert(index, *id);
            }
            previous = Some(id);
        }
        self.shown != before
    }

    pub fn after(&self, selected: Option<RequestId>) -> Option<RequestId> {
        self.shown.get(self.index_of(selected).map_or(0, |index| index + 1)).copied()
    }

    pub fn note_opened(&mut self, id: Option<RequestId>) {
        self.arrivals.retain(|arrival| Some(*arrival) != id);
    }

    pub fn first_unopened_arrival(&self) -> Option<RequestId> {
        self.shown.iter().copied().find(|id| self.arrivals.contains(id))
    }

    pub fn before(&self, selected: Option<RequestId>) -> Option<RequestId> {
        self.shown
            .get(self.index_of(selected).map_or(Some(0), |index| index.checked_sub(1))?)
            .copied()
    }

    /// The next row that is still in the view and pending, wrapping around.
    pub fn next_undecided(&self, selected: Option<RequestId>) -> Option<RequestId> {
        let start = self.index_of(selected).map_or(0, |index| index + 1);
        let onwards = self.shown.iter().cycle().skip(start).take(self.shown.len());
        let waits = |row: &&QueueRow| {
            row.in_view && row.state == State::PendingApproval && Some(row.id) != selected
        };
        onwards.filter_map(|id| self.row(*id)).find(waits).map(|row| row.id)
    }

    pub fn index_of(&self, id: Option<RequestId>) -> Option<usize> {
        self.shown.iter().position(|shown| Some(*shown) == id)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn id(number: u8) -> RequestId {
        format!("{number:032}").parse().unwrap()
    }

    fn rows(in_view: &[u8], left: &[u8]) -> Vec<QueueRow> {
        let row = |number: &u8| {
            let row = json!({
                "id": id(*number), "in_view": in_view.contains(number), "agent_code": "BOT", "tool": "t",
                "listing": {"request_hash": "", "headline": ""}, "environment": "test",
                "state": "pending_approval", "reason_code": "approval_required", "approvals": 0, "escalated": false, "approvals_required": 1,
                "over_budget": false,
                "created_at": "2030-01-01T00:00:00Z", "expires_at": "2030-01-01T00:05:00Z",
            });
            serde_json::from_value(row).unwrap()
        };
        in_view.iter().chain(left).map(row).collect()
    }

    #[test]
    fn news_alone_moves_no_row() {
        let mut list_state = ListState::new(rows(&[1, 2, 3], &[]));
        list_state.receive(rows(&[4, 3, 1], &[2]), 0);
        assert_eq!(list_state.shown(), [1, 2, 3].map(id));
        assert_eq!(list_state.held(), 1);
        assert_eq!(list_state.next_undecided(Some(id(1))), Some(id(3)));
    }

    #[test]
    fn settling_admits_new_rows_and_later_drops_those_that_left() {
        let mut list_state = ListState::new(rows(&[1, 2, 3], &[]));
        list_state.receive(rows(&[4, 1, 5], &[2, 3]), 0);
        assert!(list_state.settle(None, 0));
        assert_eq!(list_state.shown(), [4, 1, 5, 2, 3].map(id));
        assert!(!list_state.settle(None, LINGER_MS - 1));
        assert!(list_state.settle(Some(id(3)), LINGER_MS));
        assert_eq!(list_state.shown(), [4, 1, 5, 3].map(id));
    }
}
