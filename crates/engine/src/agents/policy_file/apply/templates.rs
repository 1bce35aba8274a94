//! The file's templates.

use std::collections::BTreeSet;

use twokey_core::{Problem, TemplateDefinition};

use super::{Run, within};
use crate::{Error, agents::template};

impl Run<'_> {
    pub(super) async fn templates(&mut self, listed: &[TemplateDefinition]) -> Result<(), Error> {
        let mut names = BTreeSet::new();
        for (index, wanted) in listed.iter().enumerate() {
            let done = if names.insert(&wanted.name) {
                self.template(wanted).await
            } else {
                Err(Problem::invalid("name", "is listed twice").into())
            };
            done.map_err(within(format!("templates[{index}]")))?;
        }
        Ok(())
    }

    async fn template(&mut self, wanted: &TemplateDefinition) -> Result<(), Error> {
        let name = &wanted.name;
        let changes = template::save(self.tx, self.admin, wanted.clone()).await?;
        let followers = template::follower_ids(name, &self.tx.governance());
        if !changes.is_empty() && !followers.is_empty() {
            self.applied.notes.push(match followers.len() {
                1 => format!("1 agent follows the template {name}."),
                count => format!("{count} agents follow the template {name}."),
            });
            self.changed.extend(followers);
        }
        self.applied.changes.extend(changes);
        Ok(())
    }

    /// A built-in one is closed instead.
    pub(super) async fn delete_templates(
        &mut self,
        listed: &[TemplateDefinition],
    ) -> Result<(), Error> {
        let listed = BTreeSet::from_iter(listed.iter().map(|template| &template.name));
        for stored in self.tx.governance().templates() {
            let name = stored.definition.name.clone();
            if listed.contains(&name) {
                continue;
            }
            if !stored.is_built_in() {
                if self.removes(format!("template {name}")) {
                    template::delete(self.tx, self.admin, stored).await?;
                }
            } else if stored.definition.is_open() && self.removes(format!("open template {name}")) {
                template::save(self.tx, self.admin, TemplateDefinition::named(name)).await?;
            }
        }
        Ok(())
    }
}
