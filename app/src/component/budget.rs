//! A grant's budget: its fields, and how much of it is taken.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{Amount, Budget, Problem};

use super::{Choice, Fields, Input, Reading, Select, Visible};

#[component]
pub fn BudgetFields() -> impl IntoView {
    let units = [("60", "Minutes"), ("3600", "Hours"), ("86400", "Days")];
    let units = Vec::from(units.map(|(seconds, name)| Choice::new(seconds, name)));
    view! {
        <details>
            <summary>"Budget"</summary>
            <div class="stack">
                <Input name="max" label="Limit" placeholder="500" hint="A call that would take the total past this needs a person." />
                <div class="pair">
                    <Input name="window_seconds" label="In any" kind="number" value="24" />
                    <Select name="window_unit" label="Unit" choices=units value="3600" />
                </div>
                <Input name="sum" label="Add up" placeholder="args.amount" hint="Optional: an expression for a call's amount. Without one, calls are counted." />
                <Input name="per" label="For each" placeholder="args.customer" hint="Optional: an expression for a key that has its own total." />
            </div>
        </details>
    }
}

/// Null if the fields are left as they were.
pub fn read_budget(fields: &Fields) -> Result<Value, Problem> {
    let [max, sum, per] = ["max", "sum", "per"].map(|name| fields.optional(name));
    if max.is_none() && sum.is_none() && per.is_none() {
        return Ok(Value::Null);
    }
    let max = max.and_then(|max| max.parse::<f64>().ok()).filter(|max| max.is_finite());
    let max =
        max.ok_or_else(|| Problem::invalid("max", "must be a number, such as 500 or 99.50"))?;
    let [count, unit] =
        ["window_seconds", "window_unit"].map(|name| fields.text(name).parse::<u32>().unwrap_or(0));
    let window_seconds = count.saturating_mul(unit);
    if !(1..=Budget::LONGEST_WINDOW).contains(&window_seconds) {
        return Err(Problem::invalid("window_seconds", "must be from 1 minute to 366 days"));
    }
    Ok(json!({"max": max, "window_seconds": window_seconds, "sum": sum, "per": per}))
}

pub fn budget_line(budget: &Budget) -> AnyView {
    view! { <small>"Budget: " <Visible text=budget.to_string() reading=Reading::Code /></small> }
        .into_any()
}

pub fn budget_meter(budget: &Budget, key: Option<String>, used: Amount) -> AnyView {
    let max = budget.max;
    let whose = budget.per.is_some().then(|| match key {
        Some(text) => {
            view! { " by " <code><Visible text reading=Reading::Name /></code> }.into_any()
        }
        None => " by an erased key".into_any(),
    });
    view! {
        <span class="use">
            <meter aria-hidden="true" max=max.to_string() high=(max.as_f64() * 0.8).to_string() optimum="0" value=used.to_string()></meter>
            <span>{format!("{used} of {max} used")} {whose}</span>
        </span>
    }
    .into_any()
}
