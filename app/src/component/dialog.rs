use leptos::{html, prelude::*};

use super::{Fields, Form, Submit, scoped};
use crate::api::ApiError;

/// A modal dialog. Its content exists only while it is open, so each opening starts afresh.
#[component]
pub fn Dialog(
    open: RwSignal<bool>,
    #[prop(into)] title: String,
    children: ChildrenFn,
) -> impl IntoView {
    let element = NodeRef::<html::Dialog>::new();
    Effect::new(move || {
        let Some(dialog) = element.get() else { return };
        if open.get() {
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
    let open = RwSignal::new(false);
    let hydrated = RwSignal::new(false);
    Effect::new(move || hydrated.set(true));
    let submit_and_close = move |fields| async move {
        submit(fields).await?;
        open.try_set(false);
        Ok(())
    };
    let action = StoredValue::new(action.map_or(label.clone(), str::to_owned));
    let children = StoredValue::new(children);
    view! {
        <button type="button" class=class disabled=move || !hydrated.get() on:click=move |_| open.set(true)>{label}</button>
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
}
