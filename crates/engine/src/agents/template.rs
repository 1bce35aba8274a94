//! Templates: listing, saving and deleting them, and what that does to their agents.

mod check;
mod differences;

use std::collections::HashSet;

use twokey_core::{
    AgentId, Change, ErrorCode, List, Paging, Problem, Role, Template, TemplateChange,
    TemplateDefinition, TemplateName, TemplateRef,
};

use self::{check::check, differences::differences};
use super::{follow::follow, rule::require_valid};
use crate::{
    Caller, Engine, Error,
    model::{
        caller::Person,
        error::conflict,
        event::{Actor, EventKind},
        governance::Governance,
        paging::page,
        proposal::ProposedChange,
        template::{StoredTemplate, built_in},
    },
    store::{Keep, Transaction},
};

impl Engine {
    pub async fn list_templates(
        &self,
        caller: Caller,
        paging: Paging,
    ) -> Result<List<Template>, Error> {
        let governance = self.governance().await?;
        let viewer = caller.staff(&governance)?;
        let all =
            governance.templates().into_iter().map(|stored| view(stored, viewer, &governance));
        let all = Vec::from_iter(all);
        Ok(page(all.iter(), |template| template.name.clone(), paging.limit, paging.cursor)?)
    }

    pub async fn save_template(
        &self,
        caller: Caller,
        input: TemplateChange,
    ) -> Result<Template, Error> {
        caller.with_role(Role::Admin, &*self.governance().await?)?;
        prepare_conditions(&input.template);
        let change = ProposedChange::SaveTemplate(input.clone());
        let saving = self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(save_as(tx, caller, input))
        });
        let template = saving.await?;
        let governance = self.last_governance();
        self.hold_to_policy(&follower_ids(&template.name, &governance), &governance, Keep::Changes)
            .await?;
        Ok(template)
    }

    pub async fn delete_template(
        &self,
        caller: Caller,
        TemplateRef { name }: TemplateRef,
    ) -> Result<Template, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let admin = caller.with_role(Role::Admin, &governance)?;
                let stored =
                    governance.template(&name).ok_or_else(|| Problem::not_found("template"))?;
                delete(tx, admin, stored.clone()).await?;
                Ok(view(stored, admin, &governance))
            })
        })
        .await
    }

    /// For a start: gives agents what this release's built-in templates grant.
    pub async fn follow_built_in_templates(&self) -> Result<(), Error> {
        self.write(|tx| {
            Box::pin(async move {
                let governance = tx.governance();
                for stored in governance.templates() {
                    tx.give_reason(Some("The template has changed with this release".into()));
                    for agent in governance.followers(&stored.definition.name) {
                        follow(tx, &Actor::System, agent).await?;
                    }
                }
                Ok(())
            })
        })
        .await
    }
}

/// Parses them, so that the writer finds them ready. The writer reports any mistake, with its field.
pub(crate) fn prepare_conditions(template: &TemplateDefinition) {
    for when in template.own_grants().iter().filter_map(|grant| grant.when.as_ref()) {
        let _ = require_valid(when);
    }
}

pub(crate) fn follower_ids(name: &TemplateName, governance: &Governance) -> HashSet<AgentId> {
    governance.followers(name).map(|agent| agent.id).collect()
}

fn view(stored: StoredTemplate, viewer: Person<'_>, governance: &Governance) -> Template {
    let name = stored.definition.name.clone();
    let visible = viewer.visibility();
    let followers = governance.followers(&name).filter(|agent| visible.sees_agent(agent)).count();
    Template {
        version: stored.version,
        built_in: stored.is_built_in(),
        needs_tools: stored.needs_tools(),
        followers: followers.try_into().unwrap_or(u32::MAX),
        definition: stored.definition,
        name,
    }
}

pub(crate) async fn save_as(
    tx: &mut Transaction,
    caller: Caller,
    TemplateChange { template, expected_version }: TemplateChange,
) -> Result<Template, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    let name = template.name.clone();
    let version = governance.template(&name).map_or(0, |stored| stored.version);
    if expected_version.is_some_and(|expected| expected != version) {
        let message = match (expected_version, version) {
            (Some(0), _) => format!("A template called {name} exists."),
            (_, 0) => format!("The template {name} has been deleted."),
            _ => format!("The template {name} has changed, and is now at version {version}."),
        };
        return Err(ErrorCode::Stale.because(message).at("expected_version").into());
    }
    save(tx, admin, template)
        .await
        .map_err(|failure| failure.map_problem(|problem| problem.within("template")))?;
    let governance = tx.governance();
    Ok(view(governance.known_template(&name)?, admin, &governance))
}

/// Returns what has changed, which may be nothing.
pub(crate) async fn save(
    tx: &mut Transaction,
    admin: Person<'_>,
    definition: TemplateDefinition,
) -> Result<Vec<Change>, Error> {
    let governance = tx.governance();
    let name = definition.name.clone();
    let before = governance.template(&name);
    let (shown, stored) = stored_forms(definition, before.as_ref())?;
    check(&shown, &governance, tx.now())?;
    let changes = differences(before.as_ref().map(|before| &before.definition), &shown.definition);
    if changes.is_empty() {
        return Ok(changes);
    }
    let event_kind = EventKind::TemplateSaved {
        template: shown.definition,
        version: shown.version,
        changes: changes.clone(),
    };
    tx.save(stored).await?;
    tx.record(admin.actor(), None, event_kind);
    for agent in governance.followers(&name) {
        let does_not_fit = |problem: Problem| {
            conflict(format!("{} follows {name}, and no longer could. {problem}", agent.code))
        };
        follow(tx, &admin.actor(), agent)
            .await
            .map_err(|failure| failure.map_problem(does_not_fit))?;
    }
    Ok(changes)
}

/// The template as it will be read, and the row for it. They differ only for a built-in one.
fn stored_forms(
    definition: TemplateDefinition,
    before: Option<&StoredTemplate>,
) -> Result<(StoredTemplate, StoredTemplate), Problem> {
    let open = definition.open.filter(|is_open| *is_open);
    let definition = TemplateDefinition { open, ..definition };
    let Some(built_in) = built_in(&definition.name) else {
        let version = before.map_or(0, |before| before.version) + 1;
        let stored = StoredTemplate { definition, version, deleted: false };
        return Ok((stored.clone(), stored));
    };
    let whole = TemplateDefinition { open, ..built_in.definition.clone() };
    let bare = TemplateDefinition { open, ..TemplateDefinition::named(definition.name.clone()) };
    if definition != bare && definition != whole {
        return Err(Problem::invalid(
            "name",
            "is that of a built-in template, of which only `open` can be set. Choose another name, and set `extends`",
        ));
    }
    Ok((
        StoredTemplate { definition: whole, ..*built_in },
        StoredTemplate { definition: bare, ..*built_in },
    ))
}

pub(crate) async fn delete(
    tx: &mut Transaction,
    admin: Person<'_>,
    stored: StoredTemplate,
) -> Result<(), Error> {
    let name = stored.definition.name.clone();
    if stored.is_built_in() {
        return Err(conflict(format!("{name} is built in, and cannot be deleted.")).into());
    }
    if let Some(agent) = tx.governance().followers(&name).next() {
        let message = format!("{} follows the template {name}. Change that first.", agent.code);
        return Err(conflict(message).into());
    }
    tx.save(StoredTemplate { deleted: true, ..stored }).await?;
    tx.record(admin.actor(), None, EventKind::TemplateDeleted { name });
    Ok(())
}
