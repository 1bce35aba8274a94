//! Groups of people. Membership is kept with each account, so that a vote needs only the voter's.

use twokey_core::{
    AgentStatus, Approvers, Directory, Empty, Group, GroupName, GroupRef, List, MemberChange,
    Members, NewGroup, Paging, Problem, Role, Time, UserId,
};

use crate::{
    Caller, Engine, Error,
    model::{
        digest,
        error::conflict,
        event::{Actor, EventKind},
        governance::Governance,
        group::StoredGroup,
        paging::page,
        proposal::ProposedChange,
    },
    requests::recheck::recheck_approved_by,
    store::Transaction,
};

impl Engine {
    pub async fn create_group(&self, caller: Caller, input: NewGroup) -> Result<Group, Error> {
        let change = ProposedChange::CreateGroup(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| Box::pin(create(tx, caller, input)))
            .await
    }

    pub async fn change_members(
        &self,
        caller: Caller,
        input: MemberChange,
    ) -> Result<Group, Error> {
        let change = ProposedChange::ChangeMembers(input.clone());
        self.write_or_propose(caller.clone(), change, move |tx| {
            Box::pin(change_members(tx, caller, input))
        })
        .await
    }

    pub async fn delete_group(
        &self,
        caller: Caller,
        GroupRef { group_id }: GroupRef,
    ) -> Result<Group, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let actor = caller.with_role(Role::Admin, &governance)?.actor();
                let group = governance.group(group_id)?;
                delete(tx, actor, group).await?;
                Ok(group.with_members(&governance))
            })
        })
        .await
    }

    pub async fn list_groups(&self, caller: Caller, paging: Paging) -> Result<List<Group>, Error> {
        let governance = self.governance().await?;
        caller.staff(&governance)?;
        let List { items, next_cursor } =
            page(governance.groups(), |group| group.id, paging.limit, paging.cursor)?;
        Ok(List {
            items: items.iter().map(|group| group.with_members(&governance)).collect(),
            next_cursor,
        })
    }

    pub async fn directory(&self, caller: Caller, _: Empty) -> Result<Directory, Error> {
        let governance = self.governance().await?;
        caller.staff(&governance)?;
        let groups = governance.groups().map(|group| group.with_members(&governance)).collect();
        let links = governance
            .accounts()
            .filter_map(|account| {
                Some((account.user.id, governance.live_link(account, self.now())?.expires_at))
            })
            .collect();
        Ok(Directory { users: governance.users().cloned().collect(), groups, links })
    }
}

pub(crate) async fn create(
    tx: &mut Transaction,
    caller: Caller,
    input: NewGroup,
) -> Result<Group, Error> {
    let actor = caller.with_role(Role::Admin, &tx.governance())?.actor();
    add(tx, &actor, input).await
}

pub(crate) async fn add(
    tx: &mut Transaction,
    actor: &Actor,
    input: NewGroup,
) -> Result<Group, Error> {
    if tx.governance().groups().any(|group| group.name == input.name) {
        return Err(conflict("A group with this name exists.").at("name").into());
    }
    let group = StoredGroup {
        id: digest::new_id(),
        name: input.name,
        created_at: tx.now(),
        deleted: false,
    };
    tx.save(group.clone()).await?;
    tx.record(
        actor.clone(),
        None,
        EventKind::GroupCreated { group_id: group.id, name: group.name.clone() },
    );
    for user in user_ids_of(input.members, "members", &tx.governance())? {
        set_membership(tx, actor, user, &group.name, true).await?;
    }
    Ok(group.with_members(&tx.governance()))
}

pub(crate) async fn change_members(
    tx: &mut Transaction,
    caller: Caller,
    input: MemberChange,
) -> Result<Group, Error> {
    let governance = tx.governance();
    let actor = caller.with_role(Role::Admin, &governance)?.actor();
    let group = governance.group(input.group_id)?;
    let added = user_ids_of(input.add, "add", &governance)?;
    let removed = user_ids_of(input.remove, "remove", &governance)?;
    if added.iter().any(|user| removed.contains(user)) {
        return Err(Problem::invalid("remove", "names someone who is also to be added").into());
    }
    for user in added.iter().chain(&removed) {
        set_membership(tx, &actor, *user, &group.name, added.contains(user)).await?;
    }
    Ok(group.with_members(&tx.governance()))
}

