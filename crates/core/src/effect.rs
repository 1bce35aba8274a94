//! What a coding agent's call would do, as its hook has worked it out.

use serde::{Deserialize, Serialize};

use crate::{ADDED_ARGUMENT, Call};

/// The id of a hook's source is this and the name of its host.
pub const HOOK_SOURCE: &str = "twokey-hook/";
pub const MOST_PARTS: usize = 100;
/// In all the parts of one call.
pub const MOST_EFFECTS: usize = 300;

words! {
    /// Mildest first.
    EffectKind {
        Housekeeping = "housekeeping",
        Read = "read",
        Edit = "edit",
        Write = "write",
        ReadOutside = "read_outside",
        WriteOutside = "write_outside",
        ChangeRepository = "change_repository",
        Fetch = "fetch",
        CallMcpTool = "call_mcp_tool",
        RunProjectCode = "run_project_code",
        Unknown = "unknown",
        ChangeSetup = "change_setup",
        Discard = "discard",
        Delete = "delete",
        Send = "send",
        Publish = "publish",
        ReadSecret = "read_secret",
        RunInlineCode = "run_inline_code",
        RaisePrivileges = "raise_privileges",
        LeaveSandbox = "leave_sandbox",
    }
}

impl EffectKind {
    /// Whether the template for coding agents lets it pass.
    pub fn is_free(self) -> bool {
        self <= Self::Edit
    }

    pub fn is_rememberable(self) -> bool {
        (Self::Write..=Self::RunProjectCode).contains(&self)
    }

    /// To follow the word "It".
    pub fn doing(self) -> &'static str {
        match self {
            Self::Housekeeping => "keeps the host's own notes",
            Self::Read => "only reads",
            Self::Edit => "edits the workspace",
            Self::Write => "writes files",
            Self::ReadOutside => "reads outside the workspace",
            Self::WriteOutside => "writes outside the workspace",
            Self::ChangeRepository => "changes the repository",
            Self::Fetch => "reads from a service",
            Self::CallMcpTool => "calls an MCP tool",
            Self::RunProjectCode => "runs project code",
            Self::Unknown => "does something that is not understood",
            Self::ChangeSetup => "changes what git or the host runs by itself",
            Self::Discard => "discards work",
            Self::Delete => "deletes",
            Self::Send => "sends data out",
            Self::Publish => "publishes",
            Self::ReadSecret => "reads secrets",
            Self::RunInlineCode => "runs code that is not the project's",
            Self::RaisePrivileges => "raises privileges",
            Self::LeaveSandbox => "leaves the sandbox",
        }
    }
}

/// One command of a script, or the whole of any other call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallPart {
    pub text: String,
    /// Gravest first.
    pub effects: Vec<PartEffect>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PartEffect {
    pub effect: EffectKind,
    /// A sentence, for an effect that is not free.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// What it would be remembered by, such as `cargo test`, or `/srv/docs/` for a folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remember: Option<String>,
}

impl Call {
    /// Empty unless a hook has listed them, in a form that this version knows.
    pub fn parts(&self) -> Vec<CallPart> {
        let listed = self.added("parts").and_then(|parts| Vec::<CallPart>::deserialize(parts).ok());
        let is_sound = |parts: &Vec<CallPart>| {
            parts.len() <= MOST_PARTS
                && parts.iter().all(|part| !part.effects.is_empty())
                && parts.iter().map(|part| part.effects.len()).sum::<usize>() <= MOST_EFFECTS
        };
        listed.filter(is_sound).unwrap_or_default()
    }

    /// Those of all its parts, mildest first. Without parts, `unknown`.
    pub fn effects(&self) -> Vec<EffectKind> {
        let mut effects = Vec::from_iter(
            self.parts().into_iter().flat_map(|part| part.effects).map(|found| found.effect),
        );
        if effects.is_empty() {
            effects.push(EffectKind::Unknown);
        }
        effects.sort();
        effects.dedup();
        effects
    }

    pub fn added(&self, name: &str) -> Option<&serde_json::Value> {
        self.arguments.as_ref()?.get(ADDED_ARGUMENT)?.get(name)
    }
}
