//! Where the values in a call's arguments came from.

use serde::{Deserialize, Serialize};

use crate::{Label, RequestId, Text, ToolName};

/// What a user has said to an agent. It is not checked for injection, and only keyed digests are kept.
pub type MessageText = Text<0, 1_000_000>;

words! {
    /// What becomes of an `execute` call with an untrusted argument.
    UntrustedArguments {
        /// It needs a person.
        Ask = "ask",
        /// It is marked, and decided like any other.
        Mark = "mark",
    }
}

words! {
    ValueKind {
        /// A mail address.
        Address = "address",
        Link = "link",
        /// That of an account, a card or a telephone, or an id like them.
        Number = "number",
        /// The whole of any other short argument.
        Value = "value",
    }
}

/// An argument that holds something which the user did not give, and the agent read in free text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Untrusted {
    /// Such as `arguments.to[0]`.
    pub path: String,
    pub kind: ValueKind,
    /// The earlier request whose output held it.
    pub request_id: RequestId,
    /// That request's tool.
    pub tool: ToolName,
    /// 1 if that request was the one before.
    pub calls_ago: u32,
    /// False if that output was too large to remember or has been erased, and so only may have held it.
    pub certain: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Provenance {
    pub untrusted: Vec<Untrusted>,
    /// The paths of the arguments that the user gave. `None` if no message of theirs is known.
    pub given: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct UserMessage {
    /// As in `requests/create`. It need not have begun, and the message also counts after it is resumed.
    pub session: Label,
    pub text: MessageText,
}
