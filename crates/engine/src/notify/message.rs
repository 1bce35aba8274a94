//! What a notification says, whatever carries it.

use std::collections::HashMap;

use serde::Serialize;
use twokey_core::{
    AgentCode, AgentId, Channel, Checkpoint, DeliveryId, Environment, ReasonCode, RequestId, Risk,
    SessionId, State, Time, ToolName, Topic, shorten,
};

use crate::{
    Engine, Error, StoreError,
    model::{
        delivery::{Load, Outgoing, topic_of},
        event::Event,
        parts::Details,
    },
};

const LONGEST_SUMMARY: usize = 200;
const MOST_LINES: usize = 10;

pub struct Message {
    pub id: DeliveryId,
    pub about: String,
    pub at: Time,
    /// Holds none of an agent's free text.
    pub title: String,
    pub url: String,
    pub notices: Vec<Notice>,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Serialize)]
pub struct Notice {
    #[serde(rename = "type")]
    topic: Topic,
    /// The event's number in the log.
    seq: i64,
    at: Time,
    pub title: String,
    /// The agent's own words, on one line.
    pub summary: Option<String>,
    pub url: String,
    agent_id: AgentId,
    agent_code: AgentCode,
    session_id: Option<SessionId>,
    #[serde(flatten)]
    request: Option<About>,
}

#[derive(Serialize)]
struct About {
    request_id: RequestId,
    tool: ToolName,
    environment: Environment,
    risk: Option<Risk>,
    state: State,
    reason_code: ReasonCode,
    approvals: u8,
    approvals_required: u8,
    expires_at: Time,
}

impl Message {
    /// Those that a person is shown, and a line about the rest.
    pub fn listed(&self) -> (impl Iterator<Item = &Notice>, Option<String>) {
        let rest = self.notices.len().checked_sub(MOST_LINES).filter(|rest| *rest > 0);
        (self.notices.iter().take(MOST_LINES), rest.map(|rest| format!("And {rest} more.")))
    }

    pub fn is_urgent(&self) -> bool {
        self.notices.iter().any(|notice| notice.topic != Topic::Decided)
    }

    /// Everything but the title, as plain text.
    pub fn text(&self) -> String {
        let (listed, rest) = self.listed();
        let paragraph = |notice: &Notice| {
            let title = (self.notices.len() > 1).then(|| notice.title.clone());
            Vec::from_iter([title, notice.quote(), Some(notice.url.clone())].into_iter().flatten())
                .join("\n")
        };
        let mut paragraphs: Vec<_> = listed.map(paragraph).chain(rest).collect();
        paragraphs.extend((self.notices.len() != 1).then(|| self.url.clone()));
        paragraphs.join("\n\n")
    }
}

impl Notice {
    pub fn quote(&self) -> Option<String> {
        self.summary
            .as_deref()
            .map(|summary| format!("The agent says: “{}”", without_links(summary)))
    }
}

/// Readers turn a URL into a link, which could pass for ours.
fn without_links(text: &str) -> String {
    let mut text = text.replace("://", "[:]//");
    for (start, _) in text.to_ascii_lowercase().rmatch_indices("www.") {
        text.replace_range(start + 3..start + 4, "[.]");
    }
    text
}

/// Without line breaks, or characters that hide or reorder text.
fn one_line(text: &str) -> Option<String> {
    let is_hidden = |c: char| matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}');
    let words: Vec<_> = text
        .split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect();
    Some(shorten(&words.join(" ").replace(is_hidden, "\u{fffd}"), LONGEST_SUMMARY))
        .filter(|line| !line.is_empty())
}

impl Engine {
    pub(super) async fn compose(
        &self,
        channel: &Channel,
        Outgoing { delivery, load }: &Outgoing,
    ) -> Result<Message, Error> {
        let origin = self.settings().origin();
        let mut notices = Vec::new();
        let mut checkpoint = None;
        let (title, url) = match load {
            Load::Test => ("A test message from Twokey".to_owned(), format!("{origin}/")),
            Load::Checkpoint(signed) => (
                format!("Audit checkpoint at {} events", checkpoint.insert(signed.clone()).size),
                format!("{origin}/audit"),
            ),
            Load::Events(numbers) => {
                notices = self.notices(channel, numbers).await?;
                match notices.as_slice() {
                    [only] => (only.title.clone(), only.url.clone()),
                    several => (digest_title(several), format!("{origin}/")),
                }
            }
        };
        Ok(Message {
            id: delivery.id,
            about: delivery.about.clone(),
            at: delivery.created_at,
            title,
            url,
            notices,
            checkpoint,
        })
    }

