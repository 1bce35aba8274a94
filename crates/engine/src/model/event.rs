//! The log's entries. An event holds no free text from an agent and no request hash: those are
//! content, stored beside the log, of which the event holds salted digests.

use std::{collections::BTreeMap, net::IpAddr};

use serde::{Deserialize, Serialize};
use serde_json::json;
use twokey_core::{
    AgentCode, AgentId, AgentVersion, AllowanceId, AllowanceScope, Band, BatchId, Change, Channel,
    ChannelId, Choice, CompletionStatus, Credential, CredentialId, Environment, Grant, GrantId,
    GroupId, GroupName, Key, KeyId, Label, Outcome, PasskeyId, Prohibition, ProhibitionId,
    ProposalId, ReasonCode, RequestId, ReviewDecision, ReviewMode, Risk, Role, Rule, RuleId,
    Ruling, SessionId, SignInId, SignInMethod, Signal, State, TemplateDefinition, TemplateName,
    Time, Token, TokenId, Tokens, ToolName, ToolPattern, User, UserId, Username, json::canonical,
};
use twokey_policy::{AllowanceUse, Seq, Terms};

use super::{governance::Governance, settings::logged::LoggedSettings, sign_in::Failures};

/// Raised when a reader of old events would misread new ones.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Actor {
    /// Twokey itself, as when a deadline passes.
    System,
    /// Someone with a command on the server's machine.
    Machine,
    Agent {
        agent_id: AgentId,
        key_id: Option<KeyId>,
        credential_id: Option<CredentialId>,
    },
    Person {
        user_id: UserId,
        username: Username,
        token_id: Option<TokenId>,
    },
}

impl Actor {
    pub fn of(user: &User) -> Self {
        Self::Person { user_id: user.id, username: user.username.clone(), token_id: None }
    }

