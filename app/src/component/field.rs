//! Labelled controls for a [`Form`](super::Form).

use leptos::prelude::*;

use super::{Worded, form::FormState};

/// One of the values that a control offers.
#[derive(Clone, PartialEq)]
pub struct Choice {
    pub value: String,
    pub label: String,
    pub hint: String,
}

impl Choice {
    pub fn new(value: impl ToString, label: impl ToString) -> Self {
        Self { value: value.to_string(), label: label.to_string(), hint: String::new() }
    }
}

pub fn options<T: Worded + ToString>(values: &[T]) -> Vec<Choice> {
    let choice = |value: &T| Choice {
        value: value.to_string(),
        label: value.label(),
        hint: value.hint().into(),
    };
    values.iter().map(choice).collect()
}

/// What is wrong with the control called `name`, if anything.
fn mistake(name: &'static str) -> Memo<Option<String>> {
    let mistake = expect_context::<FormState>().mistake;
    Memo::new(move |_| {
        let mistake = mistake.get()?;
        (mistake.control_name == name).then_some(mistake.message)
    })
}

fn description(mistake: Memo<Option<String>>, hint: &'static str) -> impl Fn() -> String {
    move || mistake.get().unwrap_or(hint.to_owned())
}

fn note(mistake: Memo<Option<String>>, hint: &'static str) -> impl IntoView {
    move || match mistake.get() {
        Some(message) => view! { <small class="mistake" role="alert">{message}</small> }.into_any(),
        None => (!hint.is_empty()).then(|| view! { <small>{hint}</small> }).into_any(),
    }
}

#[component]
pub fn Input(
    name: &'static str,
    label: &'static str,
    #[prop(default = "text")] kind: &'static str,
    #[prop(optional)] hint: &'static str,
    #[prop(optional)] placeholder: Option<&'static str>,
    #[prop(optional, into)] value: String,
    #[prop(default = "off")] autocomplete: &'static str,
) -> impl IntoView {
    let mistake = mistake(name);
    view! {
        <div class="field">
            <label>
                <span>{label}</span>
                <input
                    name=name
                    type=kind
                    step=(kind == "datetime-local").then_some("any")
                    value=value
                    placeholder=placeholder
                    autocomplete=autocomplete
                    autocapitalize="none"
                    aria-description=description(mistake, hint)
                    aria-invalid=move || mistake.get().map(|_| "true")
                />
            </label>
            {note(mistake, hint)}
        </div>
    }
}

#[component]
pub fn Select(
    name: &'static str,
    label: &'static str,
    #[prop(into)] choices: Signal<Vec<Choice>>,
    #[prop(optional, into)] value: String,
    #[prop(optional)] hint: &'static str,
) -> impl IntoView {
    let mistake = mistake(name);
    let option = move |choice: Choice| {
        let selected = choice.value == value;
        view! { <option value=choice.value selected=selected>{choice.label}</option> }
    };
    view! {
        <div class="field">
            <label>
                <span>{label}</span>
                <select
                    name=name
                    aria-label=label
                    aria-description=description(mistake, hint)
                    aria-invalid=move || mistake.get().map(|_| "true")
                >
                    <For each=move || choices.try_get().unwrap_or_default() key=|choice| choice.value.clone() children=option />
                </select>
            </label>
            {note(mistake, hint)}
        </div>
    }
}

/// Radio buttons, or with `many`, check boxes.
#[component]
pub fn Choices(
    name: &'static str,
    label: &'static str,
    #[prop(into)] choices: Signal<Vec<Choice>>,
    #[prop(optional)] many: bool,
    #[prop(optional)] chosen: Vec<String>,
    #[prop(optional)] hint: &'static str,
) -> impl IntoView {
    let choice = move |choice: Choice| {
        let checked = chosen.contains(&choice.value);
        view! {
            <label class="choice">
                <input type=if many { "checkbox" } else { "radio" } name=name value=choice.value checked=checked />
                <span>{choice.label} " " <small>{choice.hint}</small></span>
            </label>
        }
    };
    view! {
        <fieldset class="field">
            <legend>{label}</legend>
            <For each=move || choices.try_get().unwrap_or_default() key=|choice| choice.value.clone() children=choice />
            {note(mistake(name), hint)}
        </fieldset>
    }
}

#[component]
pub fn Tick(
    name: &'static str,
    label: &'static str,
    #[prop(optional)] ticked: bool,
    #[prop(optional)] hint: &'static str,
) -> impl IntoView {
    view! {
        <div class="field">
            <label class="choice"><input type="checkbox" name=name checked=ticked /> <span>{label}</span></label>
            {note(mistake(name), hint)}
        </div>
    }
}

/// For code: a condition, or JSON.
#[component]
pub fn TextArea(
    name: &'static str,
    label: &'static str,
    placeholder: &'static str,
    #[prop(optional)] hint: &'static str,
    #[prop(optional, into)] value: String,
) -> impl IntoView {
    let mistake = mistake(name);
    view! {
        <div class="field">
            <label>
                <span>{label}</span>
                <textarea
                    name=name
                    rows=value.lines().count().clamp(2, 10).to_string()
                    placeholder=placeholder
                    spellcheck="false"
                    autocapitalize="none"
                    aria-description=description(mistake, hint)
                    aria-invalid=move || mistake.get().map(|_| "true")
                    prop:value=value.clone()
                ></textarea>
            </label>
            {note(mistake, hint)}
        </div>
    }
}

pub fn values<T: ToString>(values: &[T]) -> Vec<String> {
    values.iter().map(T::to_string).collect()
}