    async fn notices(&self, channel: &Channel, numbers: &[i64]) -> Result<Vec<Notice>, Error> {
        let mut reader = self.0.store.reader().await?;
        let events: Vec<Event> =
            reader.events(numbers).await?.into_iter().rev().map(|logged| logged.event).collect();
        let records =
            reader.requests(&Vec::from_iter(events.iter().filter_map(Event::request_id))).await?;
        // The summary only: a queue row's headline falls back on the arguments.
        let details = reader
            .parts::<Details>(&Vec::from_iter(
                records.iter().filter(|_| channel.summaries).map(|record| record.seq()),
            ))
            .await?;
        drop(reader);
        let records: HashMap<_, _> =
            records.into_iter().map(|record| (record.id, record)).collect();
        let governance = self.governance().await?;
        let origin = self.settings().origin();
        let notice = |event: Event| {
            let topic = topic_of(&event)?;
            let agent = governance.agent(event.agent_id?).ok()?.code.clone();
            let session_id = event.session.map(|session| session.id);
            let record = event.request.as_ref().and_then(|request| records.get(&request.id));
            let request = event.request.zip(record).map(|(request, record)| About {
                request_id: request.id,
                tool: request.tool,
                environment: record.scope.environment,
                risk: record.approval.terms().map(|terms| terms.risk),
                state: request.state,
                reason_code: request.reason_code,
                approvals: request.approvals,
                approvals_required: request.approvals_required,
                expires_at: request.expires_at,
            });
            let (title, url) = match &request {
                Some(about) => {
                    (title(topic, &agent, about), format!("{origin}/requests/{}", about.request_id))
                }
                None => (
                    format!("Session blocked: {agent}"),
                    format!("{origin}/sessions/{}", session_id?),
                ),
            };
            let summary = record
                .and_then(|record| details.get(&record.seq()))
                .filter(|details| !details.summary_quotes_arguments)
                .and_then(|details| one_line(details.summary.as_ref()?));
            Some(Notice {
                topic,
                seq: event.seq,
                at: event.at,
                title,
                summary,
                url,
                agent_id: event.agent_id?,
                agent_code: agent,
                session_id,
                request,
            })
        };
        Ok(events
            .into_iter()
            .map(notice)
            .collect::<Option<_>>()
            .ok_or(StoreError::Corrupt("notice"))?)
    }
}

fn title(topic: Topic, agent: &AgentCode, about: &About) -> String {
    let what = match (topic, about.state) {
        (Topic::NeedsSecondApproval, _) => {
            &format!("Needs another approval ({} of {})", about.approvals, about.approvals_required)
        }
        (Topic::Expiring, _) => "About to expire",
        (_, State::PendingApproval) => "Needs approval",
        (_, State::Denied) => "Denied",
        (_, State::Expired) => "Expired",
        (_, State::Cancelled) => "Cancelled",
        (_, State::ApprovedForManualExecution) => "Approved, to carry out by hand",
        _ => "Approved",
    };
    let risk = about.risk.map(|risk| format!(", {risk} risk")).unwrap_or_default();
    format!(
        "{what}: {} for {agent} ({}{risk})",
        without_links(&shorten(about.tool.as_str(), 80)),
        about.environment
    )
}

fn digest_title(notices: &[Notice]) -> String {
    let count = |topic: &Topic| {
        let what = match topic {
            Topic::NeedsApproval => "to approve",
            Topic::NeedsSecondApproval => "for another approval",
            Topic::Expiring => "about to expire",
            Topic::Decided => "decided",
            Topic::SessionBlocked | Topic::Checkpoint => "blocked sessions",
        };
        Some(notices.iter().filter(|notice| notice.topic == *topic).count())
            .filter(|count| *count > 0)
            .map(|count| format!("{count} {what}"))
    };
    format!("Digest: {}", Vec::from_iter(Topic::ALL.iter().filter_map(count)).join(", "))
}
