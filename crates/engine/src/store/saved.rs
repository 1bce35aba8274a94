use std::sync::Arc;

use twokey_policy::Seq;

use crate::model::{
    content::{Content, Contents},
    event::EventKind,
    parts::SHOWN_PARTS,
    request::RequestRecord,
};

/// The most content of one request that stays in memory after its commit.
pub const MOST_SHOWN_BYTES: usize = 8 << 10;

/// A request as one event left it.
pub struct Saved {
    pub record: Arc<RequestRecord>,
    /// Its event before that one.
    pub follows: Option<Seq>,
    /// `None` if it is not to be kept.
    pub added: Option<Contents>,
}

impl Saved {
    pub fn new(
        record: Arc<RequestRecord>,
        follows: Option<Seq>,
        event_kind: &EventKind,
        contents: &[Content],
    ) -> Self {
        let shown = || contents.iter().filter(|content| SHOWN_PARTS.contains(&content.name()));
        let is_kept = record.erased_at.is_none()
            && !matches!(event_kind, EventKind::CommentErased { .. })
            && shown().map(Content::bytes).sum::<usize>() <= MOST_SHOWN_BYTES;
        let added =
            if is_kept { record.last_seq().map(|seq| Contents::of(seq, shown())) } else { None };
        Self { record, follows, added }
    }
}
