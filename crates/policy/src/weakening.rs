//! Whether a change of policy could let one person run a call that needs two, or that is denied.
//! Conditions are compared only as text, so in doubt the answer is yes.

use twokey_core::{AfterDualControl, Agent, Approvers, Effect, Grant, Rule, count_in_words};

use crate::{
    grant::{demands, is_narrower, rank, terms},
    terms::{Quorum, Terms},
};

/// What bears on one agent's calls, at one moment.
pub struct AgentPolicy<'a> {
    pub agent: &'a Agent,
    pub live_grants: Vec<&'a Grant>,
    /// Demanding grants that one person has revoked. If they ceased to count, revoking one and then
    /// adding a looser one would do in two steps what is refused in one.
    pub revoked_demands: Vec<&'a Grant>,
}

/// Whether it asks for more than the approval of any one operator.
pub fn is_demanding_grant(grant: &Grant) -> bool {
    grant.risk.needs_dual_control() || grant.approvers.as_ref().is_some_and(narrows_approvers)
}

pub fn is_demanding_rule(rule: &Rule) -> bool {
    rule.effect != Effect::RequireApproval || rule.approvers.as_ref().is_some_and(narrows_approvers)
}

fn narrows_approvers(approvers: &Approvers) -> bool {
    approvers.least() > 1 || approvers.group.is_some() || approvers.exclude_owner == Some(true)
}

/// Whether `rule` asks at least what `other` does, of at least the same calls.
pub fn stands_in_for(rule: &Rule, other: &Rule) -> bool {
    let has_all_tools = !other.tools.is_empty()
        && other.tools.iter().all(|tool| rule.tools.iter().any(|ours| ours.includes(tool)));
    let has_all_calls = (rule.when == other.when || rule.when.trim() == "true")
        && (rule.agent_id.is_none() || rule.agent_id == other.agent_id)
        && (rule.tools.is_empty() || has_all_tools);
    let asks_as_much = match (rule.effect, other.effect) {
        (Effect::Deny, _) => true,
        (_, Effect::Deny) => false,
        _ => !asks_less(&Demand::of_rule(rule), &Demand::of_rule(other)),
    };
    has_all_calls && asks_as_much
}

/// Who must approve, by one grant or rule.
struct Demand<'a> {
    quorum: Quorum,
    approvers: Option<&'a Approvers>,
}

impl<'a> Demand<'a> {
    fn of_rule(rule: &'a Rule) -> Self {
        let is_dual = rule.effect == Effect::RequireDualControl;
        let least = if is_dual { Quorum::two(rule.after_dual_control) } else { Quorum::One };
        let approvers = rule.approvers.as_ref();
        Self { quorum: least.with(approvers), approvers }
    }

    fn of_grant(agent: &Agent, grant: &'a Grant) -> Self {
        let Terms { quorum, .. } = terms(agent.autonomy, &agent.owner, grant);
        Self { quorum, approvers: grant.approvers.as_ref() }
    }

    fn excludes_owner(&self) -> bool {
        self.approvers.is_some_and(|approvers| approvers.exclude_owner == Some(true))
    }

    fn in_words(&self) -> String {
        let people = match (self.approvers, self.quorum.approvals()) {
            (Some(approvers), least) => approvers.in_words(least),
            (None, 0) => "nobody".to_owned(),
            (None, 1) => "one person".to_owned(),
            (None, several) => format!("{} people", count_in_words(several)),
        };
        match self.quorum.after_dual_control() {
            Some(AfterDualControl::Manual) => {
                format!("{people}, and then a person to carry it out")
            }
            _ => people,
        }
    }
}

fn asks_less(demand: &Demand<'_>, other: &Demand<'_>) -> bool {
    let no_approvers = Approvers::default();
    let ours = demand.approvers.unwrap_or(&no_approvers);
    let theirs = other.approvers.unwrap_or(&no_approvers);
    let escalates_further = ours.escalate_to.is_some()
        && (ours.escalate_to != theirs.escalate_to
            || ours.escalate_after_seconds < theirs.escalate_after_seconds);
    let widens_group = theirs.group.is_some() && (ours.group != theirs.group || escalates_further);
    demand.quorum.stricter(other.quorum) != demand.quorum
        || other.excludes_owner() && !demand.excludes_owner()
        || widens_group
}

/// How many of a demanding grant's calls a looser grant can decide.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Exposure {
    None,
    Some,
    All,
}

