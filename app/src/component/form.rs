//! Forms whose values stay in the page's own controls, so that an error loses nothing.

use leptos::{html, prelude::*, task::spawn_local};
use serde::de::DeserializeOwned;
use serde_json::Value;
use twokey_core::{ErrorCode, Problem, ProposalId, json};
use wasm_bindgen::JsCast;
use web_sys::{FormData, HtmlElement, HtmlFormElement};

use super::proposed::Proposed;
use crate::{api::ApiError, console::Console, live::Connection};

/// What is wrong with one control.
#[derive(Clone)]
pub struct Mistake {
    pub control_name: String,
    pub message: String,
}

#[derive(Clone, Copy)]
pub struct FormState {
    pub mistake: RwSignal<Option<Mistake>>,
    /// False until the page is hydrated, and while a submission is under way.
    ready: RwSignal<bool>,
    element: NodeRef<html::Form>,
}

impl FormState {
    /// Shows a problem beside the control that it names. False if the form has none such.
    pub fn point_out(self, problem: &Problem) -> bool {
        let form = self.element.try_get_untracked().flatten();
        let Some(mistake) = form.and_then(|form| point_at(&form, problem)) else { return false };
        self.mistake.try_set(Some(mistake));
        true
    }
}

/// What a form held when it was submitted.
pub struct Fields(FormData);

impl Fields {
    /// A browser reads a half-filled date or number as empty, which would mean "no limit".
    fn of(form: &HtmlFormElement) -> Result<Self, Problem> {
        for (kind, rule) in [
            ("number", "must be a whole number"),
            ("datetime-local", "needs a whole date and time, or to be empty"),
        ] {
            if let Ok(Some(control)) = form.query_selector(&format!("input[type={kind}]:invalid")) {
                return Err(Problem::invalid(
                    &control.get_attribute("name").unwrap_or_default(),
                    rule,
                ));
            }
        }
        FormData::new_with_form(form)
            .map(Self)
            .map_err(|_| ErrorCode::Invalid.because("The form could not be read."))
    }

    /// What the form holds now, to which the event's control belongs.
    pub fn around(event: &web_sys::Event) -> Option<Result<Self, Problem>> {
        let form = event.target()?.dyn_into::<HtmlElement>().ok()?.closest("form").ok()??;
        Some(Self::of(form.dyn_ref()?))
    }

    /// Exactly as typed.
    pub fn raw(&self, name: &str) -> String {
        self.0.get(name).as_string().unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> String {
        self.raw(name).trim().to_owned()
    }

    pub fn optional(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.is_empty())
    }

    /// Anything but a whole number stays text, which the input's type then refuses by name.
    pub fn number(&self, name: &str) -> Option<Value> {
        self.optional(name).map(|text| text.parse::<i64>().map_or(text.into(), Value::from))
    }

    /// A local date and time, in UTC.
    pub fn time(&self, name: &str) -> Option<String> {
        let text = self.optional(name)?;
        Some(js_sys::Date::new(&text.as_str().into()).to_json().as_string().unwrap_or(text))
    }

    pub fn chosen(&self, name: &str) -> Vec<String> {
        self.0.get_all(name).iter().filter_map(|value| value.as_string()).collect()
    }

    pub fn is_ticked(&self, name: &str) -> bool {
        self.0.has(name)
    }

