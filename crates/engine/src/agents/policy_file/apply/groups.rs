//! The file's groups.

use std::collections::BTreeSet;

use twokey_core::{ChangeKind, GroupName, ManifestGroup, NewGroup, Problem};

use super::{Run, within};
use crate::{Error, people::group};

impl Run<'_> {
    pub(super) async fn groups(&mut self, listed: &[ManifestGroup]) -> Result<(), Error> {
        let mut names = BTreeSet::new();
        for (index, wanted) in listed.iter().enumerate() {
            let done = if names.insert(&wanted.name) {
                self.group(wanted).await
            } else {
                Err(Problem::invalid("name", "is listed twice").into())
            };
            done.map_err(within(format!("groups[{index}]")))?;
        }
        Ok(())
    }

    async fn group(
        &mut self,
        ManifestGroup { name, members }: &ManifestGroup,
    ) -> Result<(), Error> {
        let governance = self.tx.governance();
        let actor = self.admin.actor();
        if governance.groups().all(|group| group.name != *name) {
            self.note_change(ChangeKind::Add, format!("group {name}"));
            group::add(self.tx, &actor, NewGroup { name: name.clone(), members: None }).await?;
        }
        if members.is_none() {
            return Ok(());
        }
        let wanted =
            BTreeSet::from_iter(group::user_ids_of(members.clone(), "members", &governance)?);
        for user in governance.users() {
            let is_member = wanted.contains(&user.id);
            if is_member != user.groups.contains(name) {
                let kind = if is_member { ChangeKind::Add } else { ChangeKind::Remove };
                self.note_change(kind, format!("member {} of group {name}", user.username));
                group::set_membership(self.tx, &actor, user.id, name, is_member).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn delete_groups(&mut self, listed: &[ManifestGroup]) -> Result<(), Error> {
        let listed: BTreeSet<&GroupName> = listed.iter().map(|group| &group.name).collect();
        for stored in self.tx.governance().groups() {
            if !listed.contains(&stored.name) && self.removes(format!("group {}", stored.name)) {
                group::delete(self.tx, self.admin.actor(), stored).await?;
            }
        }
        Ok(())
    }
}
