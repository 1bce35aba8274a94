//! The secrets that a call carries, where they are going, and revealing them.

use leptos::{prelude::*, task::spawn_local};
use twokey_core::{
    Call, CallFacts, Card, Derived, MaskedSecret, Request, RequestId, RequestRef, RevealedSecret,
    shorten,
};

use crate::{
    api,
    component::{Copyable, Loaded, Reading, Visible, plural, scoped},
    console::console,
};

/// The arguments in which tools name the file that they work on.
const PATH_ARGUMENTS: [&str; 6] =
    ["file_path", "filePath", "notebook_path", "path", "file", "filename"];
const LONGEST_DESTINATION: usize = 2000;

#[derive(Clone, PartialEq)]
enum Destination {
    Hosts(String),
    UnknownHosts,
    Declared(String),
    File(String),
    Tool,
}

impl Destination {
    fn of(call: &Call, derived: &Derived) -> Self {
        // The declared target is only the agent's word, so it cannot stand in for unknown hosts.
        let Some(hosts) = &derived.hosts else { return Self::UnknownHosts };
        if !hosts.is_empty() {
            return Self::Hosts(shorten(&hosts.join(", "), LONGEST_DESTINATION));
        }
        if let Some(target) = call.egress_target.as_deref().filter(|target| !target.is_empty()) {
            return Self::Declared(target.to_owned());
        }
        let Some(arguments) = &call.arguments else { return Self::Tool };
        match PATH_ARGUMENTS.iter().find_map(|name| arguments.get(*name)?.as_str()) {
            Some(path) => Self::File(shorten(path, LONGEST_DESTINATION)),
            None => Self::Tool,
        }
    }

    fn in_words(self, tool: String) -> AnyView {
        match self {
            Self::Hosts(text) => {
                view! { <p>"The call is going to " <code><Visible text reading=Reading::Name /></code> "."</p> }.into_any()
            }
            Self::UnknownHosts => {
                view! { <p>"The call is going to hosts that cannot all be told."</p> }.into_any()
            }
            Self::Declared(text) => {
                view! { <p>"The call is going to " <code><Visible text reading=Reading::Name /></code> ", as the agent declares."</p> }.into_any()
            }
            Self::File(text) => {
                view! { <p>"The call is going to the tool " <code>{tool}</code> ", for the file " <code><Visible text reading=Reading::Code /></code> "."</p> }.into_any()
            }
            Self::Tool => {
                view! { <p>"The call is going to the tool " <code>{tool}</code> ", and names no host that Twokey can see."</p> }.into_any()
            }
        }
    }
}

#[derive(Clone, PartialEq)]
struct Carried {
    secrets: Vec<MaskedSecret>,
    /// The paths of the evidence files that have masks.
    files: Vec<String>,
    tool: String,
    destination: Destination,
}

impl Carried {
    fn of(request: &Request, facts: &CallFacts) -> Option<Self> {
        let masked_files = facts.evidence.iter().filter(|frozen| frozen.is_masked);
        let files: Vec<String> = masked_files.map(|frozen| frozen.file.path.to_string()).collect();
        if request.secrets.is_empty() && files.is_empty() {
            return None;
        }
        Some(Self {
            secrets: request.secrets.clone(),
            files,
            tool: request.call.tool.to_string(),
            destination: Destination::of(&request.call, &facts.derived),
        })
    }
}

/// The card's own call, or one of its batch.
fn call_on(card: &Card, id: RequestId) -> Option<(&Request, &CallFacts)> {
    match &card.batch {
        Some(shown) => {
            shown.batch.requests.iter().zip(&shown.calls).find(|(request, _)| request.id == id)
        }
        None => Some((&card.request, &card.facts)),
    }
}

fn may_reveal(card: &Card, id: RequestId) -> bool {
    let is_waiting = call_on(card, id).is_some_and(|(request, _)| request.awaits_confirmation);
    card.may_reveal && (card.batch.is_none() || is_waiting)
}

/// Nothing, unless the request `id` has masks in its call or its evidence.
#[component]
pub fn SecretsPanel(card: Loaded<Card>, id: RequestId) -> impl IntoView {
    // The reviewer can add to the evidence.
    let carried = Memo::new(move |_| {
        card.value.with(|card| {
            let (request, facts) = call_on(card, id)?;
            Carried::of(request, facts)
        })
    });
    let is_offered = Memo::new(move |_| card.value.with(|card| may_reveal(card, id)));
    move || carried.get().map(|carried| scoped(|| panel(carried, id, is_offered)))
}

fn panel(carried: Carried, id: RequestId, is_offered: Memo<bool>) -> impl IntoView {
    let Carried { secrets, files, tool, destination } = carried;
    let heading = match (secrets.len(), files.len()) {
        (1, 0) | (0, 1) => "This call carries a secret.".to_owned(),
        (count, 0) => format!("This call carries {}.", plural(count, "secret")),
        _ => "This call carries secrets.".to_owned(),
    };
    let secret = |masked: MaskedSecret| view! { <li>{whereabouts(masked)}</li> };
    let file = |text: String| {
        view! { <li>"Masked in the attached file " <code><Visible text reading=Reading::Code /></code></li> }
    };
    view! {
        <div class="callout warn stack tight" role="group" aria-label="Secrets">
            <p><b>{heading}</b></p>
            <ul>{secrets.into_iter().map(secret).collect_view()} {files.into_iter().map(file).collect_view()}</ul>
            {destination.in_words(tool)}
            <Show when=move || is_offered.get()>{scoped(|| view! { <Reveal id /> })}</Show>
        </div>
    }
}

fn whereabouts(masked: MaskedSecret) -> impl IntoView {
    let MaskedSecret { path, kind, .. } = masked;
    view! { <Visible text=kind /> " at " <code><Visible text=path reading=Reading::Code /></code> }
}

#[component]
fn Reveal(id: RequestId) -> impl IntoView {
    let console = console();
    let revealed = RwSignal::new(None::<Vec<RevealedSecret>>);
    let failure = RwSignal::new(None::<String>);
    let is_busy = StoredValue::new(false);
    let hydrated = RwSignal::new(false);
    Effect::new(move || hydrated.set(true));
    let toggle = move |_| {
        if is_busy.get_value() {
            return;
        }
        if revealed.read_untracked().is_some() {
            revealed.set(None);
            return;
        }
        is_busy.set_value(true);
        failure.set(None);
        spawn_local(async move {
            match api::reveal_secrets(RequestRef { id }).await {
                Ok(answer) => {
                    revealed.try_set(Some(answer.secrets));
                    console.announce("Revealed, and logged.");
                }
                Err(refusal) => {
                    failure.try_set(Some(refusal.error.message));
                }
            }
            is_busy.try_set_value(false);
        });
    };
    let exact = |secret: RevealedSecret| {
        let RevealedSecret { masked, value } = secret;
        let text = value.0;
        view! { <div class="revealed"><p>{whereabouts(masked)}</p> <Copyable text what="secret" /></div> }
    };
    view! {
        <div class="bar">
            <button type="button" class="small" aria-description="Revealing is logged." disabled=move || !hydrated.get() on:click=toggle>
                {move || if revealed.read().is_some() { "Hide" } else { "Reveal" }}
            </button>
            <span class="grow">"Revealing is logged, with your name."</span>
        </div>
        {move || failure.get().map(|message| view! { <p class="callout bad" role="alert">{message}</p> })}
        {move || revealed.get().map(|secrets| secrets.into_iter().map(exact).collect_view())}
    }
}
