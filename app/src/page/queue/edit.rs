//! Approving a call with changed arguments, and showing what was changed.

use leptos::{html, prelude::*};
use serde_json::{Map, Value, json};
use twokey_core::{
    Card, Choice, Problem, Request, State,
    json::{Bounds, read},
};

use crate::{
    api,
    component::{Confirm, Fields, Loaded, Reading, TextArea, Visible},
    console::console,
};

const BOUNDS: Bounds = Bounds { nesting: 100, values: usize::MAX };

struct Change {
    path: String,
    before: Option<String>,
    after: Option<String>,
}

fn compare(path: &str, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Change>) {
    match (before, after) {
        _ if before == after => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                let inner_path =
                    if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
                compare(&inner_path, old.get(name), new.get(name), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}[{index}]"), Some(old), Some(new), found);
            }
        }
        _ => found.push(Change {
            path: path.to_owned(),
            before: before.map(Value::to_string),
            after: after.map(Value::to_string),
        }),
    }
}

fn changes(before: &Value, after: &Value) -> AnyView {
    let mut found = Vec::new();
    compare("", Some(before), Some(after), &mut found);
    if found.is_empty() {
        return view! { <p class="soft">"No changes yet."</p> }.into_any();
    }
    let line = |Change { path, before, after }| {
        view! {
            <div class="difference">
                <code><Visible text=path reading=Reading::Code /></code>
                <code>
                    {before.map(|text| view! { <del class="bad"><Visible text reading=Reading::Code /></del> " " })}
                    {after.map(|text| view! { <ins class="ok"><Visible text reading=Reading::Code /></ins> })}
                </code>
            </div>
        }
    };
    found.into_iter().map(line).collect_view().into_any()
}

fn arguments_of(call: &twokey_core::Call) -> Value {
    call.arguments.clone().unwrap_or_default().into()
}

/// As strictly as the server would: a lenient reader could change a number on the way.
fn parsed(text: &str) -> Result<Map<String, Value>, Problem> {
    match read(text, BOUNDS) {
        Ok(Value::Object(arguments)) => Ok(arguments),
        Ok(_) => Err(Problem::invalid("arguments", "must be a JSON object")),
        Err(problem) => Err(Problem::invalid(
            "arguments",
            format!("is not sound JSON yet: {}", problem.message),
        )),
    }
}

pub fn edit_panel(request: &Request) -> Option<AnyView> {
    let original = request.original_call.as_ref()?;
    let editor = request.edited_by.as_ref()?;
    let panel = view! {
        <section class="panel stack tight highlight" aria-label="Edits">
            <h3>{format!("{editor} changed what the agent asked for")}</h3>
            {changes(&arguments_of(original), &arguments_of(&request.call))}
            <p class="soft">"Only the changed call can run. The summary, and any review, are of the original."</p>
        </section>
    };
    Some(panel.into_any())
}

#[component]
pub fn EditDialog(card: Loaded<Card>, comment: NodeRef<html::Input>) -> impl IntoView {
    let console = console();
    let request = StoredValue::new(card.value.read_untracked().request.clone());
    let submit = move |fields: Fields| async move {
        let (id, hash) = request.with_value(|request| (request.id, request.request_hash.clone()));
        let comment = comment.get_untracked().map(|input| input.value());
        let vote = json!({"id": id, "request_hash": hash, "decision": Choice::Approve, "comment": comment, "arguments": parsed(&fields.raw("arguments"))?});
        let tool = request.with_value(|request| request.call.tool.clone());
        let voted = api::cast_vote(Fields::input(vote)?).await?;
        console.done(match voted.state {
            State::Denied => format!("Policy has changed, and now denies {tool}."),
            _ => format!("Approved {tool} with your changes."),
        });
        Ok(())
    };
    let has_secrets = request.with_value(|request| !request.secrets.is_empty());
    view! {
        <Confirm label="Edit and approve…" title="Edit and approve" action="Approve the changed call" class="link" submit>
            {has_secrets.then(|| view! {
                <p class="callout">"Leave a value that has a mask in it as it is, and its secret is put back. To change it, write it anew without the mask."</p>
            })}
            <EditFields before=request.with_value(|request| arguments_of(&request.call)) />
        </Confirm>
    }
}

#[component]
fn EditFields(before: Value) -> impl IntoView {
    let text = RwSignal::new(format!("{before:#}"));
    let shown = move || match parsed(&text.read()) {
        Ok(after) => changes(&before, &after.into()),
        Err(_) => view! { <p class="soft">"This is not a JSON object yet."</p> }.into_any(),
    };
    view! {
        <div class="form" on:input=move |event| text.set(event_target_value(&event))>
            <TextArea name="arguments" label="Arguments" placeholder="{}" value=text.get_untracked() hint="Policy decides on the changed call anew, and the agent is told." />
            <div class="panel stack tight" role="group" aria-label="Changes" aria-live="polite">{shown}</div>
        </div>
    }
}
