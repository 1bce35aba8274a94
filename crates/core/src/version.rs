use serde::{Deserialize, Serialize};

use crate::Label;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "must be a whole number or a text of 1 to 500 characters")]
pub enum Version {
    Number(u64),
    Name(Label),
}
