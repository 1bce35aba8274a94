//! Groups of people, and who of them decides a call.

use serde::{Deserialize, Serialize};

use crate::{Count, GroupId, GroupName, Items, Seconds, Time, Username};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Group {
    pub id: GroupId,
    pub name: GroupName,
    /// Only those with the operator role can vote.
    pub members: Vec<Username>,
    pub created_at: Time,
}

pub type Members = Items<Username, 0, 5000>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewGroup {
    pub name: GroupName,
    pub members: Option<Members>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct MemberChange {
    pub group_id: GroupId,
    pub add: Option<Members>,
    /// Their votes stop counting on requests that are not yet consumed.
    pub remove: Option<Members>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GroupRef {
    pub group_id: GroupId,
}

/// Who decides under a grant or a rule. Any of these makes a call need a person.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Approvers {
    /// Only its members may vote. By default all operators.
    pub group: Option<GroupName>,
    /// How many must approve. By default one, or two under dual control.
    pub quorum: Option<Count<5>>,
    /// The agent's owner may not vote.
    pub exclude_owner: Option<bool>,
    /// A second group, whose members may vote too once `escalate_after_seconds` have passed.
    pub escalate_to: Option<GroupName>,
    pub escalate_after_seconds: Option<Seconds>,
}

impl Approvers {
    /// `None` if it asks nothing.
    pub fn tidied(self) -> Option<Self> {
        let tidied =
            Self { exclude_owner: self.exclude_owner.filter(|excludes| *excludes), ..self };
        if tidied == Self::default() { None } else { Some(tidied) }
    }

    pub fn groups(&self) -> impl Iterator<Item = &GroupName> {
        self.group.iter().chain(&self.escalate_to)
    }

    pub fn least(&self) -> u8 {
        self.quorum.map_or(1, |quorum| quorum.get() as u8)
    }

    /// Such as "2 of sre, not the owner, then leads after 600 s". `least` is what is asked anyway.
    pub fn in_words(&self, least: u8) -> String {
        let count = self.least().max(least);
        let mut words = match &self.group {
            Some(group) => format!("{count} of {group}"),
            None if count == 1 => "1 operator".to_owned(),
            None => format!("{count} operators"),
        };
        if self.exclude_owner.is_some() {
            words += ", not the agent's owner";
        }
        if let Some(group) = &self.escalate_to
            && let Some(after) = self.escalate_after_seconds
        {
            words += &format!(", also {group} after {} s", after.get());
        }
        words
    }
}

/// What one group owes a request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupDemand {
    pub group: GroupName,
    pub approvals: u8,
    pub approvals_required: u8,
    pub escalate_to: Option<GroupName>,
    /// Set while the request is pending and has yet to escalate.
    pub escalates_at: Option<Time>,
    /// Whether the second group may vote too.
    pub has_escalated: bool,
}
