//! Approving a request, and allowing later ones of its session with it.

use leptos::{html, prelude::*};
use serde_json::json;
use twokey_core::{AllowanceOffer, AllowanceScope, Card, Choice, Request, State};

use crate::{
    api,
    component::{
        Choices, Confirm, Fields, Input, Loaded, ReachDescription, Visible, options, source_names,
        values,
    },
    console::console,
};

const USUAL_MINUTES: &str = "30";

/// The form's values, as typed.
#[derive(Clone)]
struct AllowanceDraft {
    scope: AllowanceScope,
    command_prefix: Option<String>,
    folder: Option<String>,
    minutes: String,
    max_uses: Option<String>,
}

impl AllowanceDraft {
    fn read(fields: &Fields) -> Self {
        let scope = fields.text("scope").parse().unwrap_or_default();
        let narrowing = |name| fields.optional(name).filter(|_| scope == AllowanceScope::Tool);
        Self {
            scope,
            command_prefix: narrowing("command_prefix"),
            folder: narrowing("folder"),
            minutes: fields.text("minutes"),
            max_uses: fields.optional("max_uses"),
        }
    }
}

#[component]
pub fn AllowDialog(
    card: Loaded<Card>,
    offer: AllowanceOffer,
    comment: NodeRef<html::Input>,
) -> impl IntoView {
    let console = console();
    let request = StoredValue::new(card.value.read_untracked().request.clone());
    let submit = move |fields: Fields| async move {
        let draft = AllowanceDraft::read(&fields);
        let (id, hash) = request.with_value(|request| (request.id, request.request_hash.clone()));
        let tool = request.with_value(|request| request.call.tool.clone());
        let voted = api::cast_vote(Fields::input(json!({
            "id": id,
            "request_hash": hash,
            "decision": Choice::Approve,
            "comment": comment.get_untracked().map(|input| input.value()),
            "allow_session": {
                "scope": draft.scope,
                "minutes": fields.number("minutes").unwrap_or(0.into()),
                "max_uses": fields.number("max_uses"),
                "command_prefix": draft.command_prefix,
                "folder": draft.folder,
            },
        }))?)
        .await;
        // The cause of a refusal can also take the offer, and this dialog with it, off the card.
        if let Err(failure) = &voted
            && (failure.error.rule().is_none()
                || failure.error.field.as_deref() == Some("allow_session"))
        {
            console.announce(format!("Not approved. {}", failure.error.message));
        }
        let voted = voted?;
        console.done(match voted.state {
            State::Denied => format!("{tool} is now denied, and nothing was allowed."),
            _ => format!("Approved {tool}, and allowed more for this session."),
        });
        Ok(())
    };
    let offer = StoredValue::new(offer);
    view! {
        <Confirm label="Allow for this session…" title="Allow for this session" action="Approve and allow" class="link" submit>
            <AllowFields request offer=offer.get_value() />
        </Confirm>
    }
}

#[component]
fn AllowFields(request: StoredValue<Request>, offer: AllowanceOffer) -> impl IntoView {
    let scope = AllowanceScope::default();
    let usual = AllowanceDraft {
        scope,
        command_prefix: None,
        folder: None,
        minutes: USUAL_MINUTES.into(),
        max_uses: None,
    };
    let draft = RwSignal::new(usual);
    let is_valid = RwSignal::new(true);
    let narrowing = match (offer.command_prefix, offer.folder) {
        (Some(value), _) => {
            let hint = "Whole words. Chains, pipes and redirects always ask. Empty for any command.";
            view! { <Input name="command_prefix" label="Only commands that start with" value hint /> }.into_any()
        }
        (_, Some(value)) => view! { <Input name="folder" label="Only paths under" value hint="Empty for any path." /> }.into_any(),
        (None, None) => ().into_any(),
    };
    let reread = move |event| {
        let fields = Fields::around(&event).and_then(Result::ok);
        is_valid.set(fields.is_some());
        if let Some(fields) = fields {
            draft.set(AllowanceDraft::read(&fields));
        }
    };
    view! {
        <div class="form" on:input=reread>
            <Choices name="scope" label="Also allow" choices=options(AllowanceScope::ALL) chosen=values(&[scope]) />
            <div hidden=move || draft.read().scope != AllowanceScope::Tool>{narrowing}</div>
            <div class="pair">
                <Input name="minutes" label="For minutes" kind="number" value=USUAL_MINUTES />
                <Input name="max_uses" label="At most, times" kind="number" placeholder="No limit" />
            </div>
            {move || is_valid.get().then(|| request.with_value(|request| statement(request, draft.get())))}
        </div>
    }
}

fn statement(request: &Request, draft: AllowanceDraft) -> impl IntoView + use<> {
    let AllowanceDraft { scope, command_prefix, folder, minutes, max_uses } = draft;
    let reach = ReachDescription {
        scope,
        tool: &request.call.tool,
        environment: Some(request.environment),
        command_prefix,
        folder,
    };
    let counted =
        |count: &str, noun: &str| format!("{count} {noun}{}", if count == "1" { "" } else { "s" });
    let uses = max_uses.map_or("any number of times".to_owned(), |uses| {
        format!("at most {}", counted(&uses, "time"))
    });
    let risk = request.risk.map(|risk| format!("above {risk} risk, ")).unwrap_or_default();
    view! {
        <div class="callout warn stack tight" aria-live="polite">
            <p>{reach.words()} " will run " <b>"without asking anyone"</b> {format!(", for {} and {uses}.", counted(&minutes, "minute"))}</p>
            <p>
                "That holds in this session only, for what comes from " <Visible text=source_names(&request.sources) />
                {format!(". It never covers a call {risk}one that a rule or dual control holds, or a risky session.")}
            </p>
        </div>
    }
}
