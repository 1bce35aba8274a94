//! The people who can vote, and since when.

use std::collections::BTreeMap;

use twokey_core::{GroupName, UserId, Username};

/// A place in the log. Unlike clocks, it orders any two things that happened.
pub type Seq = i64;

/// Today's enabled operators.
pub type Operators = BTreeMap<UserId, Operator>;

#[derive(Clone, Debug)]
pub struct Operator {
    pub name: Username,
    /// Whether the account is known to be a separate person.
    pub is_confirmed: bool,
    /// The places in the log at which they became one, and joined each group.
    pub since: Seq,
    pub groups: BTreeMap<GroupName, Seq>,
}

/// Losing the role voids what a person did for good: getting it back gives a later place in the log.
pub fn holds_role_since(user: UserId, seq: Seq, operators: &Operators) -> bool {
    operators.get(&user).is_some_and(|operator| operator.since < seq)
}
