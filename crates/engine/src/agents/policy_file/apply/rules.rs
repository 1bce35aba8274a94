//! The file's rules and prohibited tools.

use std::collections::{BTreeSet, HashMap, HashSet};

use twokey_core::{ChangeKind, ManifestRule, NewRule, Problem, Rule, ToolPattern};

use super::{Run, within};
use crate::{
    Error,
    agents::{obstacles, rule, settings_line::settings_line},
};

impl Run<'_> {
    pub(super) async fn lift_prohibitions(&mut self, listed: &[ToolPattern]) -> Result<(), Error> {
        let listed = BTreeSet::from_iter(listed);
        for prohibition in self.tx.governance().live_prohibitions() {
            if !listed.contains(&prohibition.tool)
                && self.removes(format!("prohibited tool {}", prohibition.tool))
            {
                rule::lift(self.tx, self.admin, prohibition.clone()).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn add_prohibitions(&mut self, listed: &[ToolPattern]) -> Result<(), Error> {
        let governance = self.tx.governance();
        let mut known =
            BTreeSet::from_iter(governance.live_prohibitions().map(|known| &known.tool));
        for tool in listed {
            if known.insert(tool) {
                self.note_change(ChangeKind::Add, format!("prohibited tool {tool}"));
                rule::prohibit(self.tx, self.admin, tool.clone()).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn rules(&mut self, listed: Vec<ManifestRule>) -> Result<(), Error> {
        let governance = self.tx.governance();
        let wanted: HashSet<_> = listed.iter().map(|wanted| wanted.name.to_string()).collect();
        let before: HashMap<_, _> =
            governance.live_rules().map(|rule| (rule.name.to_string(), rule)).collect();
        for rule in governance.live_rules() {
            if !wanted.contains(&*rule.name) && self.removes(format!("rule {}", rule.name)) {
                rule::revoke(self.tx, self.admin, rule.clone()).await?;
            }
        }
        let mut names = HashSet::new();
        for (index, wanted) in listed.into_iter().enumerate() {
            let old = before.get(&*wanted.name).copied();
            let done = if names.insert(wanted.name.to_string()) {
                self.rule(wanted, old).await
            } else {
                Err(Problem::invalid("name", "is listed twice").into())
            };
            done.map_err(within(format!("rules[{index}]")))?;
        }
        Ok(())
    }

    async fn rule(&mut self, wanted: ManifestRule, old: Option<&Rule>) -> Result<(), Error> {
        let governance = self.tx.governance();
        let agent_id = match &wanted.agent {
            Some(code) => {
                let agent = governance
                    .agent_coded(code)
                    .ok_or_else(|| Problem::invalid("agent", "is not an agent"))?;
                Some(agent.id)
            }
            None => None,
        };
        let settings = settings_line(&wanted, "name");
        let ManifestRule { name, tools, when, effect, after_dual_control, approvers, .. } = wanted;
        let rule = rule::draft(
            NewRule {
                name,
                when,
                effect,
                after_dual_control,
                approvers,
                agent_id,
                tools,
                replaces: None,
            },
            self.tx.now(),
        );
        let kind = match old {
            Some(old)
                if *old == (Rule { id: old.id, created_at: old.created_at, ..rule.clone() }) =>
            {
                return Ok(());
            }
            Some(_) => ChangeKind::Alter,
            None => ChangeKind::Add,
        };
        self.note_change(kind, format!("rule {}: {settings}", rule.name));
        self.applied.notes.extend(obstacles::of_rule(&rule, &self.tx.governance()));
        match old {
            Some(old) => rule::replace(self.tx, self.admin, old.clone(), rule).await?,
            None => rule::add(self.tx, self.admin, rule).await?,
        };
        Ok(())
    }
}
