//! Tamper evidence: the log's Merkle tree, its checkpoints, and the files that outsiders verify.

mod export;
mod receipt;
mod tree;
mod verify;

use twokey_core::{Checkpoint, Empty, LogStatus, RequestId, TakenCheckpoint};

use crate::{
    Caller, Engine, Error,
    model::{caller::Principal, event::EventKind},
};

pub(crate) use verify::digest_of;
pub use verify::{Breach, verify};

#[derive(Clone, Copy)]
pub(super) enum Download {
    /// A file with no content, or with secrets masked.
    Masked(&'static str),
    WholeLog,
    Receipt(RequestId),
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
            Download::WholeLog => ("log.jsonl", None),
            Download::Receipt(id) => ("receipt.json", Some(id)),
        };
        let exact_content = !matches!(download, Download::Masked(_));
        let caller = caller.clone();
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let person = caller.person(&governance)?;
                if exact_content {
                    person.require_exact_content()?;
                }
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
        self.note_taken(&caller, checkpoint.size).await?;
        Ok(checkpoint)
    }

    /// Not an event, or asking for checkpoints would grow the log that they are about. An agent's
    /// does not count: nobody can say that it keeps one.
    async fn note_taken(&self, caller: &Caller, size: u64) -> Result<(), Error> {
        let governance = self.governance().await?;
        let Principal::Person(person) = caller.principal(&governance)? else { return Ok(()) };
        let last_taken = self.0.store.reader().await?.taken_checkpoint().await?;
        if last_taken.is_none_or(|taken| taken.size < size) {
            let taken =
                TakenCheckpoint { size, at: self.now(), by: person.user.username.to_string() };
            self.write(move |tx| Box::pin(async move { Ok(tx.note_taken(&taken).await?) })).await?;
        }
        Ok(())
    }

    pub async fn log_status(&self, caller: Caller, _: Empty) -> Result<LogStatus, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        let taken = self.0.store.reader().await?.taken_checkpoint().await?;
        let mut agents: Vec<_> =
            governance.agents().map(|agent| (agent.id, agent.code.clone())).collect();
        let mut people: Vec<_> = governance.users().map(|user| user.username.clone()).collect();
        agents.sort_by(|(_, a), (_, b)| a.cmp(b));
        people.sort();
        Ok(LogStatus { latest: self.latest_checkpoint().await?, taken, agents, people })
    }

    pub(crate) async fn latest_checkpoint(&self) -> Result<Checkpoint, Error> {
        let peaks = self.0.store.reader().await?.log_end().await?.peaks;
        Ok(self.settings().signing_key.checkpoint(peaks.size(), peaks.root())?)
    }
}
