//! What a notification says, whatever carries it.

use std::collections::HashMap;

use serde::Serialize;
use twokey_core::{
    AgentCode, AgentId, Channel, Checkpoint, DeliveryId, Environment, Listing, ProposalId,
    ReasonCode, RequestId, Risk, SessionId, State, Time, ToolName, Topic, shorten,
};
use twokey_inspect::{mask_headline, mask_text};

use crate::{
    Engine, Error, StoreError,
    audit::describe,
    guard::headline,
    model::{
        delivery::{Outgoing, Payload, topic_of},
        event::{Event, EventKind},
        governance::Governance,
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
    /// As they are in the log, oldest first.
    pub events: Vec<serde_json::Value>,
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
    agent_id: Option<AgentId>,
    agent_code: Option<AgentCode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal_id: Option<ProposalId>,
    session_id: Option<SessionId>,
    #[serde(flatten)]
    request: Option<RequestFields>,
}

#[derive(Serialize)]
struct RequestFields {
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
    /// The notices that a person is shown.
    pub fn listed(&self) -> impl Iterator<Item = &Notice> {
        self.notices.iter().take(MOST_LINES)
    }

    /// A line about the notices that are not listed, if there are any.
    pub fn unlisted_line(&self) -> Option<String> {
        match self.notices.len().saturating_sub(MOST_LINES) {
            0 => None,
            rest => Some(format!("And {rest} more.")),
        }
    }

    pub fn is_urgent(&self) -> bool {
        self.notices
            .iter()
            .any(|notice| !matches!(notice.topic, Topic::Decided | Topic::AccessChange))
    }

    /// Everything but the title, as plain text.
    pub fn text(&self) -> String {
        let mut paragraphs = Vec::new();
        for notice in self.listed() {
            let mut lines = Vec::new();
            if self.notices.len() > 1 {
                lines.push(notice.title.clone());
            }
            if let Some(quote) = notice.quote() {
                lines.push(quote);
            }
            lines.push(notice.url.clone());
            paragraphs.push(lines.join("\n"));
        }
        if let Some(line) = self.unlisted_line() {
            paragraphs.push(line);
        }
        if self.notices.len() != 1 {
            paragraphs.push(self.url.clone());
        }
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
    let line = shorten(&words.join(" ").replace(is_hidden, "\u{fffd}"), LONGEST_SUMMARY);
    if line.is_empty() { None } else { Some(line) }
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
        let mut events = Vec::new();
        let (title, url) = match load {
            Payload::Test => ("A test message from Twokey".to_owned(), format!("{origin}/")),
            Payload::Checkpoint(signed) => {
                checkpoint = Some(signed.clone());
                (format!("Audit checkpoint at {} events", signed.size), format!("{origin}/audit"))
            }
            Payload::Log { first, last } => {
                let newest_first =
                    self.0.store.reader().await?.events(&Vec::from_iter(*first..=*last)).await?;
                events.extend(newest_first.into_iter().rev().map(|logged| logged.json));
                (format!("Events {first} to {last}"), format!("{origin}/audit"))
            }
            Payload::Events(numbers) => {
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
            events,
        })
    }

    async fn notices(&self, channel: &Channel, numbers: &[i64]) -> Result<Vec<Notice>, Error> {
        let mut reader = self.0.store.reader().await?;
        let events: Vec<Event> =
            reader.events(numbers).await?.into_iter().rev().map(|logged| logged.event).collect();
        let records =
            reader.requests(&Vec::from_iter(events.iter().filter_map(Event::request_id))).await?;
        // The summary only: a queue row's headline falls back on the arguments.
        let summarized: Vec<_> = if channel.summaries {
            records.iter().map(|record| record.seq()).collect()
        } else {
            Vec::new()
        };
        let details = reader.parts::<Details>(&summarized).await?;
        let listings = reader.parts::<Listing>(&summarized).await?;
        drop(reader);
        let records: HashMap<_, _> =
            records.into_iter().map(|record| (record.id, record)).collect();
        let governance = self.governance().await?;
        let origin = self.settings().origin();
        let notice = |event: Event| {
            let topic = topic_of(&event)?;
            if matches!(topic, Topic::Proposal | Topic::AccessChange) {
                return Some(change_notice(&event, topic, &governance, &origin));
            }
            let agent = governance.agent(event.agent_id?).ok()?.code.clone();
            let session_id = event.session.map(|session| session.id);
            let record = event.request.as_ref().and_then(|request| records.get(&request.id));
            let request = match (event.request, record) {
                (Some(request), Some(record)) => Some(RequestFields {
                    request_id: request.id,
                    tool: request.tool,
                    environment: record.scope.environment,
                    risk: record.approval.terms().map(|terms| terms.risk),
                    state: request.state,
                    reason_code: request.reason_code,
                    approvals: request.approvals,
                    approvals_required: request.approvals_required,
                    expires_at: request.expires_at,
                }),
                _ => None,
            };
            let (title, url) = match &request {
                Some(about) => {
                    (title(topic, &agent, about), format!("{origin}/requests/{}", about.request_id))
                }
                None => (
                    format!("Session blocked: {agent}"),
                    format!("{origin}/sessions/{}", session_id?),
                ),
            };
            // Where there is a summary, the row's headline is its start, with the call's secrets masked.
            let summary = record.and_then(|record| {
                let details = details.get(&record.seq())?;
                let has_own =
                    details.summary.as_ref().is_some_and(|summary| !summary.trim().is_empty());
                if !has_own || details.summary_quotes_arguments {
                    return None;
                }
                one_line(&mask_headline(&listings.get(&record.seq())?.headline))
            });
            Some(Notice {
                topic,
                seq: event.seq,
                at: event.at,
                title,
                summary,
                url,
                agent_id: event.agent_id,
                agent_code: Some(agent),
                proposal_id: None,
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

/// For a proposal, or a change of access.
fn change_notice(event: &Event, topic: Topic, governance: &Governance, origin: &str) -> Notice {
    let actor = event.actor.name(governance);
    let (title, url, proposal_id) = match &event.event_kind {
        EventKind::ProposalCreated { proposal_id, changes, .. } => (
            format!("Proposed by {actor}: {}", headline(changes)),
            format!("{origin}/proposals/{proposal_id}"),
            Some(*proposal_id),
        ),
        _ => (
            format!("{actor}: {}", describe(event, governance)),
            format!("{origin}/audit?exception=access_change"),
            None,
        ),
    };
    let agent = event.agent_id.and_then(|id| governance.agent(id).ok());
    Notice {
        topic,
        seq: event.seq,
        at: event.at,
        title: without_links(&one_line(&mask_text(&title, &[]).text).unwrap_or_default()),
        summary: None,
        url,
        agent_id: event.agent_id,
        agent_code: agent.map(|agent| agent.code.clone()),
        proposal_id,
        session_id: None,
        request: None,
    }
}

fn title(topic: Topic, agent: &AgentCode, about: &RequestFields) -> String {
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
    // A rule can send a call of low risk to two people.
    let risk = about
        .risk
        .filter(|risk| risk.needs_dual_control() || about.approvals_required < 2)
        .map(|risk| format!(", {risk} risk"))
        .unwrap_or_default();
    format!(
        "{what}: {} for {agent} ({}{risk})",
        without_links(&shorten(about.tool.as_str(), 80)),
        about.environment
    )
}

fn digest_title(notices: &[Notice]) -> String {
    let mut counts = Vec::new();
    for topic in Topic::ALL {
        let what = match topic {
            Topic::NeedsApproval => "to approve",
            Topic::NeedsSecondApproval => "for another approval",
            Topic::Expiring => "about to expire",
            Topic::Decided => "decided",
            Topic::Proposal => "proposed",
            Topic::AccessChange => "on access",
            Topic::SessionBlocked => "blocked sessions",
            Topic::Checkpoint | Topic::Event => continue,
        };
        let count = notices.iter().filter(|notice| notice.topic == *topic).count();
        if count > 0 {
            counts.push(format!("{count} {what}"));
        }
    }
    format!("Digest: {}", counts.join(", "))
}
