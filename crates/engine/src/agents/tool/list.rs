//! An agent's known tools, and how each would be decided.

use serde_json::Value;
use similar::{ChangeTag, TextDiff};
use twokey_core::{
    Agent, AgentPaging, AgentRef, AgentStatus, Call, Derived, Interface, KnownTool, LineKind, List,
    Problem, Time, ToolChange, ToolDecision, ToolName, ToolRow, shorten,
};
use twokey_policy::{Facts, Scope, assess};

use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking, caller::Principal, governance::Governance, paging::read_cursor,
        tool::StoredTool,
    },
};

const MOST_PLACES: usize = 10;
const LONGEST_LISTED_DESCRIPTION: usize = 20_000;

impl Engine {
    pub async fn list_tools(
        &self,
        caller: Caller,
        input: AgentPaging,
    ) -> Result<List<KnownTool>, Error> {
        let governance = self.governance().await?;
        let agent = caller.person(&governance)?.agent(input.agent_id)?;
        let after = read_cursor::<ToolName>(input.cursor)?;
        let mut rest =
            governance.tools_of(agent.id).filter(|tool| Some(&tool.name) > after.as_ref());
        let page = Vec::from_iter(rest.by_ref().take(input.limit.unwrap_or_default().get()));
        let next_cursor = rest.next().and(page.last()).map(|last| last.name.to_string());
        let mut items = Vec::new();
        for tool in page {
            items.push(self.known_tool(tool, agent, &governance).await?);
        }
        Ok(List { items, next_cursor })
    }

    pub async fn tool_rows(&self, caller: Caller, input: AgentRef) -> Result<Vec<ToolRow>, Error> {
        let governance = self.governance().await?;
        let agent = governance
            .agent(Principal::Person(caller.person(&governance)?).subject(input.agent_id)?)?;
        let mut rows = Vec::new();
        for tool in governance.tools_of(agent.id) {
            let KnownTool { tool, digest, definition, change, decisions, .. } =
                self.known_tool(tool, agent, &governance).await?;
            let description =
                definition.get("description").and_then(Value::as_str).unwrap_or_default();
            let mut rest = definition.as_object().cloned().unwrap_or_default();
            rest.retain(|name, _| !["name", "description"].contains(&name.as_str()));
            let mut row = ToolRow {
                schema: shorten(&format!("{:#}", Value::from(rest)), LONGEST_LISTED_DESCRIPTION),
                description: shorten(description, LONGEST_LISTED_DESCRIPTION),
                claims_to_only_read: definition.pointer("/annotations/readOnlyHint")
                    == Some(&true.into()),
                is_granted: governance.is_granted_over_mcp(agent.id, &tool, self.now()),
                change: None,
                tool,
                digest,
                decisions,
            };
            if let Some(change) = change {
                row.change = Some((
                    change.digest,
                    run_blocking(move || Ok(difference(definition, change.definition))).await?,
                ));
            }
            rows.push(row);
        }
        Ok(rows)
    }

    async fn known_tool(
        &self,
        tool: &StoredTool,
        agent: &Agent,
        governance: &Governance,
    ) -> Result<KnownTool, Error> {
        let mut reader = self.0.store.reader().await?;
        let mut read = async |version| {
            let gone = || {
                twokey_core::ErrorCode::Unavailable
                    .because(format!("{} has changed meanwhile. Try again.", tool.name))
            };
            Ok::<_, Error>(reader.tool_definition(tool, version).await?.ok_or_else(gone)?)
        };
        let definition = read(&tool.pinned).await?;
        let change = match &tool.change {
            Some(change) => Some(ToolChange {
                digest: change.digest.clone(),
                definition: read(change).await?,
                at: change.at,
            }),
            None => None,
        };
        Ok(KnownTool {
            tool: tool.name.clone(),
            digest: tool.pinned.digest.clone(),
            definition,
            pinned_at: tool.pinned.at,
            change,
            decisions: decisions(&tool.name, agent, governance, self.now())?,
        })
    }
}

fn decisions(
    tool: &ToolName,
    agent: &Agent,
    governance: &Governance,
    now: Time,
) -> Result<Vec<ToolDecision>, Problem> {
    let mut policy = governance.policy(agent.id, tool, now)?;
    // Tools are granted while their agent is still a draft.
    policy.status = AgentStatus::Active;
    let call = Call::from(tool.clone());
    let places = agent.domains.iter().flat_map(|domain| {
        agent.environments.iter().map(move |environment| (domain, *environment))
    });
    let decide = |(domain, environment): (&twokey_core::Domain, twokey_core::Environment)| {
        let scope = Scope {
            tool: tool.clone(),
            interface: Interface::Mcp,
            action: None,
            domain: domain.clone(),
            environment,
            declared_risk: None,
            unattended: false,
            within_credential: true,
            names_a_person: true,
            cites_evidence: true,
            prompt_signals: Vec::new(),
            over_budget: false,
        };
        let verdict = assess(&Facts {
            policy: &policy,
            scope: &scope,
            call: &call,
            derived: &Derived::NOTHING,
        })
        .verdict;
        let here = policy.grants.iter().filter(|grant| {
            (grant.interface, &grant.domain, grant.environment)
                == (Interface::Mcp, domain, environment)
        });
        let has_condition = Vec::from_iter(here.map(|grant| grant.when.is_some()));
        ToolDecision {
            domain: scope.domain,
            environment,
            is_granted: !has_condition.is_empty(),
            prospect: verdict.prospect(),
            approvals: verdict.approvals(),
            depends_on_arguments: has_condition.contains(&true)
                || !has_condition.is_empty() && !policy.rules.is_empty(),
        }
    };
    Ok(places.take(MOST_PLACES).map(decide).collect())
}

/// Every line of both.
fn difference(mut before: Value, mut after: Value) -> Vec<(LineKind, String)> {
    before.sort_all_objects();
    after.sort_all_objects();
    // A sentence to a line, so that one which was added stands out.
    let [before, after] = [before, after]
        .map(|value| format!("{value:#}\n").replace("\\n", "\\n\n").replace(". ", ". \n"));
    let difference = TextDiff::configure()
        .timeout(std::time::Duration::from_secs(1))
        .diff_lines(&before, &after);
    let line = |change: similar::Change<&str>| {
        let kind = match change.tag() {
            ChangeTag::Equal => LineKind::Same,
            ChangeTag::Delete => LineKind::Removed,
            ChangeTag::Insert => LineKind::Added,
        };
        (kind, change.value().trim_end_matches('\n').to_owned())
    };
    difference.iter_all_changes().map(line).collect()
}
