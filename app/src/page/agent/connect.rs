//! The commands that put this agent's calls before Twokey, filled in.

use leptos::prelude::*;
use twokey_core::{Agent, AgentDetail};

use super::AgentPageState;
use crate::{
    component::{Copyable, sample_commands},
    console::console,
};

#[component]
pub fn Connect(page_state: AgentPageState) -> impl IntoView {
    let origin = console().viewer.get_untracked().origin;
    let AgentDetail { agent, grants, .. } = page_state.detail.get_untracked();
    let section = |title: &'static str, about: &'static str, what: &'static str, text: String| {
        view! {
            <section class="panel stack" aria-label=title>
                <h2>{title}</h2>
                <p class="soft">{about}</p>
                <Copyable text what />
            </section>
        }
    };
    let new_key = page_state.new_key.get_untracked().map(|new| new.key.0);
    let key_advice = match new_key {
        Some(_) => {
            "This holds the key that you have just made, which Twokey cannot show again later. The last line checks the rest."
        }
        None => {
            "Make a key under Details, and put it in place of KEY. The last line checks the rest."
        }
    };
    let gateway = "Put this in your MCP client's settings in place of the server's own command, with the variables above in its environment. Once the client has started, choose Grant tools under Details.";
    let hooks =
        "twokey hook install claude-code\ntwokey hook install codex\ntwokey hook install gemini";
    let python = "from twokey import guard\n\n@guard\ndef refund(order_id: int, amount_cents: int) -> str:\n    ...";
    let typescript = "import { guard } from \"twokey\";\n\nconst refund = guard({ tool: \"refund\" }, async (args: { orderId: number; amountCents: number }) => {\n  // ...\n});";
    let simplest_grant =
        grants.iter().map(|report| &report.grant).min_by_key(|grant| grant.when.is_some());
    view! {
        {if agent.personal && new_key.is_none() {
            section("First, in your terminal", "Its owner confirms the code that this shows. The last line checks the rest.", "login commands", format!("twokey login {origin}\ntwokey doctor"))
        } else {
            section("First, in your terminal", key_advice, "settings", variables(&origin, &agent, new_key))
        }}
        {section("A script, cron or CI", "It asks for the tool “exec”, waits, and runs the command if it may.", "exec command", "twokey exec --summary 'Say hello' -- echo hello".into())}
        {section("A coding agent", "Run the line for yours. With --project it guards only the current folder.", "hook commands", hooks.into())}
        {section("An MCP server", gateway, "MCP commands", "twokey mcp --prefix NAME -- SERVER_COMMAND\ntwokey mcp --prefix NAME --upstream https://mcp.example.com/mcp".into())}
        {section("Python", "The twokey package also has adapters for LangChain, the OpenAI Agents SDK and Pydantic AI.", "Python code", python.into())}
        {section("TypeScript", "The twokey package also has adapters for the Vercel AI SDK, the OpenAI Agents SDK, LangChain and the Claude Agent SDK.", "TypeScript code", typescript.into())}
        {simplest_grant.map(|grant| section("Any other language", "Ask, wait and consume over HTTP. /openapi.json describes every operation.", "curl commands", sample_commands(&origin, grant, None)))}
    }
}

/// Names have no quotes in their alphabets, so they are safe between single ones.
fn variables(origin: &str, agent: &Agent, key: Option<String>) -> String {
    let key = key.unwrap_or("KEY".into());
    let mut lines = vec![format!("export TWOKEY_URL={origin}"), format!("export TWOKEY_KEY={key}")];
    if let [first, _, ..] = &agent.domains[..] {
        lines.push(format!("export TWOKEY_DOMAIN='{first}'"));
    }
    if let [first, _, ..] = &agent.environments[..] {
        lines.push(format!("export TWOKEY_ENVIRONMENT={first}"));
    }
    lines.push("twokey doctor".into());
    lines.join("\n")
}
