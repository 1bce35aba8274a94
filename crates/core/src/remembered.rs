//! What a person has let pass in an agent's later sessions.

use serde::{Deserialize, Serialize};

use crate::{
    AgentId, AllowanceId, Domain, EffectKind, Environment, RequestId, Risk, Time, Username,
};

/// How long one lasts after its last use.
pub const REMEMBERED_DAYS: u16 = 30;

/// One thing that a call needs leave for, and that could be remembered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Need {
    pub effect: EffectKind,
    /// Such as `cargo test`. For files, `FOLDER/` is all below a folder, and `FOLDER/*` what is directly in it.
    pub subject: String,
}

impl Need {
    pub fn covers(&self, other: &Self) -> bool {
        let is_folder = matches!(self.effect, EffectKind::ReadOutside | EffectKind::WriteOutside)
            && self.subject.ends_with('/');
        self.effect == other.effect
            && (self.subject == other.subject
                || is_folder && other.subject.starts_with(&self.subject))
    }
}

impl std::fmt::Display for Need {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let subject = &self.subject;
        match self.effect {
            EffectKind::ReadOutside => write!(f, "reading {subject}"),
            EffectKind::WriteOutside => write!(f, "writing {subject}"),
            EffectKind::RunProjectCode => write!(f, "{subject} (runs project code)"),
            _ => f.write_str(subject),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Remembered {
    pub id: AllowanceId,
    pub agent_id: AgentId,
    /// The request whose approval it came with.
    pub request_id: RequestId,
    #[serde(flatten)]
    pub need: Need,
    /// The main worktree, on the agent's machine.
    pub repository: String,
    pub domain: Domain,
    pub environment: Environment,
    /// It covers calls up to this risk.
    pub risk: Risk,
    pub remembered_by: Username,
    pub created_at: Time,
    pub last_used_at: Option<Time>,
    /// Each use moves it on.
    pub lapses_at: Time,
    pub uses: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RememberedRef {
    pub id: AllowanceId,
}
