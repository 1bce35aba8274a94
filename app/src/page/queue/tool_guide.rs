//! What an MCP server says of a card's tool and its arguments.

use leptos::prelude::*;
use twokey_core::{Card, ToolGuide};

use crate::component::{Loaded, Reading, Visible};

pub fn tool_panel(card: Loaded<Card>) -> impl IntoView {
    let guide = Memo::new(move |_| card.value.read().tool_guide.clone());
    let agent = card.value.with_untracked(|card| card.sees_agent.then_some(card.request.agent_id));
    let argument = |(name, said): (String, Option<String>)| {
        let said = match said {
            Some(text) => view! { <Visible text /> }.into_any(),
            None => view! { <span class="mistake">"The schema names no such argument."</span> }
                .into_any(),
        };
        view! { <p><code><Visible text=name reading=Reading::Code /></code> " " <span class="soft">{said}</span></p> }
    };
    move || {
        let ToolGuide { description, arguments, has_changed } = guide.get()?;
        let link =
            agent.map(|id| view! { " " <a href=format!("/agents/{id}")>"See the difference."</a> });
        Some(view! {
            <section class="panel stack tight" aria-labelledby="tool-guide">
                <h3 id="tool-guide">"What the MCP server says of this tool (unverified)"</h3>
                {has_changed.then(|| view! { <p class="callout warn">"The tool has changed since it was granted. This is what it said before." {link}</p> })}
                <p><Visible text=description /></p>
                {arguments.into_iter().map(argument).collect_view()}
            </section>
        })
    }
}
