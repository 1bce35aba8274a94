//! What the safety reviewer made of a call.

use leptos::prelude::*;
use twokey_core::{Inspection, ReviewAnswer, ReviewCase, ReviewMode, Ruling};

use super::{Reading, Tag, Tone, Visible, Worded};

pub fn review_case(mode: ReviewMode, case: ReviewCase, ruling: Option<Ruling>) -> AnyView {
    let ReviewCase { model, rating, inspection, answer, tokens, milliseconds } = case;
    let said = match answer {
        ReviewAnswer::Verdict(opinion) => {
            let sureness = format!(
                " {} risk, {:.0}% confident",
                opinion.risk.label(),
                opinion.confidence.get() * 100.0
            );
            let category = |name: &twokey_core::Text<1, 100>| {
                let text = name.to_string();
                view! { <Tag><Visible text /></Tag> }
            };
            view! {
                <p>{opinion.decision.tag()} {sureness}</p>
                <p>"“" <Visible text=opinion.reason.to_string() /> "”"</p>
                {(!opinion.categories.is_empty()).then(|| view! { <div class="tags">{opinion.categories.iter().map(category).collect_view()}</div> })}
            }
            .into_any()
        }
        ReviewAnswer::Fault { detail, .. } => {
            view! { <p><Tag tone=Tone::Warn>"No opinion"</Tag> " " <Visible text=detail /></p> }
                .into_any()
        }
    };
    let caveat = ruling.and_then(|ruling| match ruling {
        Ruling::Allow => None,
        Ruling::ToAPerson(code) | Ruling::Deny(code) => {
            Some(code.hint()).filter(|hint| !hint.is_empty())
        }
    });
    let evidence = rating.map(|rating| view! { <p>{rating.completeness.tag()} " " <span class="soft"><Visible text=rating.notes.join(" ") /></span></p> });
    let role = if mode == ReviewMode::Advise { "Advice" } else { "Review" };
    let cost = model.map(|model| {
        format!(
            "{role} by the model {model}, which can be wrong or misled. {} tokens, {:.1} s.",
            tokens.input + tokens.output,
            milliseconds as f64 / 1000.0
        )
    });
    view! {
        {said}
        {caveat.map(|text| view! { <p class="callout warn">{text}</p> })}
        {evidence}
        {inspection.map(inspected)}
        {cost.map(|text| view! { <p class="soft">{text}</p> })}
    }
    .into_any()
}

fn inspected(Inspection { script, files, result, output_digest }: Inspection) -> impl IntoView {
    let files: Vec<_> = files.iter().map(ToString::to_string).collect();
    view! {
        <details>
            <summary>"Its inspection " {result.label()}</summary>
            <pre><Visible text=script reading=Reading::Code /></pre>
            {(!files.is_empty()).then(|| view! { <p class="soft">"Asked for " <Visible text=files.join(", ") reading=Reading::Code /></p> })}
            <p class="soft">"SHA-256 of the output: " <code>{output_digest}</code></p>
        </details>
    }
}
