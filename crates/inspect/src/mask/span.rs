use std::ops::Range;

/// Where a secret stands in a text.
pub struct Span {
    pub kind: &'static str,
    pub range: Range<usize>,
}