pub(crate) async fn delete(
    tx: &mut Transaction,
    actor: Actor,
    group: &StoredGroup,
) -> Result<(), Error> {
    let governance = tx.governance();
    let name = group.name.clone();
    if let Some(dependent) = dependent_of(&name, &governance, tx.now()) {
        return Err(
            conflict(format!("{dependent} names the group {name}. Change that first.")).into()
        );
    }
    for user in governance.users() {
        set_membership(tx, &actor, user.id, &name, false).await?;
    }
    tx.save(StoredGroup { deleted: true, ..group.clone() }).await?;
    tx.record(actor, None, EventKind::GroupDeleted { group_id: group.id, name });
    Ok(())
}

pub(crate) fn user_ids_of(
    names: Option<Members>,
    field: &str,
    governance: &Governance,
) -> Result<Vec<UserId>, Problem> {
    let find = |name| {
        let account = governance.account_named(name);
        account
            .map(|account| account.user.id)
            .ok_or_else(|| Problem::invalid(field, format!("names {name}, who has no account")))
    };
    names.iter().flat_map(|names| names.iter()).map(find).collect()
}

/// A template, grant, rule or channel that could not do without the group.
fn dependent_of(name: &GroupName, governance: &Governance, now: Time) -> Option<String> {
    let names = |approvers: &Option<Approvers>| {
        approvers.iter().flat_map(Approvers::groups).any(|group| group == name)
    };
    for template in governance.templates() {
        if template.grants().any(|grant| names(&grant.approvers)) {
            return Some(format!("The template {}", template.definition.name));
        }
    }
    for agent in governance.agents().filter(|agent| agent.status != AgentStatus::Retired) {
        let mut grants = governance.live_grants_of(agent.id, now);
        if let Some(grant) = grants.find(|grant| names(&grant.approvers)) {
            return Some(format!("The grant of {} for {}", agent.code, grant.tool));
        }
    }
    if let Some(rule) = governance.live_rules().find(|rule| names(&rule.approvers)) {
        return Some(format!("The rule “{}”", rule.name));
    }
    let stored = governance.channels().find(|stored| stored.channel.route.groups.contains(name))?;
    Some(format!("The channel “{}”", stored.channel.name))
}

pub(crate) async fn set_membership(
    tx: &mut Transaction,
    actor: &Actor,
    user_id: UserId,
    group: &GroupName,
    is_member: bool,
) -> Result<(), Error> {
    let mut account = tx.governance().account(user_id)?.clone();
    let group = group.clone();
    let event_kind = match (account.joined.contains_key(&group), is_member) {
        (false, true) => {
            account.joined.insert(group.clone(), tx.next_seq());
            EventKind::GroupJoined { user_id, group }
        }
        (true, false) => {
            account.joined.remove(&group);
            EventKind::GroupLeft { user_id, group }
        }
        _ => return Ok(()),
    };
    tx.save_account(account).await?;
    tx.record(actor.clone(), None, event_kind);
    if !is_member {
        recheck_approved_by(tx, user_id).await?;
    }
    Ok(())
}

pub(crate) fn require_group(
    name: &GroupName,
    field: &str,
    governance: &Governance,
) -> Result<(), Problem> {
    if governance.groups().any(|group| group.name == *name) {
        return Ok(());
    }
    Err(Problem::invalid(
        field,
        format!("names {name}, which is no group. An admin makes groups on the People page"),
    ))
}

pub(crate) fn check_approvers(
    approvers: &Approvers,
    governance: &Governance,
) -> Result<(), Problem> {
    let refuse = |field: &str, rule| Err(Problem::invalid(&format!("approvers.{field}"), rule));
    if let Some(name) = &approvers.group {
        require_group(name, "approvers.group", governance)?;
    }
    if let Some(name) = &approvers.escalate_to {
        require_group(name, "approvers.escalate_to", governance)?;
    }
    match (&approvers.group, &approvers.escalate_to, approvers.escalate_after_seconds) {
        (None, Some(_), _) => refuse("escalate_to", "needs a first group to escalate from"),
        (Some(first), Some(second), _) if first == second => {
            refuse("escalate_to", "must be another group")
        }
        (_, Some(_), None) => refuse("escalate_after_seconds", "is required with a second group"),
        (_, None, Some(_)) => refuse("escalate_to", "is required with a time to escalate"),
        _ => Ok(()),
    }
}
