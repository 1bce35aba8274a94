use leptos::prelude::*;

#[component]
pub fn Logo() -> impl IntoView {
    view! {
        <div class="logo">
            <svg viewBox="0 0 24 18" aria-hidden="true">
                <circle cx="8" cy="9" r="6" />
                <circle cx="16" cy="9" r="6" />
            </svg>
            <span>"Twokey"</span>
        </div>
    }
}
