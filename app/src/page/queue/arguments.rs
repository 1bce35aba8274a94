//! The exact call on the card, and a warning about what is odd in it.

use leptos::prelude::*;
use serde_json::{Map, Value};
use twokey_core::{ADDED_ARGUMENT, Derived, Preview, Request, shorten};

use super::{
    origins::{Origins, paths},
    outline::{Budget, Line, Name, Outline, Shown},
    parts::PLACES,
};
use crate::component::{Oddities, Reading, Visible, derived_facts, marked_lines, plural};

/// Deeper levels are numbered instead of indented, to leave room for their values.
const DEEPEST_INDENT: usize = 6;

#[component]
pub fn Arguments(
    outline: Memo<Outline>,
    budget: RwSignal<Budget>,
    hash: String,
    derived: Derived,
    origins: Origins,
    preview: Option<Preview>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let groups = hash
        .as_bytes()
        .chunks(4)
        .take(3)
        .map(String::from_utf8_lossy)
        .collect::<Vec<_>>()
        .join(" ");
    let has_preview = preview.is_some();
    let lines = move || {
        let Outline { lines, unread } = outline.get();
        let paths = paths(&lines);
        let list = if lines.is_empty() && unread == 0 {
            (!has_preview).then(|| view! { <p class="soft">"No arguments."</p> }).into_any()
        } else {
            let lines =
                lines.into_iter().zip(&paths).map(|(shown, path)| line(shown, origins.at(path)));
            view! { <dl class="arguments">{lines.collect_view()}</dl> }.into_any()
        };
        (origins.of_others(&paths), list)
    };
    let unread = Memo::new(move |_| outline.read().unread);
    view! {
        <div class="panel" role="group" aria-label="Exactly what will run">
            <div class="bar panel-head">
                <h3 class="grow">"Exactly what will run"</h3>
                <span class="soft">"bound to " <code title=hash>{groups} "…"</code></span>
            </div>
            {preview.map(|preview| marked_lines(preview.of.join(" and "), preview.lines))}
            {lines}
            <Show when=move || { unread.get() > 0 }>
                <div class="callout warn bar unread">
                    <span class="grow"><b>"There is more: "</b> {move || plural(unread.get(), "character")} " not shown yet."</span>
                    <button type="button" on:click=move |_| budget.update(|budget| *budget = budget.raised())>"Show more"</button>
                </div>
            </Show>
            {children.map(|children| children())}
            {derived_facts(&derived)}
        </div>
    }
}

/// The arguments that are left to list beside the preview.
pub fn listed(request: &Request, preview: Option<&Preview>) -> Map<String, Value> {
    let mut arguments = request.call.arguments.clone().unwrap_or_default();
    arguments.retain(|name, _| preview.is_none_or(|preview| !preview.of.contains(name)));
    // The panel of parts has these. The folder stays, unless it is the workspace.
    if !request.call.parts().is_empty()
        && let Some(Value::Object(added)) = arguments.get_mut(ADDED_ARGUMENT)
    {
        if added.get("cwd") == added.get("workspace") {
            added.shift_remove("cwd");
        }
        added.retain(|name, _| name != "parts" && !PLACES.iter().any(|(place, _)| place == name));
        if added.is_empty() {
            arguments.shift_remove(ADDED_ARGUMENT);
        }
    }
    arguments
}

fn line(line: Line, origin: AnyView) -> impl IntoView {
    let is_bare =
        |key: &str| !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    let name = match line.name {
        Name::Index(index) => format!("[{index}]").into_any(),
        Name::Key(text) if is_bare(&text) => {
            view! { <Visible text reading=Reading::Code /> }.into_any()
        }
        Name::Key(text) => view! { "\"" <Visible text reading=Reading::Code /> "\"" }.into_any(),
    };
    let level = (line.depth > DEEPEST_INDENT)
        .then(|| view! { <span class="soft">{format!("level {} ", line.depth + 1)}</span> });
    let value = match line.value {
        Shown::Nested => ().into_any(),
        Shown::Literal(text) => text.into_any(),
        Shown::Text { text, is_whole } if text.contains('\n') => {
            let numbered = |text: &str| {
                let text = text.to_owned();
                view! { <span class="text-line"><Visible text reading=Reading::Code /></span> }
            };
            view! { <div class="text-lines">{text.split('\n').map(numbered).collect_view()}</div> {(!is_whole).then_some("…")} }.into_any()
        }
        Shown::Text { text, is_whole } => {
            view! { "\"" <Visible text reading=Reading::Code /> {if is_whole { "\"" } else { "…" }} }.into_any()
        }
    };
    view! { <dt data-depth=line.depth.min(DEEPEST_INDENT)>{level} {name}</dt> <dd>{value} {origin}</dd> }
}

/// Counts odd characters in all of the request, also in what is not laid out yet.
pub fn oddity_warning(request: &Request) -> Option<impl IntoView + use<>> {
    let call = &request.call;
    let mut places: Vec<(String, Oddities)> = Vec::new();
    for (name, text, reading) in [
        ("the summary", request.summary.as_deref(), Reading::Prose),
        ("the mutation verb", call.mutation_verb.as_deref(), Reading::Name),
        ("the egress target", call.egress_target.as_deref(), Reading::Name),
        ("the secret scope", call.secret_scope.as_deref(), Reading::Code),
    ] {
        let mut found = Oddities::default();
        found.add(text.unwrap_or_default(), reading);
        places.push((name.to_owned(), found));
    }
    if let Some(arguments) = &call.arguments {
        for (key, value) in arguments {
            let mut found = Oddities::default();
            found.add(key, Reading::Code);
            scan(value, &mut found);
            places.push((format!("“{}”", shorten(key, 40)), found));
        }
    }

    let sentence = |noun, count: fn(&Oddities) -> usize| {
        let names: Vec<_> = places
            .iter()
            .filter(|(_, found)| count(found) > 0)
            .map(|(name, _)| name.as_str())
            .collect();
        let total = places.iter().map(|(_, found)| count(found)).sum();
        let text = shorten(&names.join(", "), 300);
        (total > 0).then(|| view! { <b>{plural(total, noun)}</b> " in " <Visible text /> ". " })
    };
    let invisible = sentence("invisible character", |found| found.invisible);
    let look_alike = sentence("look-alike character", |found| found.look_alike);
    (invisible.is_some() || look_alike.is_some())
        .then(|| view! { <p class="callout warn">{invisible} {look_alike}</p> })
}

fn scan(value: &Value, found: &mut Oddities) {
    match value {
        Value::String(text) => found.add(text, Reading::Code),
        Value::Array(items) => {
            for item in items {
                scan(item, found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                found.add(key, Reading::Code);
                scan(member, found);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
