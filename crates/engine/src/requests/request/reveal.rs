//! Showing a request's secrets to someone who must decide on it, or carry it out.

use twokey_core::{
    Call, RawCall, RequestId, RequestRef, Revealed, RevealedSecret, Secret, State, User,
};
use twokey_inspect::{FoundSecret, mask_call, mask_text};

use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        blocking::run_blocking,
        caller::{Person, Principal},
        content::{Contents, Part},
        error::forbidden,
        event::EventKind,
        governance::Governance,
        masking::listed,
        parts::{Evidence, FILE_PARTS, Supplied},
        request::RequestRecord,
    },
    requests::{close::expire, lookup::find},
    store::Transaction,
};

impl Engine {
    pub async fn reveal_secrets(
        &self,
        caller: Caller,
        RequestRef { id }: RequestRef,
    ) -> Result<Revealed, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        require_may_reveal(&self.current(&caller, id).await?, person, &governance)?;
        let contents =
            self.contents_for(&caller, id, &[Call::NAME, FILE_PARTS[0], FILE_PARTS[1]]).await?;
        let revealed = run_blocking(move || Ok(revealed(&contents)?)).await?;
        let count = revealed.secrets.len();
        self.write(move |tx| Box::pin(log(tx, caller, id, count))).await?;
        Ok(revealed)
    }
}

pub fn may_reveal(record: &RequestRecord, user: &User, governance: &Governance) -> bool {
    let approval = &record.approval;
    let is_concerned = match approval.state() {
        State::PendingApproval | State::ApprovedForManualExecution => {
            approval.may_deny(user.id, governance.voters()).is_ok()
        }
        State::Consumed => approval.claimed_by() == Some(user.id),
        _ => false,
    };
    is_concerned && record.erased_at.is_none()
}

fn require_may_reveal(
    record: &RequestRecord,
    person: Person<'_>,
    governance: &Governance,
) -> Result<(), Error> {
    person.require_may_operate(record.agent_id)?.in_browser()?;
    if !may_reveal(record, person.user, governance) {
        return Err(forbidden("Only those who may vote on a request can reveal its secrets, and only while it waits for a person.").into());
    }
    Ok(())
}

async fn log(
    tx: &mut Transaction,
    caller: Caller,
    id: RequestId,
    count: usize,
) -> Result<(), Error> {
    let governance = tx.governance();
    let person = caller.person(&governance)?;
    let mut record = find(tx, Principal::Person(person), id).await?;
    expire(tx, &mut record).await?;
    require_may_reveal(&record, person, &governance)?;
    Ok(tx
        .save_request(&mut record, person.actor(), EventKind::SecretsRevealed { count }, Vec::new())
        .await?)
}

fn revealed(contents: &Contents) -> Result<Revealed, StoreError> {
    let call: RawCall = contents.required()?;
    let mut found = mask_call(call.as_json()).secrets;
    let attached = contents.latest::<Evidence>()?.unwrap_or_default().0;
    let supplied = contents.latest::<Supplied>()?.unwrap_or_default().0;
    for file in attached.iter().chain(&supplied) {
        for secret in mask_text(&file.content, &[]).secrets {
            found.push(FoundSecret { path: file.path.to_string(), ..secret });
        }
    }
    let with_value = |secret: FoundSecret| RevealedSecret {
        masked: listed(&secret),
        value: Secret(secret.value),
    };
    Ok(Revealed { call, secrets: found.into_iter().map(with_value).collect() })
}
