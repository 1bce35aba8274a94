//! Where notifications go, and what became of them.

use serde::{Deserialize, Serialize};

use crate::{
    AgentCode, AgentId, ChannelId, Count, DeliveryId, Environment, GroupName, Items, Label,
    PageSize, Risk, Secret, Time,
};

words! {
    /// Later releases may add topics.
    Topic {
        NeedsApproval = "needs_approval",
        NeedsSecondApproval = "needs_second_approval",
        Expiring = "expiring",
        /// A request that waited for people no longer does.
        Decided = "decided",
        SessionBlocked = "session_blocked",
        /// A change waits for another admin.
        Proposal = "proposal",
        /// An account, role, group, key or token has changed.
        AccessChange = "access_change",
        /// For webhooks and email only.
        Checkpoint = "checkpoint",
        /// Every event of the log, in order. For webhooks only.
        Event = "event",
    }
}

impl Topic {
    /// Those of a channel that names none.
    pub const USUAL: [Self; 5] = [
        Self::NeedsApproval,
        Self::NeedsSecondApproval,
        Self::Expiring,
        Self::SessionBlocked,
        Self::Proposal,
    ];
}

words! {
    ChannelKind {
        Webhook = "webhook",
        Slack = "slack",
        Ntfy = "ntfy",
        Email = "email",
    }
}

words! {
    #[derive(Default)]
    MailSecurity {
        /// Required, on port 587 by default.
        #[default]
        StartTls = "starttls",
        /// From the start, on port 465 by default.
        Tls = "tls",
        /// On port 25 by default. No password is sent this way, other than to this machine.
        None = "none",
    }
}

/// All of it is stored encrypted, and none is shown again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Destination {
    Webhook {
        url: Secret,
        /// `whsec_` and 24 to 64 bytes in base64. By default Twokey makes one.
        secret: Option<Secret>,
    },
    Slack {
        /// An incoming webhook's.
        url: Secret,
    },
    Ntfy {
        /// The server's, without a topic.
        url: Secret,
        topic: Secret,
        token: Option<Secret>,
    },
    Email(MailServer),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct MailServer {
    pub host: Label,
    pub port: Option<Count<65535>>,
    pub security: Option<MailSecurity>,
    pub username: Option<Label>,
    pub password: Option<Secret>,
    pub from: Label,
    pub to: Items<Label, 1, 50>,
}

/// Which requests a channel hears of. An empty list is no filter.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Route {
    pub agent_ids: Vec<AgentId>,
    pub environments: Vec<Environment>,
    pub risks: Vec<Risk>,
    /// Requests that these groups may vote on.
    pub groups: Vec<GroupName>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Channel {
    pub id: ChannelId,
    pub name: Label,
    pub kind: ChannelKind,
    /// The destination's host, and for email its recipients.
    pub target: String,
    pub topics: Vec<Topic>,
    pub route: Route,
    pub summaries: bool,
    pub checkpoint_minutes: u32,
    pub enabled: bool,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewChannel {
    pub name: Label,
    pub destination: Destination,
    /// By default all but `decided`, `access_change`, `checkpoint` and `event`.
    pub topics: Option<Items<Topic, 1, 20>>,
    pub route: Option<Route>,
    /// Whether messages quote the agent's summary. By default they do.
    pub summaries: Option<bool>,
    /// By default 60.
    pub checkpoint_minutes: Option<Count<10_080>>,
}

/// What is left out stays as it is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ChannelChange {
    pub channel_id: ChannelId,
    pub name: Option<Label>,
    pub destination: Option<Destination>,
    pub topics: Option<Items<Topic, 1, 20>>,
    pub route: Option<Route>,
    pub summaries: Option<bool>,
    pub checkpoint_minutes: Option<Count<10_080>>,
    /// What happens while it is off is never sent.
    pub enabled: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SavedChannel {
    #[serde(flatten)]
    pub channel: Channel,
    /// A webhook's signing secret, if Twokey has just made it. It is shown this once.
    pub secret: Option<Secret>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ChannelRef {
    pub channel_id: ChannelId,
}

words! {
    DeliveryState {
        /// Yet to be tried, or to be tried again.
        Waiting = "waiting",
        Delivered = "delivered",
        /// A test that failed, a message that was refused three times, or one whose channel was switched off.
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Delivery {
    /// A webhook gets it as `webhook-id`.
    pub id: DeliveryId,
    /// A topic, `digest` or `test`.
    pub about: String,
    pub notices: u32,
    pub state: DeliveryState,
    pub attempts: u32,
    pub created_at: Time,
    pub next_try_at: Option<Time>,
    /// Why the last try failed.
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct DeliveryPaging {
    pub channel_id: ChannelId,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ChannelTest {
    pub delivery: Delivery,
    /// Set if links in messages would not open on another device.
    pub warning: Option<String>,
}

/// All that the settings page shows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChannelsPage {
    pub channels: Vec<(Channel, ChannelActivity)>,
    pub agents: Vec<(AgentId, AgentCode)>,
    pub reviewer_model: Option<Label>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChannelActivity {
    /// The latest, newest first.
    pub deliveries: Vec<Delivery>,
    /// The one that is tried next.
    pub waiting: Option<Delivery>,
    /// How many notices and events wait behind it at least.
    pub backlog: u64,
    /// Why Twokey switched the channel off.
    pub gave_up: Option<String>,
}
