//! What a call takes from its grants' budgets. Whether that fits depends on other calls, so the caller
//! works it out, and notes it in the scope.

use serde_json::Value;
use twokey_core::{Amount, Budget, Finding, GrantId, Problem, Step};

use crate::{
    Charge, Decision, Verdict,
    condition::{Evaluator, check_expression},
};

const LONGEST_KEY: usize = 500;

impl Charge {
    /// Says what is wrong with a call that has no sound amount or key.
    pub(crate) fn of(
        grant_id: GrantId,
        budget: &Budget,
        evaluator: &Evaluator<'_>,
    ) -> Result<Self, String> {
        let amount = match &budget.sum {
            None => Amount::ONE,
            Some(sum) => {
                let amount = evaluator
                    .value(sum)
                    .map_err(|cause| format!("its amount, {sum}, failed ({cause})"))?;
                Amount::try_from(amount.as_f64().unwrap_or(f64::NAN))
                    .map_err(|rule| format!("its amount, {sum}, {rule}"))?
            }
        };
        let key = budget.per.as_ref().map(|per| {
            let key = match evaluator
                .value(per)
                .map_err(|cause| format!("its key, {per}, failed ({cause})"))?
            {
                Value::String(key) => key.trim().to_owned(),
                Value::Null => String::new(),
                scalar => scalar.to_string(),
            };
            if key.is_empty() || key.chars().count() > LONGEST_KEY {
                return Err(format!(
                    "its key, {per}, must be a number or a text of 1 to {LONGEST_KEY} characters"
                ));
            }
            Ok(key)
        });
        Ok(Self { grant_id, key: key.transpose()?, amount })
    }

    /// A key must not get a fresh budget by changing its case.
    pub fn folded_key(&self) -> String {
        self.key.as_deref().unwrap_or_default().to_lowercase()
    }
}

impl Decision {
    /// What [`assess`](crate::assess) ends with, for a scope that is over budget.
    pub fn pass_budget(&mut self) {
        if let Verdict::Permitted(permit) = &mut self.verdict {
            permit.require_a_person();
            let detail = "The call would pass its grant's budget, so it needs a person.".into();
            self.steps.push(Step { finding: Finding::NeedsPeople, detail, condition: None });
        }
    }
}

pub fn check_budget(budget: &Budget) -> Result<(), Problem> {
    if budget.max == Amount::default() {
        return Err(Problem::invalid("budget.max", "must be above 0"));
    }
    if budget.sum.is_none() && budget.max.millionths() % Amount::SCALE != 0 {
        return Err(Problem::invalid(
            "budget.max",
            "must be a whole number, since without a sum it counts calls",
        ));
    }
    if !(1..=Budget::LONGEST_WINDOW).contains(&budget.window_seconds) {
        let rule = format!("must be from 1 to {} seconds (366 days)", Budget::LONGEST_WINDOW);
        return Err(Problem::invalid("budget.window_seconds", rule));
    }
    for (field, expression) in [("budget.sum", &budget.sum), ("budget.per", &budget.per)] {
        if let Some(expression) = expression {
            check_expression(expression).map_err(|fault| Problem::invalid(field, fault))?;
        }
    }
    Ok(())
}
