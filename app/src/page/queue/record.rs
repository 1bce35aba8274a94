//! The ways from a card to its record: replay, receipt and erasure.

use leptos::{prelude::*, task::spawn_local};
use serde_json::json;
use twokey_core::{ErrorCode, Request, RequestId, Role};

use crate::{
    api::{self, ApiError},
    component::{Confirm, Fields, Input, Tick, plural},
    console::console,
};

/// How many requests hold this one's secrets, once a dry run has answered.
type Holders = RwSignal<Option<Result<u64, ApiError>>>;

pub fn record_links(request: &Request) -> impl IntoView + use<> {
    let console = console();
    let id = request.id;
    view! {
        <div class="bar spaced wrap">
            <a href=format!("/audit/requests/{id}")>"Timeline and replay"</a>
            <Show when=move || console.may_take_exact_content()>
                <a class="grow" href=format!("/downloads/receipt.json?id={id}") download>"Download receipt"</a>
            </Show>
            {erase_button(request)}
        </div>
    }
}

fn erase_button(request: &Request) -> impl IntoView + use<> {
    let console = console();
    let id = request.id;
    let is_erased = request.erased_at.is_some();
    let has_secrets = !request.secrets.is_empty();
    let holders: Holders = RwSignal::new(None);
    let submit = move |fields: Fields| async move {
        let input = json!({"id": id, "reason": fields.text("reason")});
        if !fields.is_ticked("everywhere") {
            let erased = api::erase_request(Fields::input(input)?).await?;
            console.done(match erased.unreached_archives.as_slice() {
                [] => "Erased the request's content.".to_owned(),
                files => format!(
                    "Erased the request's content, but not its copy in the archive: {}.",
                    files.join(", ")
                ),
            });
            return Ok(());
        }
        if !matches!(holders.get_untracked(), Some(Ok(_))) {
            let message = "Nothing was erased, since the requests have not been counted yet.";
            return Err(ApiError::from(ErrorCode::Conflict.because(message)));
        }
        let erased = api::erase_secret(Fields::input(input.clone())?).await?;
        // A secret that is too short to look for does not even find its own request.
        if !erased.request_ids.contains(&id) {
            api::erase_request(Fields::input(input)?).await?;
        }
        let requests = plural(erased.count.max(1) as usize, "request");
        console.done(match erased.unreached_archives.len() {
            0 => format!("Erased the content of {requests}."),
            files => format!(
                "Erased the content of {requests}. The secret may also be in {}, which erasure cannot reach.",
                plural(files, "archive file")
            ),
        });
        Ok(())
    };
    view! {
        <Show when=move || console.has(Role::Admin) && !is_erased>
            <Confirm label="Erase content" title="Erase this request's content?" action="Erase for good" class="small" danger=true submit>
                <p>"Its arguments, summary, comments and attached files are removed for good. If it is open, it is cancelled. The log keeps who did what, and still verifies."</p>
                <p class="soft">"Backups, exports and archives made before now still hold the text. If it is a secret, change the secret too."</p>
                <Input name="reason" label="Reason" hint="Kept in the log, so do not quote the text." />
                {has_secrets.then(|| view! { <Everywhere id holders /> })}
            </Confirm>
        </Show>
    }
}

async fn count_holders(id: RequestId) -> Result<u64, ApiError> {
    let input = json!({"id": id, "reason": "A dry run", "dry_run": true});
    Ok(api::erase_secret(Fields::input(input)?).await?.count)
}

/// Counts only once it is ticked, since that searches the content of every request.
#[component]
fn Everywhere(id: RequestId, holders: Holders) -> impl IntoView {
    let is_ticked = RwSignal::new(false);
    let on_change = move |event: web_sys::Event| {
        is_ticked.set(event_target_checked(&event));
        holders.set(None);
        if is_ticked.get_untracked() {
            spawn_local(async move {
                let counted = count_holders(id).await;
                holders.try_set(Some(counted));
            });
        }
    };
    let finding = move || {
        if !is_ticked.get() {
            return None;
        }
        let text = match holders.get() {
            None => "Counting…".to_owned(),
            Some(Ok(0 | 1)) => "No other request was found, so only this one is erased.".to_owned(),
            Some(Ok(count)) => format!("This erases {count} requests, and cancels the open ones."),
            Some(Err(failure)) => failure.error.message,
        };
        Some(view! { <p class="callout warn">{text}</p> })
    };
    view! {
        <div class="stack tight" on:change=on_change>
            <Tick name="everywhere" label="Erase every request that holds this request's secrets" hint="Secrets of 8 characters or more are looked for." />
            <div aria-live="polite">{finding}</div>
        </div>
    }
}
