//! Tamper evidence: the log's Merkle tree, its checkpoints, and the files that outsiders verify.

mod export;
mod receipt;
mod tree;
mod verify;

use twokey_core::{Checkpoint, Empty, LogStatus, Problem, RequestId, TakenCheckpoint};

use crate::{
    Caller, Engine, Error,
    model::{
        caller::{Person, Principal},
        error::forbidden,
        event::EventKind,
    },
};

pub(crate) use verify::digest_of;
pub use verify::{Breach, Extent, verify, verify_together};

#[derive(Clone, Copy)]
pub(super) enum Download {
    /// A file of what the person can see, with secrets masked.
    Masked(&'static str),
    LogWithoutContent,
    WholeLog,
    Receipt(RequestId),
}

/// Kept apart, so that a person's exports do not crowd out the checkpoints that they have saved.
#[derive(Clone, Copy)]
enum Taking {
    Checkpoint,
    Export,
}

impl Download {
    fn has_exact_content(self) -> bool {
        matches!(self, Self::WholeLog | Self::Receipt(_))
    }

    fn authorize(self, person: Person<'_>) -> Result<(), Problem> {
        if self.has_exact_content() {
            person.require_exact_content()?;
        }
        // It verifies only if no event is left out.
        if matches!(self, Self::LogWithoutContent) && !person.sees_all_agents() {
            return Err(forbidden(
                "The whole log holds events of agents that you cannot see, and so needs the admin or auditor role.",
            ));
        }
        Ok(())
    }
}

impl Engine {
    /// Authorizes a download and logs it, before its first byte is sent.
    pub(super) async fn log_download(
        &self,
        caller: &Caller,
        download: Download,
    ) -> Result<(), Error> {
        let (file, request_id) = match download {
            Download::Masked(file) => (file, None),
            Download::LogWithoutContent | Download::WholeLog => ("log.jsonl", None),
            Download::Receipt(id) => ("receipt.json", Some(id)),
        };
        let exact_content = download.has_exact_content();
        let caller = caller.clone();
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                download.authorize(person)?;
                tx.record(
                    person.actor(),
                    None,
                    EventKind::Downloaded { file: file.into(), exact_content, request_id },
                );
                Ok(())
            })
        })
        .await
    }
    pub async fn checkpoint(&self, caller: Caller, _: Empty) -> Result<Checkpoint, Error> {
        let checkpoint = self.latest_checkpoint().await?;
        self.note_taken(&caller, checkpoint.size, Taking::Checkpoint).await?;
        Ok(checkpoint)
    }

    /// Not an event, or asking for checkpoints would grow the log that they are about. An agent's
    /// or a member's does not count: nobody can say that they keep one.
    async fn note_taken(&self, caller: &Caller, size: u64, taking: Taking) -> Result<(), Error> {
        let governance = self.governance().await?;
        let Principal::Person(person) = caller.principal(&governance)? else { return Ok(()) };
        if !person.user.is_staff() {
            return Ok(());
        }
        let taker = match taking {
            Taking::Checkpoint => person.user.id.to_string(),
            Taking::Export => format!("exports of {}", person.user.id),
        };
        let taken = TakenCheckpoint { size, at: self.now(), by: person.user.username.to_string() };
        self.write(move |tx| Box::pin(async move { Ok(tx.note_taken(&taker, &taken).await?) }))
            .await
    }

    pub async fn log_status(&self, caller: Caller, _: Empty) -> Result<LogStatus, Error> {
        let governance = self.governance().await?;
        let person = caller.staff(&governance)?;
        let taken = self.0.store.reader().await?.taken_checkpoint().await?;
        let mut agents: Vec<_> =
            person.agents().map(|agent| (agent.id, agent.code.clone())).collect();
        let mut people: Vec<_> = governance.users().map(|user| user.username.clone()).collect();
        agents.sort_by(|(_, a), (_, b)| a.cmp(b));
        people.sort();
        let archived = self.0.store.reader().await?.archive_files(1).await?.pop();
        let archived_until = archived.map(|file| file.last_event_at);
        Ok(LogStatus {
            latest: self.latest_checkpoint().await?,
            taken,
            archived_until,
            agents,
            people,
        })
    }

    pub(crate) async fn latest_checkpoint(&self) -> Result<Checkpoint, Error> {
        let peaks = self.0.store.reader().await?.log_end().await?.peaks;
        Ok(self.settings().signing_key.checkpoint(peaks.size(), peaks.root())?)
    }
}
