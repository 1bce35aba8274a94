//! Whether a template is sound, before any agent follows it.

use twokey_core::{Problem, TemplateGrant, Time};
use twokey_policy::check_terms;

use crate::{
    agents::rule::require_valid,
    model::{
        governance::Governance,
        grant::draft_grant,
        template::{BUILT_IN, StoredTemplate, built_in, grant_input},
    },
    people::group::check_approvers,
};

pub fn check(template: &StoredTemplate, governance: &Governance, now: Time) -> Result<(), Problem> {
    let definition = &template.definition;
    if definition.extends.as_ref().is_some_and(|base| built_in(base).is_none()) {
        let names = Vec::from_iter(BUILT_IN.iter().map(|base| base.definition.name.as_str()));
        return Err(Problem::invalid("extends", format!("must be one of: {}", names.join(", "))));
    }
    for (index, entry) in definition.own_grants().iter().enumerate() {
        check_entry(entry, governance, now)
            .map_err(|problem| problem.within(&format!("grants[{index}]")))?;
    }
    if definition.is_open()
        && let Some(missing) = template.missing_for_login()
    {
        return Err(Problem::invalid("open", format!("needs a template with {missing}")));
    }
    Ok(())
}

fn check_entry(entry: &TemplateGrant, governance: &Governance, now: Time) -> Result<(), Problem> {
    if let Some(approvers) = &entry.approvers {
        check_approvers(approvers, governance)?;
    }
    if let Some(when) = &entry.when {
        require_valid(when)?;
    }
    // Its terms are the same for any agent, tool and place.
    let unreadable = |rule| Problem::invalid("grants", rule);
    let input = grant_input(
        entry,
        uuid::Uuid::nil().into(),
        "*".parse().map_err(unreadable)?,
        "any".parse().map_err(unreadable)?,
        twokey_core::Environment::Test,
    );
    check_terms(&draft_grant(input, now))
}