    pub fn name(&self, governance: &Governance) -> String {
        match self {
            Self::System => "Twokey".into(),
            Self::Machine => "The server's machine".into(),
            Self::Agent { agent_id, .. } => governance
                .agent(*agent_id)
                .map_or("The agent".into(), |agent| agent.code.to_string()),
            Self::Person { username, .. } => username.to_string(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", content = "data")]
pub enum EventKind {
    #[serde(rename = "user.created")]
    UserCreated(User),
    #[serde(rename = "user.disabled")]
    UserDisabled { user_id: UserId },
    #[serde(rename = "sign_in.started")]
    SignedIn { method: SignInMethod },
    #[serde(rename = "sign_in.ended")]
    SignedOut {},
    #[serde(rename = "sign_in.failed")]
    SignInsFailed(Failures),
    #[serde(rename = "user.enabled")]
    UserEnabled { user_id: UserId },
    #[serde(rename = "user.roles_changed")]
    RolesChanged { user_id: UserId, roles: Vec<Role> },
    #[serde(rename = "user.password_reset")]
    PasswordReset { user_id: UserId },
    #[serde(rename = "user.password_changed")]
    PasswordChanged {},
    #[serde(rename = "user.link_issued")]
    LinkIssued { user_id: UserId, expires_at: Time },
    #[serde(rename = "user.link_used")]
    LinkUsed { method: SignInMethod },
    #[serde(rename = "user.passkey_added")]
    PasskeyAdded { passkey_id: PasskeyId, name: Label },
    #[serde(rename = "user.passkey_removed")]
    PasskeyRemoved { passkey_id: PasskeyId, name: Label },
    #[serde(rename = "user.provider_connected")]
    ProviderConnected {},
    #[serde(rename = "user.confirmed")]
    UserConfirmed { user_id: UserId },
    #[serde(rename = "sign_in.revoked")]
    SignInRevoked { sign_in_id: SignInId },
    #[serde(rename = "group.created")]
    GroupCreated { group_id: GroupId, name: GroupName },
    #[serde(rename = "group.deleted")]
    GroupDeleted { group_id: GroupId, name: GroupName },
    #[serde(rename = "group.joined")]
    GroupJoined { user_id: UserId, group: GroupName },
    #[serde(rename = "group.left")]
    GroupLeft { user_id: UserId, group: GroupName },
    #[serde(rename = "channel.created")]
    ChannelCreated(Channel),
    #[serde(rename = "channel.changed")]
    ChannelChanged { channel: Channel, new_destination: bool },
    #[serde(rename = "channel.deleted")]
    ChannelDeleted { channel_id: ChannelId, name: Label },
    #[serde(rename = "channel.tested")]
    ChannelTested { channel_id: ChannelId, name: Label },
    #[serde(rename = "token.created")]
    TokenCreated(Token),
    #[serde(rename = "token.revoked")]
    TokenRevoked { token_id: TokenId },
    #[serde(rename = "agent.created")]
    AgentCreated(AgentVersion),
    #[serde(rename = "agent.revised")]
    AgentRevised(AgentVersion),
    #[serde(rename = "agent.transitioned")]
    AgentTransitioned(AgentVersion),
    #[serde(rename = "agent.transferred")]
    AgentTransferred(AgentVersion),
    /// The events of its agents' grants follow.
    #[serde(rename = "template.saved")]
    TemplateSaved { template: TemplateDefinition, version: u32, changes: Vec<Change> },
    #[serde(rename = "template.deleted")]
    TemplateDeleted { name: TemplateName },
    #[serde(rename = "device.confirmed")]
    DeviceConfirmed { name: Label, address: IpAddr },
    #[serde(rename = "device.denied")]
    DeviceDenied { name: Label, address: IpAddr },
    #[serde(rename = "rule.created")]
    RuleCreated(Rule),
    #[serde(rename = "rule.revoked")]
    RuleRevoked {
        rule_id: RuleId,
        /// Another rule asks as much of all its calls.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        upheld: bool,
    },
    #[serde(rename = "prohibition.created")]
    ProhibitionCreated(Prohibition),
    #[serde(rename = "prohibition.revoked")]
    ProhibitionRevoked { prohibition_id: ProhibitionId },
    #[serde(rename = "proposal.created")]
    ProposalCreated {
        proposal_id: ProposalId,
        operation: String,
        proposal_hash: String,
        changes: Vec<Change>,
        reasons: Vec<String>,
        expires_at: Time,
    },
    /// The events of an approved change follow, in its proposer's name.
    #[serde(rename = "proposal.voted")]
    ProposalVoted {
        proposal_id: ProposalId,
        decision: Choice,
        signed_in_with: SignInMethod,
        comment: Option<String>,
    },
    #[serde(rename = "proposal.cancelled")]
    ProposalCancelled { proposal_id: ProposalId },
    #[serde(rename = "proposal.expired")]
    ProposalExpired { proposal_id: ProposalId },
    #[serde(rename = "proposal.outdated")]
    ProposalOutdated { proposal_id: ProposalId },
    #[serde(rename = "credential.issued")]
    CredentialIssued(Credential),
    #[serde(rename = "credential.revoked")]
    CredentialRevoked { credential_id: CredentialId },
    #[serde(rename = "credential.revoked_all")]
    CredentialsRevoked {},
    #[serde(rename = "bearer.refused")]
    BearerRefused { id: String, expired: bool },
    #[serde(rename = "grant.created")]
    GrantCreated {
        #[serde(flatten)]
        grant: Grant,
        /// A sentence for each way in which it could. Release 0.1.0 did not work this out.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        loosens: Option<Vec<String>>,
    },
    #[serde(rename = "grant.revoked")]
    GrantRevoked {
        grant_id: GrantId,
        tool: ToolPattern,
        /// A looser grant takes over some of its calls.
        uncovers: bool,
    },
    #[serde(rename = "key.created")]
    KeyCreated(Key),
    #[serde(rename = "key.revoked")]
    KeyRevoked { key_id: KeyId },
    /// Those that are new, or have changed while no grant covered them.
    #[serde(rename = "tool.reported")]
    ToolsReported { tools: Vec<ToolName> },
    /// With `is_accepted`, back to a definition that was.
    #[serde(rename = "tool.changed")]
    ToolChanged { tool: ToolName, digest: String, is_accepted: bool },
    #[serde(rename = "tool.accepted")]
    ToolAccepted { tool: ToolName, digest: String },
    #[serde(rename = "tool.forgotten")]
    ToolForgotten { tool: ToolName, was_granted: bool },
    #[serde(rename = "request.created")]
    RequestCreated {
        #[serde(rename = "agent_code")]
        agent: AgentCode,
        environment: Environment,
        /// `None` if policy denied the call.
        grant_id: Option<GrantId>,
        terms: Option<Terms>,
        #[serde(rename = "on_behalf_of_id")]
        on_behalf_of: Option<UserId>,
        batch_id: Option<BatchId>,
        /// The allowances that stood in for its approval.
        #[serde(rename = "allowances")]
        cover: Vec<AllowanceUse>,
        allowed_by: Vec<Username>,
        review: Option<ReviewMode>,
    },
    #[serde(rename = "request.files_wanted")]
    FilesWanted { count: usize },
    #[serde(rename = "request.files_supplied")]
    FilesSupplied { count: usize },
    #[serde(rename = "request.reviewed")]
    RequestReviewed {
        mode: ReviewMode,
        decision: Option<ReviewDecision>,
        ruling: Ruling,
        tokens: Tokens,
    },
    #[serde(rename = "request.rechecked")]
    RequestRechecked { grant_id: Option<GrantId>, terms: Option<Terms> },
    #[serde(rename = "request.voted")]
    RequestVoted {
        decision: Choice,
        roles: Vec<Role>,
        signed_in_with: SignInMethod,
        passkey_id: Option<PasskeyId>,
    },
    #[serde(rename = "request.edited")]
    RequestEdited { grant_id: Option<GrantId>, terms: Option<Terms> },
    #[serde(rename = "request.group_escalated")]
    RequestEscalated { groups: Vec<GroupName> },
    #[serde(rename = "request.expiring")]
    RequestExpiring {},
    #[serde(rename = "request.revealed")]
    SecretsRevealed { count: usize },
    #[serde(rename = "request.extended")]
    RequestExtended {},
    #[serde(rename = "request.expired")]
    RequestExpired {},
    #[serde(rename = "request.cancelled")]
    RequestCancelled {},
    #[serde(rename = "request.consumed")]
    RequestConsumed { repeated: bool },
    #[serde(rename = "request.consume_refused")]
    ConsumeRefused { outcome: Outcome },
    #[serde(rename = "request.claimed")]
    RequestClaimed { signed_in_with: SignInMethod },
    #[serde(rename = "request.completed")]
    RequestCompleted { status: CompletionStatus },
    #[serde(rename = "request.confirmed")]
    RequestConfirmed { batch_id: BatchId, signed_in_with: SignInMethod },
    #[serde(rename = "batch.created")]
    BatchCreated { batch_id: BatchId, request_ids: Vec<RequestId>, confirmation_required: bool },
    #[serde(rename = "batch.voted")]
    BatchVoted { batch_id: BatchId, decision: Choice, signed_in_with: SignInMethod },
    #[serde(rename = "allowance.created")]
    AllowanceCreated {
        allowance_id: AllowanceId,
        scope: AllowanceScope,
        risk: Risk,
        expires_at: Time,
        max_uses: Option<u32>,
    },
    #[serde(rename = "allowance.revoked")]
    AllowanceRevoked { allowance_id: AllowanceId },
    #[serde(rename = "remembered.created")]
    RememberedCreated { remembered_id: AllowanceId, effect: twokey_core::EffectKind, risk: Risk },
    #[serde(rename = "remembered.revoked")]
    RememberedRevoked { remembered_id: AllowanceId },
    #[serde(rename = "session.started")]
    SessionStarted { resumes: Option<SessionId> },
    #[serde(rename = "session.signalled")]
    SessionSignalled(Signal),
    #[serde(rename = "session.escalated")]
    SessionEscalated {},
    #[serde(rename = "session.blocked")]
    SessionBlocked {},
    #[serde(rename = "session.reset")]
    SessionReset { score_before: f64, reason: String },
    #[serde(rename = "session.ended")]
    SessionEnded {},
    #[serde(rename = "request.erased")]
    RequestErased {
        /// Null if its time to be kept was over.
        reason: Option<String>,
    },
    /// The comment on its batch, which went with the content of another of the batch's requests.
    #[serde(rename = "request.comment_erased")]
    CommentErased { erased_request_id: RequestId },
    /// `request_id` is set for a receipt.
    #[serde(rename = "log.downloaded")]
    Downloaded { file: String, exact_content: bool, request_id: Option<RequestId> },
    #[serde(rename = "clock.set_back")]
    ClockSetBack { seconds: i64, accepted: bool },
    #[serde(rename = "settings.changed")]
    SettingsChanged { settings: Box<LoggedSettings>, changed: Vec<String>, loosens: bool },
    #[serde(rename = "database.pruned")]
    Pruned { retention_days: u32, requests: usize, sessions: u64 },
    #[serde(rename = "database.archived")]
    Archived(super::archive::ArchiveFile),
    #[serde(rename = "database.restored")]
    Restored { last_event_at: Time },
    #[serde(rename = "database.moved")]
    Moved {},
}

impl EventKind {
    /// Those of the families `group`, `key`, `token` and `user`.
    pub fn changes_access(&self) -> bool {
        matches!(
            self,
            Self::GroupCreated { .. }
                | Self::GroupDeleted { .. }
                | Self::GroupJoined { .. }
                | Self::GroupLeft { .. }
                | Self::KeyCreated(_)
                | Self::KeyRevoked { .. }
                | Self::TokenCreated(_)
                | Self::TokenRevoked { .. }
                | Self::UserCreated(_)
                | Self::UserDisabled { .. }
                | Self::UserEnabled { .. }
                | Self::UserConfirmed { .. }
                | Self::RolesChanged { .. }
                | Self::PasswordReset { .. }
                | Self::PasswordChanged {}
                | Self::LinkIssued { .. }
                | Self::LinkUsed { .. }
                | Self::PasskeyAdded { .. }
                | Self::PasskeyRemoved { .. }
                | Self::ProviderConnected {}
        )
    }
    pub fn changes_policy(&self) -> bool {
        matches!(
            self,
            Self::GrantCreated { .. }
                | Self::GrantRevoked { .. }
                | Self::RuleCreated(_)
                | Self::RuleRevoked { .. }
                | Self::TemplateSaved { .. }
                | Self::TemplateDeleted { .. }
                | Self::ProhibitionCreated(_)
                | Self::ProhibitionRevoked { .. }
        )
    }
}

/// The request that an event is about, as the event left it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RequestSnapshot {
    pub id: RequestId,
    pub tool: ToolName,
    pub approvals: u8,
    pub approvals_required: u8,
    /// Those that may vote on it.
    pub groups: Vec<GroupName>,
    pub state_before: Option<State>,
    pub state: State,
    pub reason_code: ReasonCode,
    pub expires_at: Time,
}

/// The session that an event happened in, as the event left it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SessionSnapshot {
    pub id: SessionId,
    pub score: f64,
    pub band: Band,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    pub seq: Seq,
    pub at: Time,
    pub actor: Actor,
    #[serde(flatten)]
    pub event_kind: EventKind,
    /// Why a person changed a grant, a rule or a prohibition, if they said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub agent_id: Option<AgentId>,
    pub request: Option<RequestSnapshot>,
    pub session: Option<SessionSnapshot>,
    /// For each part of the content, SHA-256 of its salt and then its text.
    pub content: BTreeMap<String, String>,
}

pub struct EncodedEvent {
    pub kind: String,
    /// The exact text that is stored.
    pub body: String,
}

impl Event {
    pub fn request_id(&self) -> Option<RequestId> {
        match &self.event_kind {
            EventKind::SessionSignalled(signal) => signal.request_id,
            _ => self.request.as_ref().map(|request| request.id),
        }
    }

    pub fn tool(&self) -> Option<&ToolName> {
        match &self.event_kind {
            EventKind::SessionSignalled(signal) => signal.tool.as_ref(),
            _ => self.request.as_ref().map(|request| &request.tool),
        }
    }

    pub fn tool_or_pattern(&self) -> Option<&str> {
        match &self.event_kind {
            EventKind::GrantCreated { grant: Grant { tool, .. }, .. }
            | EventKind::GrantRevoked { tool, .. }
            | EventKind::ProhibitionCreated(Prohibition { tool, .. }) => Some(tool.as_str()),
            _ => self.tool().map(ToolName::as_str),
        }
    }

    /// Whom it is about, if that is not who acted.
    pub fn subject(&self) -> Option<UserId> {
        let subject = match &self.event_kind {
            EventKind::UserCreated(User { id: user_id, .. })
            | EventKind::UserDisabled { user_id }
            | EventKind::UserEnabled { user_id }
            | EventKind::UserConfirmed { user_id }
            | EventKind::RolesChanged { user_id, .. }
            | EventKind::LinkIssued { user_id, .. }
            | EventKind::GroupJoined { user_id, .. }
            | EventKind::GroupLeft { user_id, .. }
            | EventKind::PasswordReset { user_id } => Some(*user_id),
            EventKind::RequestCreated { on_behalf_of, cover, .. } => {
                on_behalf_of.or(cover.last().map(|allowance| allowance.user_id))
            }
            _ => None,
        };
        subject.filter(|subject| Some(*subject) != self.person())
    }

    /// Who acted, or whose allowance did.
    pub fn person(&self) -> Option<UserId> {
        match (&self.actor, &self.event_kind) {
            (Actor::Person { user_id, .. }, _) => Some(*user_id),
            (_, EventKind::RequestCreated { cover, .. }) => {
                cover.first().map(|allowance| allowance.user_id)
            }
            _ => None,
        }
    }

    pub fn encode(&self) -> EncodedEvent {
        let mut event = json!(self);
        if let Some(fields) = event.as_object_mut() {
            fields.insert("v".into(), FORMAT.into());
        }
        let kind = event.get("kind").and_then(|kind| kind.as_str()).unwrap_or_default();
        EncodedEvent { kind: kind.to_owned(), body: canonical(&event) }
    }
}
