//! A gateway's report of its server's tools. A tool that no grant covers simply changes; a granted
//! one keeps its pinned definition until a person accepts the new one.

use std::{collections::HashSet, sync::Arc};

use serde_json::Value;
use twokey_core::{
    AgentId, ErrorCode, Problem, ReportedTool, ReportedTools, Time, ToolName, ToolReport,
};

use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking,
        digest,
        error::conflict,
        event::EventKind,
        governance::Governance,
        tool::{StoredTool, ToolVersion},
    },
    requests::quota::spend_quota,
    store::Transaction,
};

const MOST_TOOLS: usize = 2000;
/// Charged to the daily quota for a tool's row and event.
const OVERHEAD_BYTES: usize = 1024;
/// They differ from one answer to the next, and are not for the model.
const UNPINNED_MEMBERS: [&str; 2] = ["_meta", "icons"];

#[derive(Clone)]
struct Definition {
    tool: ToolName,
    digest: String,
    text: Arc<str>,
}

impl Engine {
    pub async fn report_tools(
        &self,
        caller: Caller,
        report: ToolReport,
    ) -> Result<ReportedTools, Error> {
        let agent_id = caller.agent(&*self.governance().await?)?.agent_id;
        self.rate_limit(agent_id)?;
        let reported = run_blocking(move || Ok(definitions(&report)?)).await?;
        let mut governance = self.last_governance();
        let news = Vec::from_iter(
            reported.iter().filter(|new| is_news(new, agent_id, &governance, self.now())).cloned(),
        );
        if !news.is_empty() {
            governance = self
                .write(move |tx| {
                    Box::pin(async move {
                        note(tx, caller, news).await?;
                        Ok(tx.governance())
                    })
                })
                .await?;
        }
        let mut pinned = Vec::new();
        for Definition { tool, digest, .. } in reported {
            let known = governance.tool(agent_id, &tool);
            if known.is_some_and(|known| known.is_accepted(&digest)) {
                continue;
            }
            let mut definition = None;
            if let Some(known) = known {
                definition =
                    self.0.store.reader().await?.tool_definition(known, &known.pinned).await?;
            }
            let definition =
                definition.and_then(|definition| definition.to_string().try_into().ok());
            let definition = definition.ok_or_else(|| {
                ErrorCode::Unavailable.because(format!("{tool} has changed meanwhile. Try again."))
            })?;
            pinned.push(ReportedTool { tool, definition });
        }
        Ok(ReportedTools { pinned, known: governance.tools_of(agent_id).count() })
    }
}

/// A change that waits is news again once no grant covers its tool, and then simply takes effect.
fn is_news(new: &Definition, agent: AgentId, governance: &Governance, now: Time) -> bool {
    match governance.tool(agent, &new.tool) {
        None => true,
        Some(StoredTool { change: Some(change), .. }) => {
            change.digest != new.digest || !governance.is_granted_over_mcp(agent, &new.tool, now)
        }
        Some(known) => !known.is_accepted(&new.digest),
    }
}

fn definitions(report: &ToolReport) -> Result<Vec<Definition>, Problem> {
    let mut names = HashSet::new();
    let mut definitions = Vec::new();
    for (index, ReportedTool { tool, definition }) in report.tools.iter().enumerate() {
        let refuse =
            |field: &str, rule: &str| Problem::invalid(&format!("tools[{index}].{field}"), rule);
        if !names.insert(tool) {
            return Err(refuse("tool", "is in the report twice"));
        }
        let Ok(Value::Object(mut members)) = serde_json::from_str(definition) else {
            return Err(refuse("definition", "must be a JSON object, as text"));
        };
        members.retain(|name, _| !UNPINNED_MEMBERS.contains(&name.as_str()));
        let mut value = Value::Object(members);
        let text = value.to_string();
        if text.chars().count() > twokey_core::LONGEST_TOOL_DEFINITION {
            return Err(refuse("definition", "is too long once its numbers are written out"));
        }
        value.sort_all_objects();
        let digest = digest::sha256(&[value.to_string().as_bytes()]);
        definitions.push(Definition { tool: tool.clone(), digest, text: text.into() });
    }
    Ok(definitions)
}

async fn note(tx: &mut Transaction, caller: Caller, news: Vec<Definition>) -> Result<(), Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    let agent_id = agent.agent_id;
    let added = news.iter().filter(|new| governance.tool(agent_id, &new.tool).is_none()).count();
    if added > 0 && governance.tools_of(agent_id).count() + added > MOST_TOOLS {
        let message = format!(
            "An agent can have at most {MOST_TOOLS} known tools. Its owner can forget some on its page."
        );
        return Err(conflict(message).into());
    }
    spend_quota(tx, agent_id, news.iter().map(|new| OVERHEAD_BYTES + new.text.len()).sum()).await?;
    let mut unpinned = Vec::new();
    let now = tx.now();
    for Definition { tool, digest, text } in
        news.into_iter().filter(|new| is_news(new, agent_id, &governance, now))
    {
        let version = ToolVersion { digest: digest.clone(), at: tx.now() };
        match governance.tool(agent_id, &tool) {
            Some(known) if known.is_accepted(&digest) => {
                tx.save_tool(StoredTool { change: None, ..known.clone() }, None).await?;
                tx.record(
                    agent.actor(),
                    Some(agent_id),
                    EventKind::ToolChanged { tool, digest, is_accepted: true },
                );
            }
            Some(known) if governance.is_granted_over_mcp(agent_id, &tool, tx.now()) => {
                tx.save_tool(StoredTool { change: Some(version), ..known.clone() }, Some(&text))
                    .await?;
                tx.record(
                    agent.actor(),
                    Some(agent_id),
                    EventKind::ToolChanged { tool, digest, is_accepted: false },
                );
            }
            _ => {
                tx.save_tool(StoredTool::new(agent_id, tool.clone(), version), Some(&text)).await?;
                unpinned.push(tool);
            }
        }
    }
    if !unpinned.is_empty() {
        tx.record(agent.actor(), Some(agent_id), EventKind::ToolsReported { tools: unpinned });
    }
    Ok(())
}