impl AgentPolicy<'_> {
    fn demands(&self) -> impl Iterator<Item = &Grant> {
        let live = self.live_grants.iter().filter(|grant| is_demanding_grant(grant));
        live.chain(&self.revoked_demands).copied()
    }

    fn is_looser(&self, grant: &Grant, other: &Grant) -> bool {
        asks_less(&Demand::of_grant(self.agent, grant), &Demand::of_grant(self.agent, other))
            || other.requires_on_behalf_of && !grant.requires_on_behalf_of
    }

    /// Whether `grant` asks as much as `demand`, of all its calls and for as long.
    fn upholds(&self, grant: &Grant, demand: &Grant) -> bool {
        let lasts = grant
            .expires_at
            .is_none_or(|end| demand.expires_at.is_some_and(|theirs| end >= theirs));
        takes_all_calls_of(grant, demand)
            && grant.action == demand.action
            && lasts
            && !self.is_looser(grant, demand)
    }

    fn exposure(&self, demand: &Grant, grant: &Grant) -> Exposure {
        // The same tool under another interface or domain is too likely to be the same deed.
        let could_meet =
            grant.environment == demand.environment && grant.tool.overlaps(&demand.tool);
        if !could_meet || !self.is_looser(grant, demand) {
            return Exposure::None;
        }
        let against = |strict: &&Grant| {
            let outranks = rank(self.agent.autonomy, strict) > rank(self.agent.autonomy, grant);
            // A call that names its action meets a grant for another action only in this case.
            let sees_through = strict.action > grant.action && is_narrower(strict, grant);
            match (outranks, sees_through) {
                (true, false) if strict.action == grant.action => Exposure::None,
                (true, true) => Exposure::None,
                (false, false) => Exposure::All,
                _ => Exposure::Some,
            }
        };
        let upholding = self
            .live_grants
            .iter()
            .filter(|strict| is_in_same_place(strict, grant) && self.upholds(strict, demand));
        upholding.map(against).min().unwrap_or(Exposure::All)
    }

    /// A sentence for each way in which adding `grant` could let a call through more easily.
    pub fn loosenings_by(&self, grant: &Grant) -> Vec<String> {
        let autonomy = self.agent.autonomy;
        let others = self
            .live_grants
            .iter()
            .filter(|other| is_in_same_place(other, grant) && other.tool.overlaps(&grant.tool));
        let mut reasons = Vec::new();
        if grant.only_tightens {
            return reasons;
        }
        let covers = |other: &&Grant| {
            let lasts =
                other.expires_at.is_none_or(|end| grant.expires_at.is_some_and(|ours| ours <= end));
            takes_all_calls_of(other, grant)
                && other.action == grant.action
                && lasts
                && !other.only_tightens
        };
        if !others.clone().any(covers) {
            reasons.push("It covers calls that had no grant.".to_owned());
        }
        for other in others {
            let is_replaced = other.revoked_at.is_some();
            let takes_over = is_replaced
                || grant.action != other.action
                || rank(autonomy, grant) > rank(autonomy, other);
            // A budget outlasts any grant for the same tool, but not its own.
            let keeps_budget =
                !is_replaced && grant.tool == other.tool || has_budget_within(grant, other);
            let with_budget = Grant { budget: other.budget.clone(), ..grant.clone() };
            let asks_less = self.is_looser(grant, other)
                || demands(autonomy, &with_budget) < demands(autonomy, other);
            if takes_over && (asks_less || !keeps_budget) {
                let people = Demand::of_grant(self.agent, other).in_words();
                let budget = other
                    .budget
                    .as_ref()
                    .map(|budget| format!(", with a budget of {budget}"))
                    .unwrap_or_default();
                reasons.push(format!("It takes calls from the grant for {}, which asked for {people} at {} risk{budget}.", other.tool, other.risk));
            }
        }
        reasons
    }

    /// Whether a looser grant without a condition has taken the place of a revoked one.
    pub fn has_replaced(&self, demand: &Grant) -> bool {
        self.live_grants.iter().any(|grant| {
            grant.when.is_none()
                && is_in_same_place(grant, demand)
                && takes_all_calls_of(grant, demand)
                && self.exposure(demand, grant) == Exposure::All
        })
    }

    /// A sentence for each way in which the grants of `after` could ask less.
    pub fn weakenings_by_grants(&self, after: &AgentPolicy<'_>) -> Vec<String> {
        let mut reasons = Vec::new();
        for demand in self.demands() {
            for grant in &after.live_grants {
                let exposure = after.exposure(demand, grant);
                if exposure == Exposure::None {
                    continue;
                }
                let is_new = !self.live_grants.iter().any(|known| known.id == grant.id);
                if is_new || exposure > self.exposure(demand, grant) {
                    reasons.push(format!(
                        "{}'s grant for {} in {} {} for {}. A looser grant for {} could take over such calls, and asks for {}.",
                        match &demand.template {
                            Some(name) => format!("The template {name}"),
                            None => self.agent.code.to_string(),
                        },
                        demand.tool,
                        demand.environment,
                        if demand.revoked_at.is_some() { "was revoked, and asked" } else { "asks" },
                        Demand::of_grant(self.agent, demand).in_words(),
                        grant.tool,
                        Demand::of_grant(after.agent, grant).in_words(),
                    ));
                }
            }
        }
        reasons
    }

    /// A sentence for each way in which `after` could ask less than the agent's template does. Of a
    /// template, even a single approval is a demand, and so is leaving a tool without a grant.
    pub fn departures_from_template(&self, after: &AgentPolicy<'_>) -> Vec<String> {
        let code = &self.agent.code;
        let name = match (&self.agent.template, &after.agent.template) {
            (None, None) => return Vec::new(),
            (Some(name), Some(same)) if name == same => name,
            _ => return vec![format!("Only an admin chooses the template of {code}.")],
        };
        let given = self.template_grants();
        if given != after.template_grants() {
            return vec![format!("{code} would get other grants from the template {name}.")];
        }
        let is_new = |grant: &&&Grant| self.live_grants.iter().all(|known| known.id != grant.id);
        let mut reasons = Vec::new();
        for grant in after.live_grants.iter().filter(is_new) {
            if !grant.only_tightens {
                reasons.push(format!(
                    "{code} follows the template {name}, and a grant for {} could ask less than that does.",
                    grant.tool
                ));
            }
        }
        reasons
    }

    fn template_grants(&self) -> Vec<&Grant> {
        self.live_grants.iter().copied().filter(|grant| grant.template.is_some()).collect()
    }

    /// Whether the template covers all of `grant`'s calls today, and asks no more than it does of any.
    pub fn is_within_template(&self, grant: &Grant) -> bool {
        let given = self.template_grants();
        let covers = |other: &&Grant| {
            is_in_same_place(other, grant)
                && other.action == grant.action
                && takes_all_calls_of(other, grant)
        };
        let asks_more = |other: &&Grant| {
            other.environment == grant.environment
                && other.tool.overlaps(&grant.tool)
                && (self.is_looser(grant, other)
                    || grant.risk < other.risk
                    || grant.review != other.review
                    || grant.consume_window_seconds > other.consume_window_seconds)
        };
        given.iter().any(covers) && !given.iter().any(asks_more)
    }

    /// The same for the agent's own fields. `rules` are those that bore on it before.
    pub fn weakenings_by_definition(&self, after: &Agent, rules: &[&Rule]) -> Vec<String> {
        let before = self.agent;
        let code = &before.code;
        let rules = Vec::from_iter(rules.iter().filter(|rule| is_demanding_rule(rule)));
        let has_demands = self.demands().next().is_some();
        let mut reasons = Vec::new();
        if after.autonomy > before.autonomy {
            reasons.push(format!("{code} would have more autonomy: {}.", after.autonomy));
        }
        // A call that names no domain or environment is in the agent's only one, wherever that then is.
        let gains_domain = after.domains.iter().any(|domain| !before.domains.contains(domain));
        let gains_environment =
            after.environments.iter().any(|place| !before.environments.contains(place));
        for (place, is_gained) in [("domain", gains_domain), ("environment", gains_environment)] {
            if is_gained && (has_demands || rules.iter().any(|rule| rule.when.contains(place))) {
                reasons.push(format!("{code} would have another {place}, where today's demands on its calls may not apply."));
            }
        }
        let excludes_owner =
            self.demands().any(|grant| Demand::of_grant(before, grant).excludes_owner())
                || rules.iter().any(|rule| Demand::of_rule(rule).excludes_owner());
        if after.owner_id != before.owner_id && excludes_owner {
            reasons.push(format!(
                "{} could then vote on calls of {code} that its owner may not approve.",
                before.owner
            ));
        }
        reasons
    }
}

/// Whether `grant` limits the total at least as much as `other` does.
fn has_budget_within(grant: &Grant, other: &Grant) -> bool {
    let Some(theirs) = &other.budget else { return true };
    grant.budget.as_ref().is_some_and(|ours| {
        ours.max <= theirs.max
            && ours.window_seconds >= theirs.window_seconds
            && (&ours.sum, &ours.per) == (&theirs.sum, &theirs.per)
    })
}

fn is_in_same_place(grant: &Grant, other: &Grant) -> bool {
    grant.interface == other.interface
        && grant.domain == other.domain
        && grant.environment == other.environment
}

fn takes_all_calls_of(grant: &Grant, other: &Grant) -> bool {
    grant.tool.includes(&other.tool) && (grant.when.is_none() || grant.when == other.when)
}
