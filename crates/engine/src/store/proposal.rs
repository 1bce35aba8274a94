use twokey_core::{AgentId, ProposalId, ProposalState, UserId};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{from_documents, to_count},
};
use crate::model::{
    content::{from_document, to_document},
    error::StoreError,
    proposal::{ChangeEffects, ProposalRecord, ProposedChange},
};

impl Reader {
    pub async fn proposal(&mut self, id: ProposalId) -> Result<Option<ProposalRecord>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM proposals WHERE id = $1");
        Ok(from_documents(query.bind(id.to_string()).fetch_all(self.db().await?).await?)?.pop())
    }

    pub async fn effects_of(
        &mut self,
        proposal: &ProposalRecord,
    ) -> Result<ChangeEffects, StoreError> {
        let query = sqlx::query_scalar("SELECT effects FROM proposals WHERE seq = $1");
        let effects: String = query.bind(proposal.seq).fetch_one(self.db().await?).await?;
        from_document(&effects)
    }

    pub async fn change_of(
        &mut self,
        proposal: &ProposalRecord,
    ) -> Result<ProposedChange, StoreError> {
        let query = sqlx::query_scalar("SELECT change FROM proposals WHERE seq = $1");
        let change: String = query.bind(proposal.seq).fetch_one(self.db().await?).await?;
        from_document(&change)
    }

    /// Oldest first, with those whose time is up but that have not been swept.
    pub async fn pending_proposals(&mut self) -> Result<Vec<ProposalRecord>, StoreError> {
        let query =
            sqlx::query_scalar("SELECT document FROM proposals WHERE state = $1 ORDER BY seq");
        from_documents(
            query.bind(ProposalState::Pending.as_str()).fetch_all(self.db().await?).await?,
        )
    }

    /// Newest first, starting below `before`.
    pub async fn proposals(
        &mut self,
        state: Option<ProposalState>,
        before: Seq,
        limit: usize,
    ) -> Result<Vec<ProposalRecord>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM proposals WHERE $1 IN ('', state) AND seq < $2 ORDER BY seq DESC LIMIT $3",
        );
        let query =
            query.bind(state.map_or("", ProposalState::as_str)).bind(before).bind(to_count(limit));
        from_documents(query.fetch_all(self.db().await?).await?)
    }

    /// Whether anyone but `user` has logged an event of this family about the agent, before the event `before`.
    pub async fn have_others_changed(
        &mut self,
        family: &str,
        agent: AgentId,
        user: UserId,
        before: Seq,
    ) -> Result<bool, StoreError> {
        let query = sqlx::query(
            "SELECT 1 FROM events WHERE family = $4 AND agent_id || '' = $1 \
             AND COALESCE(user_id, '') <> $2 AND seq + 0 < $3 LIMIT 1",
        );
        let query = query
            .bind(agent.to_string())
            .bind(user.to_string())
            .bind(before)
            .bind(family.to_owned());
        Ok(query.fetch_optional(self.db().await?).await?.is_some())
    }
}

impl Transaction {
    pub async fn insert_proposal(
        &mut self,
        proposal: &ProposalRecord,
        effects: &ChangeEffects,
        change: &ProposedChange,
    ) -> Result<(), StoreError> {
        sqlx::query("INSERT INTO proposals (seq, id, state, document, effects, change) VALUES ($1, $2, $3, $4, $5, $6)")
            .bind(proposal.seq)
            .bind(proposal.id.to_string())
            .bind(proposal.state.as_str())
            .bind(to_document(proposal)?)
            .bind(to_document(effects)?)
            .bind(to_document(change)?)
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    pub async fn update_proposal(&mut self, proposal: &ProposalRecord) -> Result<(), StoreError> {
        sqlx::query("UPDATE proposals SET state = $1, document = $2 WHERE seq = $3")
            .bind(proposal.state.as_str())
            .bind(to_document(proposal)?)
            .bind(proposal.seq)
            .execute(self.db().await?)
            .await?;
        Ok(())
    }
}