    pub fn comma_separated(&self, name: &str) -> Vec<String> {
        self.raw(name)
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// Requires the control `again` to repeat the password in `name`.
    pub fn check_repeated(&self, name: &str) -> Result<(), Problem> {
        if self.raw("again") != self.raw(name) {
            return Err(Problem::invalid("again", "differs from the password above"));
        }
        Ok(())
    }

    /// Checks an input by the same rules as the server.
    pub fn input<T: DeserializeOwned>(input: Value) -> Result<T, Problem> {
        json::decode(input)
    }
}

/// Shows a refusal beside the control that it names. A change that was proposed is no refusal.
#[component]
pub fn Form<F, Done>(submit: F, children: Children) -> impl IntoView
where
    F: Fn(Fields) -> Done + 'static,
    Done: Future<Output = Result<(), ApiError>> + 'static,
{
    let submit = move |fields| Box::pin(submit(fields)) as Submission;
    form(Box::new(submit), children)
}

pub(super) type Submission = std::pin::Pin<Box<dyn Future<Output = Result<(), ApiError>>>>;

fn form(submit: Box<dyn Fn(Fields) -> Submission>, children: Children) -> AnyView {
    let element = NodeRef::new();
    let state = FormState { mistake: RwSignal::new(None), ready: RwSignal::new(false), element };
    let failure = RwSignal::new(None::<Problem>);
    if let Some(Console { live, .. }) = use_context::<Console>() {
        let forget_outage = move |connection: &Connection, _: Option<&_>, _| {
            if *connection == Connection::Live {
                failure.maybe_update(|failure| {
                    failure.take_if(|problem| problem.code == ErrorCode::Unavailable).is_some()
                });
            }
        };
        Effect::watch(move || live.connection.get(), forget_outage, false);
    }
    // A refusal was of what the form held then.
    let on_input = move |event: leptos::ev::Event| {
        let name = event_target::<HtmlElement>(&event).get_attribute("name");
        failure.maybe_update(|failure| failure.take().is_some());
        state.mistake.maybe_update(|mistake| {
            mistake.take_if(|mistake| Some(&mistake.control_name) == name.as_ref()).is_some()
        });
    };
    let proposed = RwSignal::new(None::<ProposalId>);

    Effect::new(move || state.ready.set(true));

    let on_submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let Some(form) = element.get_untracked() else { return };
        if !state.ready.get_untracked() {
            return;
        }
        state.ready.set(false);
        state.mistake.set(None);
        failure.set(None);
        let submission: Submission = match Fields::of(&form) {
            Ok(fields) => submit(fields),
            Err(problem) => Box::pin(async move { Err(ApiError::from(problem)) }),
        };
        spawn_local(async move {
            if let Err(refusal) = submission.await {
                if refusal.error.code == ErrorCode::Proposed
                    && let Some(id) = refusal.error.proposal_id
                {
                    proposed.try_set(Some(id));
                } else if !state.point_out(&refusal.error) {
                    failure.try_set(Some(refusal.error));
                }
            }
            state.ready.try_set(true);
        });
    };
    view! {
        <form class="form" method="post" novalidate node_ref=element on:submit=on_submit on:input=on_input>
            {move || failure.get().map(|problem| view! { <Failure message=problem.message /> })}
            {move || proposed.get().map(|id| view! { <Proposed id proposed /> })}
            <leptos::context::Provider value=state>{children()}</leptos::context::Provider>
        </form>
    }
    .into_any()
}

/// Takes the focus, since a long form may have scrolled it out of sight.
#[component]
fn Failure(message: String) -> impl IntoView {
    let element = NodeRef::<html::P>::new();
    element.on_load(|element| {
        request_animation_frame(move || {
            let _ = element.focus();
        })
    });
    view! { <p class="callout bad" role="alert" tabindex="-1" node_ref=element>{message}</p> }
}

/// Focuses the control that a problem names, and words the problem for its place beside it.
fn point_at(form: &HtmlFormElement, problem: &Problem) -> Option<Mistake> {
    let find = |name: &str| form.query_selector(&format!("[name=\"{name}\"]")).ok().flatten();
    let (name, control) =
        problem.field.as_deref()?.rsplit(['.', '[']).find_map(|name| Some((name, find(name)?)))?;
    while let Ok(Some(fold)) = control.closest("details:not([open])") {
        fold.set_attribute("open", "").ok()?;
    }
    control.dyn_ref::<HtmlElement>()?.focus().ok()?;
    // A control that is hidden takes no focus, and would hide what is said beside it.
    if document().active_element() != Some(control) {
        return None;
    }
    let message = match problem.rule() {
        Some(rule) => format!("This {}.", rule.trim_end_matches('.')),
        None => problem.message.clone(),
    };
    Some(Mistake { control_name: name.to_owned(), message })
}

#[component]
pub fn Submit(
    #[prop(into)] label: String,
    #[prop(optional)] danger: bool,
    #[prop(optional)] plain: bool,
) -> impl IntoView {
    let ready = expect_context::<FormState>().ready;
    view! {
        <button type="submit" class=if danger { "danger" } else if plain { "" } else { "primary" } disabled=move || !ready.get()>
            {label}
        </button>
    }
}

/// For a result that was worked out from a form. Any edit clears it, and raises the count that this
/// returns, by which a result that is still being fetched can be told to be stale.
pub fn clear_on_edit<T: Send + Sync + 'static>(result: RwSignal<Option<T>>) -> StoredValue<u32> {
    let edit_count = StoredValue::new(0);
    Effect::new(move || {
        let listener = window_event_listener(leptos::ev::input, move |_| {
            edit_count.try_update_value(|count| *count += 1);
            result.try_set(None);
        });
        on_cleanup(move || listener.remove());
    });
    edit_count
}
