use leptos::{html, prelude::*};

use super::{Fields, Form, Submit, focus::FocusPlace, form::Submission, scoped};
use crate::{
    api::ApiError,
    console::{console, count_while_owned},
};

/// `value`, but as it was for as long as a dialog is open. For lists whose rows hold dialogs: a row
/// that someone else changes is built anew, which would take what has been typed with it.
pub fn steady<T: Clone + PartialEq + Send + Sync + 'static>(
    value: impl Fn() -> T + Send + Sync + 'static,
) -> Memo<T> {
    let open_dialogs = console().open_dialogs;
    Memo::new(move |last: Option<&T>| match (open_dialogs.get() > 0, last) {
        (true, Some(last)) => last.clone(),
        _ => value(),
    })
}

/// A modal dialog. Its content exists only while it is open, so each opening starts afresh.
#[component]
pub fn Dialog(
    open: RwSignal<bool>,
    #[prop(into)] title: String,
    children: ChildrenFn,
) -> impl IntoView {
    let element = NodeRef::<html::Dialog>::new();
    let open_dialogs = console().open_dialogs;
    Effect::new(move || {
        let Some(dialog) = element.get() else { return };
        if open.get() {
            count_while_owned(open_dialogs);
            // After the content is there, so that the browser can focus its first control.
            request_animation_frame(move || {
                let _ = dialog.show_modal();
            });
        } else {
            dialog.close();
        }
    });
    let heading = StoredValue::new(title.clone());
    let content = move || {
        open.get().then(|| {
            view! {
                <h2>{heading.get_value()}</h2>
                {untrack(|| scoped(|| children()))}
                <button type="button" class="close" aria-label="Close" on:click=move |_| open.set(false)>"×"</button>
            }
        })
    };
    view! { <dialog node_ref=element aria-label=title on:close=move |_| { open.try_set(false); }>{content}</dialog> }
}

/// A button that opens a form in a dialog, which closes once the form has succeeded.
#[component]
pub fn Confirm<F, Done>(
    #[prop(into)] label: String,
    #[prop(into)] title: String,
    /// Names the consequence. By default the label.
    #[prop(optional)]
    action: Option<&'static str>,
    #[prop(optional)] class: &'static str,
    #[prop(optional)] danger: bool,
    submit: F,
    children: ChildrenFn,
) -> impl IntoView
where
    F: Fn(Fields) -> Done + Copy + Send + Sync + 'static,
    Done: Future<Output = Result<(), ApiError>> + 'static,
{
    let submit = Callback::new(move |fields| Box::pin(submit(fields)) as Submission);
    let action = action.map_or(label.clone(), str::to_owned);
    confirm(Looks { label, title, action, class, danger }, submit, children)
}

struct Looks {
    label: String,
    title: String,
    action: String,
    class: &'static str,
    danger: bool,
}

/// Not generic, so that all dialogs share one copy.
fn confirm(looks: Looks, submit: Callback<Fields, Submission>, children: ChildrenFn) -> AnyView {
    let Looks { label, title, action, class, danger } = looks;
    let open = RwSignal::new(false);
    let hydrated = RwSignal::new(false);
    Effect::new(move || hydrated.set(true));
    let button = NodeRef::<html::Button>::new();
    let submit_and_close = move |fields| async move {
        let place = button.get_untracked().and_then(|button| FocusPlace::of(&button));
        let Some(submission) = submit.try_run(fields) else { return Ok(()) };
        submission.await?;
        if let Some(place) = place {
            place.restore_if_lost();
        }
        open.try_set(false);
        Ok(())
    };
    let action = StoredValue::new(action);
    let children = StoredValue::new(children);
    view! {
        <button type="button" class=class node_ref=button disabled=move || !hydrated.get() on:click=move |_| open.set(true)>{label}</button>
        <Dialog open title>
            <Form submit=submit_and_close>
                {children.get_value()()}
                <div class="actions">
                    <button type="button" on:click=move |_| open.set(false)>"Back"</button>
                    <Submit label=action.get_value() danger />
                </div>
            </Form>
        </Dialog>
    }
    .into_any()
}
