//! A group of approvers as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{GroupId, GroupName, Time};

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredGroup {
    pub id: GroupId,
    pub name: GroupName,
    pub created_at: Time,
    pub deleted: bool,
}
