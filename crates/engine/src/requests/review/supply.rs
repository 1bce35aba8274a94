//! Workspace files that the reviewer asks for, and the waiting agent hands over.

use std::time::Duration;

use twokey_core::{FilePath, Problem, RawRequest, RequestId, Supply};
use twokey_inspect::is_secrets_path;

use super::{check_evidence, packet::workspace_path};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        blocking::run_blocking,
        caller::Principal,
        content::{Content, Part},
        error::{Answer, conflict},
        event::{Actor, EventKind},
        parts::{Supplied, Wanted},
        request::RequestRecord,
        review::Stage,
    },
    requests::{close::expire, lookup::find, quota::spend_quota},
    store::Transaction,
};

const LONGEST_WAIT: Duration = Duration::from_secs(15);

impl Engine {
    pub async fn supply_files(
        &self,
        caller: Caller,
        Supply { id, files }: Supply,
    ) -> Result<RawRequest, Error> {
        caller.agent(&*self.governance().await?)?;
        check_evidence(&files, "files")?;
        let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
        let content = run_blocking(move || Ok(Content::new(&Supplied(files.into()))?)).await?;
        self.write_and_view(caller, id, move |tx, caller| {
            Box::pin(supply(tx, caller, id, paths, content))
        })
        .await
    }

    /// Returns those that were not to be had.
    pub(super) async fn fetch_files(
        &self,
        record: &RequestRecord,
        paths: &[FilePath],
    ) -> Result<Vec<FilePath>, Error> {
        let id = record.id;
        let mut wanted = Vec::<FilePath>::new();
        for path in paths {
            if workspace_path(path).is_some() && !is_secrets_path(path) && !wanted.contains(path) {
                wanted.push(path.clone());
            }
        }
        if wanted.is_empty() || !record.review.as_ref().is_some_and(|review| review.supplies_files)
        {
            return Ok(paths.to_vec());
        }
        self.write(move |tx| Box::pin(want(tx, id, wanted))).await?;
        let answered = self.wait_until(id, |record| !record.waits_for_files());
        if tokio::time::timeout(LONGEST_WAIT, answered).await.is_err() {
            self.write(move |tx| Box::pin(stop_waiting(tx, id))).await?;
        }
        let contents = self.0.store.reader().await?.contents(id, &[Supplied::NAME]).await?;
        let Supplied(supplied) = contents.latest::<Supplied>()?.unwrap_or_default();
        Ok(paths
            .iter()
            .filter(|path| supplied.iter().all(|file| file.path != **path))
            .cloned()
            .collect())
    }
}

async fn want(tx: &mut Transaction, id: RequestId, paths: Vec<FilePath>) -> Result<(), Error> {
    let mut record = tx.read().request(id).await?.ok_or(StoreError::Corrupt("request"))?;
    if record.review_stage() == Some(Stage::Running) && record.has_use_for_review() {
        record.enter_stage(Stage::AwaitsFiles);
        let event_kind = EventKind::FilesWanted { count: paths.len() };
        tx.save_request(
            &mut record,
            Actor::System,
            event_kind,
            vec![Content::new(&Wanted(paths))?],
        )
        .await?;
    }
    Ok(())
}

/// So that nothing joins the evidence that the model did not get.
async fn stop_waiting(tx: &mut Transaction, id: RequestId) -> Result<(), Error> {
    if let Some(mut record) = tx.read().request(id).await?.filter(RequestRecord::waits_for_files) {
        record.enter_stage(Stage::Running);
        tx.save_request(
            &mut record,
            Actor::System,
            EventKind::FilesSupplied { count: 0 },
            Vec::new(),
        )
        .await?;
    }
    Ok(())
}

async fn supply(
    tx: &mut Transaction,
    caller: Caller,
    id: RequestId,
    paths: Vec<FilePath>,
    content: Content,
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    let mut record = find(tx, Principal::Agent(agent), id).await?;
    expire(tx, &mut record).await?;
    if !record.waits_for_files() {
        return Ok(Answer::Refused(conflict(
            "The reviewer is not waiting for files for this request.",
        )));
    }
    let Wanted(mut wanted) = tx.read().contents(id, &[Wanted::NAME]).await?.required()?;
    for (index, given) in paths.iter().enumerate() {
        let Some(position) = wanted.iter().position(|path| path == given) else {
            let field = format!("files[{index}].path");
            return Err(
                Problem::invalid(&field, "must be one of `files_wanted`, given once").into()
            );
        };
        wanted.swap_remove(position);
    }
    let count = paths.len();
    spend_quota(tx, agent.agent_id, content.bytes()).await?;
    record.enter_stage(Stage::Running);
    tx.save_request(&mut record, agent.actor(), EventKind::FilesSupplied { count }, vec![content])
        .await?;
    Ok(Answer::Done(record))
}
