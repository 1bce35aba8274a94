//! Confirming the code that `twokey login` shows. The code is typed, and never taken from the
//! address, so that a link from a stranger confirms nothing.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AgentChoice, Choice as Decision, DeviceLogin};

use crate::{
    api::{self, ApiError},
    component::{
        Choice, Choices, Fields, FocusedPanel, Form, Input, Relative, Submit, Visible, scoped,
    },
    console::PageTitle,
};

#[derive(Clone)]
enum Stage {
    Typing,
    Deciding { code: String, login: DeviceLogin },
    Decided(Decision),
}

#[component]
pub fn Device() -> impl IntoView {
    let stage = RwSignal::new(Stage::Typing);
    let content = move || {
        let now = stage.get();
        scoped(|| match now {
            Stage::Typing => code_form(stage),
            Stage::Deciding { code, login } => confirmation(code, login, stage),
            Stage::Decided(decision) => outcome(decision),
        })
    };
    view! {
        <PageTitle name="Log in a computer" />
        <main id="main" class="page narrow"><h1>"Log in a computer"</h1> {content}</main>
    }
}

fn code_form(stage: RwSignal<Stage>) -> AnyView {
    let submit = move |fields: Fields| async move {
        let code = fields.text("user_code");
        let login = api::get_device_login(Fields::input(json!({"user_code": code}))?).await?;
        stage.try_set(Stage::Deciding { code, login });
        Ok(())
    };
    view! {
        <div class="panel">
            <Form submit>
                <p>"Enter the code that " <code>"twokey login"</code> " shows in your own terminal. Never enter one that someone has sent you."</p>
                <Input name="user_code" label="Code" placeholder="XXXX-XXXX" />
                <div class="actions"><Submit label="Continue" /></div>
            </Form>
        </div>
    }
    .into_any()
}

fn confirmation(code: String, login: DeviceLogin, stage: RwSignal<Stage>) -> AnyView {
    let DeviceLogin { name, address, same_address, started_at, choices } = login;
    let code = StoredValue::new(code);
    let vote = move |decision: Decision, agent_code: Option<String>| async move {
        let input =
            json!({"user_code": code.get_value(), "decision": decision, "agent_code": agent_code});
        api::vote_on_device_login(Fields::input(input)?).await?;
        stage.try_set(Stage::Decided(decision));
        Ok::<_, ApiError>(())
    };
    let approve = move |fields: Fields| vote(Decision::Approve, fields.optional("agent_code"));
    let first = Vec::from_iter(choices.first().map(|choice| choice.agent_code.to_string()));
    let approval = if choices.is_empty() {
        view! { <p class="callout bad">"There is no agent to log in to. Your personal agent is not active, or no template is open for you to make one from. Ask an admin."</p> }.into_any()
    } else {
        let choices: Vec<_> = choices.iter().map(agent_choice).collect();
        view! {
            <Form submit=approve>
                <Choices name="agent_code" label="It gets a key for" choices chosen=first />
                <p>"Whoever has that key can ask in your name, and read your agent's requests. Confirm only if you ran " <code>"twokey login"</code> " yourself, just now."</p>
                <Submit label="Confirm this computer" />
            </Form>
        }
        .into_any()
    };
    view! {
        <FocusedPanel>
            <dl class="facts">
                <div><dt>"Calls itself"</dt><dd><Visible text=name /></dd></div>
                <div><dt>"Address"</dt><dd>{address}</dd></div>
                <div><dt>"Asked"</dt><dd><Relative time=started_at /></dd></div>
            </dl>
            {(!same_address).then(|| view! { <p class="callout warn">"That is not this browser's address. If it is not your computer, deny it."</p> })}
            {approval}
            <Form submit=move |_| vote(Decision::Deny, None)><Submit label="Deny" plain=true /></Form>
        </FocusedPanel>
    }
    .into_any()
}

fn agent_choice(AgentChoice { agent_code, template, is_new }: &AgentChoice) -> Choice {
    let hint = match template {
        Some(template) if *is_new => format!("A new personal agent, from the template {template}."),
        Some(template) => format!("Your personal agent, which follows {template}."),
        None => "Your personal agent.".to_owned(),
    };
    Choice { hint, ..Choice::new(agent_code, agent_code) }
}

fn outcome(decision: Decision) -> AnyView {
    let sentence = match decision {
        Decision::Approve => "Confirmed. Go back to your terminal, which finishes the login.",
        Decision::Deny => "Denied. That computer gets no key.",
    };
    view! { <FocusedPanel><p>{sentence}</p> <p><a href="/">"Open the queue"</a></p></FocusedPanel> }
        .into_any()
}
