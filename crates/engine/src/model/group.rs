//! A group of approvers as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{Group, GroupId, GroupName, Time};

use super::governance::Governance;

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredGroup {
    pub id: GroupId,
    pub name: GroupName,
    pub created_at: Time,
    pub deleted: bool,
}

impl StoredGroup {
    pub fn with_members(&self, governance: &Governance) -> Group {
        let members = governance.users().filter(|user| user.groups.contains(&self.name));
        let mut members: Vec<_> = members.map(|user| user.username.clone()).collect();
        members.sort();
        Group { id: self.id, name: self.name.clone(), members, created_at: self.created_at }
    }
}
