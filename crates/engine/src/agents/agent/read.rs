use twokey_core::{
    Agent, AgentDetail, AgentPaging, AgentRef, AgentVersion, HOOK_SOURCE, List, Paging,
    RequestFilter, Time,
};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    model::{
        caller::Principal,
        content::Part,
        paging::{page, read_cursor},
        parts::Details,
        visibility::Visibility,
    },
};

const RECENT_REQUESTS: usize = 10;
const SEARCHED_FOR_A_HOOK: usize = 50;
const RECENT_VERSIONS: usize = 50;

impl Engine {
    pub async fn get_agent(&self, caller: Caller, input: AgentRef) -> Result<Agent, Error> {
        let governance = self.governance().await?;
        Ok(governance.agent(caller.principal(&governance)?.subject(input.agent_id)?)?.clone())
    }

    pub async fn list_agents(&self, caller: Caller, paging: Paging) -> Result<List<Agent>, Error> {
        let governance = self.governance().await?;
        Ok(page(
            caller.person(&governance)?.agents(),
            |agent| agent.id,
            paging.limit,
            paging.cursor,
        )?)
    }

    pub async fn list_agent_versions(
        &self,
        caller: Caller,
        input: AgentPaging,
    ) -> Result<List<AgentVersion>, Error> {
        let governance = self.governance().await?;
        let agent = caller.person(&governance)?.agent(input.agent_id)?;
        let limit = input.limit.unwrap_or_default().get();
        let before = read_cursor(input.cursor)?.unwrap_or(u32::MAX);
        let items = self.0.store.reader().await?.agent_versions(agent.id, before, limit).await?;
        let oldest = items.last().map(|last| last.agent.version);
        Ok(List {
            items,
            next_cursor: oldest.filter(|version| *version > 1).map(|version| version.to_string()),
        })
    }

    /// The host that last asked through the hook, and when.
    async fn last_hook_call(
        &self,
        visible: &Visibility,
        filter: &RequestFilter,
    ) -> Result<Option<(String, Time)>, Error> {
        let mut reader = self.0.store.reader().await?;
        for record in
            reader.requests_matching(visible, filter, Seq::MAX, SEARCHED_FOR_A_HOOK).await?
        {
            let details: Option<Details> =
                reader.contents(record.id, &[Details::NAME]).await?.latest()?;
            let mut sources = details.iter().flat_map(|details| &details.sources);
            if let Some(host) = sources.find_map(|source| source.id.strip_prefix(HOOK_SOURCE)) {
                return Ok(Some((host.into(), record.created_at)));
            }
        }
        Ok(None)
    }

    pub async fn agent_detail(
        &self,
        caller: Caller,
        input: AgentRef,
    ) -> Result<AgentDetail, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        let viewer = caller.person(&governance)?;
        let visible = viewer.visibility();
        let agent = governance.agent(Principal::Person(viewer).subject(input.agent_id)?)?.clone();
        let filter = RequestFilter { agent_id: Some(agent.id), ..Default::default() };
        let store = &self.0.store;
        let recent = store
            .reader()
            .await?
            .requests_matching(&visible, &filter, Seq::MAX, RECENT_REQUESTS)
            .await?;
        let versions =
            store.reader().await?.agent_versions(agent.id, u32::MAX, RECENT_VERSIONS).await?;
        let mut obstacles = Vec::new();
        for grant in governance.live_grants_of(agent.id, now) {
            let texts = crate::agents::obstacles::of_grant(grant, &governance, self.settings());
            obstacles.extend(texts.into_iter().map(|text| (grant.id, text)));
        }
        let keys = self.keys_of(agent.id, &governance).await?;
        let is_of_the_disabled = |key: &&twokey_core::Key| {
            governance.has_lost_its_owner(agent.id)
                || key
                    .on_behalf_of
                    .as_ref()
                    .is_some_and(|name| governance.enabled_user(name).is_none())
        };
        Ok(AgentDetail {
            obstacles,
            keys_of_the_disabled: keys
                .iter()
                .filter(is_of_the_disabled)
                .map(|key| key.id)
                .collect(),
            grants: self
                .grant_reports(
                    governance.live_grants_of(agent.id, now).cloned().collect(),
                    &governance,
                )
                .await?,
            budgets: self
                .budget_standings(governance.live_grants_of(agent.id, now).collect(), now)
                .await?,
            keys,
            credentials: self.live_credentials(agent.id, &governance).await?,
            remembered: self.remembered_for(agent.id, &governance).await?,
            last_hook_call: self.last_hook_call(&visible, &filter).await?,
            requests: self.rows(&recent).await?,
            people: governance
                .users()
                .filter(|user| {
                    !user.disabled && (viewer.user.is_staff() || user.id == viewer.user.id)
                })
                .map(|user| user.username.clone())
                .collect(),
            versions,
            agent,
        })
    }
}
