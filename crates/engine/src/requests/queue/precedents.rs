//! How an agent's earlier calls like one request's were decided, and whom it has reached before.

use std::{collections::BTreeSet, ops::Range};

use twokey_core::{
    AgentId, Call, Contact, ContactKind, Derived, Listing, Precedent, Precedents, RequestRef,
    Settlement, Time, shorten,
};
use twokey_inspect::{MASK_START, declared_hosts, mask_headline, recipients};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    model::{blocking::run_blocking, content::Part, request::RequestRecord, tally::Tally},
};

/// Of the agent's latest requests.
const COMPARED: u32 = 2000;
const SEARCHED_FOR_CONTACTS: u32 = 20_000;
const LISTED_DECISIONS: usize = 3;
const MOST_CONTACTS: usize = 12;
/// Of the requests whose text holds a contact's name, these are read to see whether they reached it.
const MOST_CANDIDATES: usize = 30;
/// A larger call is not read for its contacts.
const LARGEST_CALL_BYTES: i64 = 256 << 10;

#[derive(Default)]
struct CallOutline {
    /// The program and its subcommand.
    command_start: Option<String>,
    contacts: BTreeSet<(ContactKind, String)>,
}

impl Engine {
    pub async fn precedents(
        &self,
        caller: Caller,
        RequestRef { id }: RequestRef,
    ) -> Result<Precedents, Error> {
        caller.person(&*self.governance().await?)?;
        let record = self.current(&caller, id).await?;
        // Someone who is asked about one request of another person's agent does not get its past.
        caller.person(&self.last_governance())?.agent(record.agent_id)?;
        let outline = self.outline_of(&record, i64::MAX).await?;
        let mut found = self.earlier_decisions(&record, outline.command_start).await?;

        let mut reader = self.0.store.reader().await?;
        let start =
            reader.start_of_latest(record.agent_id, record.seq(), SEARCHED_FOR_CONTACTS).await?;
        drop(reader);
        found.contacts_among_latest = start.map(|_| SEARCHED_FOR_CONTACTS);
        found.unchecked_contacts = outline.contacts.len().saturating_sub(MOST_CONTACTS);
        for contact in outline.contacts.into_iter().take(MOST_CONTACTS) {
            let last_reached_at = self
                .last_reached(record.agent_id, &contact, start.unwrap_or(0)..record.seq())
                .await?;
            let (kind, name) = contact;
            found.contacts.push(Contact { kind, name, last_reached_at });
        }
        found.contacts.sort_by_key(|contact| contact.last_reached_at.is_some());
        Ok(found)
    }

    async fn earlier_decisions(
        &self,
        record: &RequestRecord,
        command_start: Option<String>,
    ) -> Result<Precedents, Error> {
        let mut reader = self.0.store.reader().await?;
        let start = reader.start_of_latest(record.agent_id, record.seq(), COMPARED).await?;
        let within = start.unwrap_or(0)..record.seq();
        let earlier = reader.requests_for_tool(record.agent_id, &record.scope.tool, within).await?;
        let events = Vec::from_iter(earlier.iter().chain([record]).map(RequestRecord::call_seq));
        let listings = reader.parts::<Listing>(&events).await?;
        drop(reader);
        let governance = self.governance().await?;
        let own_hash = listings.get(&record.call_seq()).map(|listing| &listing.request_hash);
        let mut found = Precedents {
            kind: command_start.clone().unwrap_or(record.scope.tool.to_string()),
            among_latest: start.map(|_| COMPARED),
            ..Precedents::default()
        };
        for other in &earlier {
            let Some(listing) = listings.get(&other.call_seq()) else { continue };
            if command_start.is_some()
                && listing.facts.as_deref().map(start_of_command) != command_start
            {
                continue;
            }
            let is_approved = match Tally::of(other, self.now()).map(|tally| tally.settlement) {
                _ if other.was_approved() => true,
                Some(Settlement::Rejected) => false,
                Some(Settlement::Allowed | Settlement::Covered | Settlement::Reviewed) => {
                    found.passed += 1;
                    continue;
                }
                _ => continue,
            };
            found.approved += u32::from(is_approved);
            found.denied += u32::from(!is_approved);
            // A denial is the one to know of, however many approvals came after it.
            if found.decisions.len() < LISTED_DECISIONS || !is_approved && found.denied == 1 {
                found.decisions.push(Precedent {
                    id: other.id,
                    facts: listing
                        .facts
                        .clone()
                        .unwrap_or_else(|| mask_headline(&listing.headline)),
                    is_same_call: own_hash == Some(&listing.request_hash),
                    is_approved,
                    by: other.last_voter().map(|user| governance.username(user)).transpose()?,
                    at: other.created_at,
                });
            }
        }
        Ok(found)
    }

    async fn last_reached(
        &self,
        agent: AgentId,
        contact: &(ContactKind, String),
        within: Range<Seq>,
    ) -> Result<Option<Time>, Error> {
        let (_, name) = contact;
        // Two secrets can have one mask.
        if name.contains(MASK_START) {
            return Ok(None);
        }
        let mut reader = self.0.store.reader().await?;
        let candidates = reader.run_requests_holding(agent, name, within, MOST_CANDIDATES).await?;
        drop(reader);
        for candidate in candidates {
            if self.outline_of(&candidate, LARGEST_CALL_BYTES).await?.contacts.contains(contact) {
                return Ok(Some(candidate.created_at));
            }
        }
        Ok(None)
    }

    /// Empty if the call has been erased, or has more than `most` bytes.
    async fn outline_of(&self, record: &RequestRecord, most: i64) -> Result<CallOutline, Error> {
        let mut reader = self.0.store.reader().await?;
        let contents = reader
            .contents_within(record.id, &[Call::NAME, Derived::NAME, Listing::NAME], most)
            .await?;
        drop(reader);
        run_blocking(move || {
            let Some((contents, _)) = contents.map(|contents| contents.masked()) else {
                return Ok(CallOutline::default());
            };
            let (Some(call), Some(derived)) =
                (contents.latest::<Call>()?, contents.latest::<Derived>()?)
            else {
                return Ok(CallOutline::default());
            };
            let hosts = derived
                .hosts
                .into_iter()
                .flatten()
                .chain(declared_hosts(call.egress_target.as_deref()));
            let people = call.arguments.iter().flat_map(recipients);
            let contacts = hosts
                .map(|host| (ContactKind::Host, host))
                .chain(people.map(|name| (ContactKind::Recipient, shorten(&name, 300))));
            let command =
                derived.shell.and(contents.latest::<Listing>()?.and_then(|listing| listing.facts));
            Ok(CallOutline {
                command_start: command.as_deref().map(start_of_command),
                contacts: contacts.collect(),
            })
        })
        .await
    }
}

/// `git push` of `git push origin main`, and `rm` of `rm -r build`.
fn start_of_command(command: &str) -> String {
    let mut words = command.split_whitespace();
    let program = words.next().unwrap_or_default();
    let is_subcommand = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_lowercase())
            && word.chars().all(|c| c.is_ascii_lowercase() || c == '-')
    };
    match words.next().filter(is_subcommand) {
        Some(subcommand) => format!("{program} {subcommand}"),
        None => program.to_owned(),
    }
}
