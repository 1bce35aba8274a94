//! The one decision. Enforcement, rechecks, trials and the card's explanation all come from here.

use twokey_core::{
    Action, AgentStatus, Condition, Effect, Finding, Grant, Interface, ReasonCode, ReviewMode,
    Step, count_in_words,
};

use crate::{
    Charge, Decision, Facts, Permit, Quorum, SessionFacts, Terms, Verdict,
    condition::Evaluator,
    grant::{is_narrower, quorum, rank, strictness, terms},
};

pub fn decide(facts: &Facts<'_>, session: Option<&SessionFacts>) -> Decision {
    assess(facts).in_session(facts.scope, session)
}

/// The slow part of [`decide`], which depends on policy alone and so can be kept until that changes.
pub fn assess(facts: &Facts<'_>) -> Decision {
    let mut judge =
        Judge { facts, conditions: Evaluator::new(facts), steps: Vec::new(), charges: Vec::new() };
    let verdict = match judge.permit() {
        Ok(permit) => Verdict::Permitted(permit),
        Err(code) => Verdict::Denied(code),
    };
    let mut decision = Decision { verdict, steps: judge.steps, charges: judge.charges };
    if facts.scope.over_budget {
        decision.pass_budget();
    }
    decision
}

struct Judge<'a> {
    facts: &'a Facts<'a>,
    conditions: Evaluator<'a>,
    steps: Vec<Step>,
    charges: Vec<Charge>,
}

impl<'a> Judge<'a> {
    /// The checks, in the order in which their denials take precedence.
    fn permit(&mut self) -> Result<Permit, ReasonCode> {
        let Facts { policy, scope, .. } = *self.facts;
        if policy.is_prohibited {
            return self.deny(
                ReasonCode::ProhibitedAction,
                format!("{} is prohibited for all agents.", scope.tool),
            );
        }
        if !scope.prompt_signals.is_empty() {
            return self
                .deny(ReasonCode::PromptInjectionDetected, "The prompt looks like an injection.");
        }

        let (grants, least_review) = self.grants_within_bounds();
        let grant = grants.iter().copied().max_by_key(|grant| strictness(policy.autonomy, grant));
        if let Some(action) = scope.action.or(grant.map(|grant| grant.action))
            && !policy.autonomy.permits(action)
        {
            let detail = format!("An agent with autonomy {} may not {action}.", policy.autonomy);
            return self.deny(ReasonCode::AutonomyLevelDenied, detail);
        }
        if policy.status != AgentStatus::Active {
            let detail = format!("The agent is not active: its status is {}.", policy.status);
            return self.deny(ReasonCode::AgentNotActive, detail);
        }
        let place = format!("{} in {}", scope.domain, scope.environment);
        if !scope.within_credential {
            return self.deny(
                ReasonCode::CredentialScopeDenied,
                format!("The credential does not cover {place}."),
            );
        }
        let Some(grant) = grant else {
            let verb = scope.action.map_or("use", Action::as_str);
            let detail = format!(
                "No grant lets this agent {verb} {} with these arguments for {place} over {}.{}",
                scope.tool,
                scope.interface.as_str().to_uppercase(),
                self.near_miss().map(|sentence| format!(" {sentence}")).unwrap_or_default()
            );
            return self.deny(ReasonCode::ToolNotGranted, detail);
        };
        self.note(
            Finding::Passed,
            format!("A grant lets it {} {} for {place}.", grant.action, grant.tool),
            grant.when.as_ref(),
        );
        if let Some(declared) = scope.declared_risk.filter(|declared| *declared != grant.risk) {
            let detail =
                format!("The call declares {declared} risk, but its grant says {}.", grant.risk);
            return self.deny(ReasonCode::RiskClassificationMismatch, detail);
        }

        let all_terms = grants.iter().map(|grant| terms(policy.autonomy, &policy.owner, grant));
        let mut terms =
            all_terms.fold(terms(policy.autonomy, &policy.owner, grant), Terms::stricter);
        terms.personal_owner = policy.personal.then(|| policy.owner.clone());
        let by_rule = self.apply_rules(&mut terms)?;
        if !scope.names_a_person && grants.iter().any(|grant| grant.requires_on_behalf_of) {
            return self.deny(
                ReasonCode::OnBehalfOfRequired,
                "The grant requires the call to name whom it is for.",
            );
        }
        if policy.citation_required && grant.action == Action::Suggest && !scope.cites_evidence {
            return self.deny(
                ReasonCode::CitationRequired,
                "This agent's suggestions must cite evidence.",
            );
        }

        self.note_quorum(grant);
        let mut permit = Permit {
            grant_id: grant.id,
            action: grant.action,
            default_ttl: grant.ttl_seconds,
            terms,
            review: grant.review.max(least_review),
            by_rule,
            escalated: false,
            covered: false,
            remembered: false,
        };
        if grants.iter().any(|grant| grant.action == Action::Execute) {
            self.weigh_untrusted(&mut permit);
        }
        if policy.has_tool_changed && scope.interface == Interface::Mcp {
            let detail = "The tool's description or schema has changed since it was granted, so its calls need a person until the change is accepted.";
            self.note(Finding::NeedsPeople, detail, None);
            permit.require_a_person();
        }
        self.charge_budgets(&grants, &mut permit);
        Ok(permit)
    }

    /// Names only grants for the call's own place, since a credential may cover no other.
    fn near_miss(&self) -> Option<String> {
        let Facts { policy, scope, .. } = *self.facts;
        let is_here =
            |domain, environment| domain == &scope.domain && environment == scope.environment;
        let here = Vec::from_iter(
            policy.grants.iter().filter(|grant| is_here(&grant.domain, grant.environment)),
        );
        let (same_interface, other_interface): (Vec<&Grant>, Vec<&Grant>) =
            here.into_iter().copied().partition(|grant| grant.interface == scope.interface);
        if same_interface
            .iter()
            .any(|grant| scope.action.is_none_or(|action| action == grant.action))
        {
            // Only its condition stood in the way.
            return None;
        }
        if let Some(grant) = same_interface.first() {
            return Some(format!("It has a grant to {} {}.", grant.action, grant.tool));
        }
        if let Some(grant) = other_interface.first() {
            return Some(format!(
                "It has a grant for {}, but over {}.",
                grant.tool,
                grant.interface.as_str().to_uppercase()
            ));
        }
        if !policy.grants.is_empty() {
            return Some("Its grants for this tool are for another domain or environment.".into());
        }
        let miss =
            policy.near_misses.iter().find(|miss| is_here(&miss.domain, miss.environment))?;
        Some(format!("It has a grant for {}, which is spelled nearly the same.", miss.tool))
    }

    fn weigh_untrusted(&mut self, permit: &mut Permit) {
        if let Some(first) =
            self.facts.derived.untrusted.first().filter(|_| self.facts.policy.asks_if_untrusted)
        {
            let came = if first.certain { "came" } else { "may have come" };
            let detail = format!(
                "An argument {came} from text in the output of {}, so the call needs a person.",
                first.tool
            );
            self.note(Finding::NeedsPeople, detail, None);
            permit.require_a_person();
        }
    }

    /// A budget also binds where another grant for the same tool wins, or adding one would lift it unseen.
    fn charge_budgets(&mut self, applying: &[&Grant], permit: &mut Permit) {
        for grant in &self.facts.policy.grants {
            let Some(budget) = &grant.budget else { continue };
            let is_beside = |other: &&Grant| {
                (&other.tool, other.interface, &other.domain, other.environment)
                    == (&grant.tool, grant.interface, &grant.domain, grant.environment)
            };
            let could_cover =
                || grant.when.as_ref().is_none_or(|when| self.conditions.holds(when) != Ok(false));
            if !(applying.iter().any(is_beside) && could_cover()) {
                continue;
            }
            match Charge::of(grant.id, budget, &self.conditions) {
                Ok(charge) => self.charges.push(charge),
                Err(fault) => {
                    let detail = format!(
                        "The call cannot be counted against its grant's budget, so it needs a person: {fault}."
                    );
                    self.note(Finding::Failed, detail, None);
                    permit.require_a_person();
                }
            }
        }
    }

    /// Explains whom the grant itself asks for, apart from any rule.
    fn note_quorum(&mut self, grant: &Grant) {
        let (by_grant, why) = quorum(self.facts.policy.autonomy, grant);
        let finding =
            if by_grant == Quorum::Nobody { Finding::Passed } else { Finding::NeedsPeople };
        let detail = match &grant.approvers {
            Some(approvers) if approvers.least() > 2 => format!(
                "The grant asks for {} people. Approvers: {}.",
                count_in_words(approvers.least()),
                approvers.in_words(by_grant.approvals())
            ),
            Some(approvers) => {
                format!("{why} Approvers: {}.", approvers.in_words(by_grant.approvals()))
            }
            None => why.to_owned(),
        };
        self.note(finding, detail, None);
    }

    /// A grant that only tightens applies beside those that would apply without it, and so cannot
    /// outrank a demand that came later. Also returns the review that those call for.
    fn grants_within_bounds(&mut self) -> (Vec<&'a Grant>, ReviewMode) {
        let policy = self.facts.policy;
        let ordinary = policy.grants.iter().copied().filter(|grant| !grant.only_tightens);
        let mut grants = self.applying_grants(ordinary);
        let strictest = grants.iter().max_by_key(|grant| strictness(policy.autonomy, grant));
        let Some(review) = strictest.map(|grant| grant.review) else {
            return (grants, ReviewMode::Off);
        };
        if policy.grants.iter().any(|grant| grant.only_tightens) {
            let with_all = self.applying_grants(policy.grants.iter().copied());
            grants.extend(with_all.into_iter().filter(|grant| grant.only_tightens));
        }
        (grants, review)
    }

    /// The best match, after any better ones whose conditions failed to evaluate. If nothing
    /// matches for certain there are none: a denial is the stricter reading.
    fn applying_grants(&mut self, grants: impl Iterator<Item = &'a Grant>) -> Vec<&'a Grant> {
        let Facts { policy, scope, .. } = *self.facts;
        let covers = |grant: &&Grant| {
            grant.interface == scope.interface
                && grant.domain == scope.domain
                && grant.environment == scope.environment
        };
        let mut candidates: Vec<_> = grants.filter(covers).collect();
        candidates.sort_by_key(|grant| std::cmp::Reverse(rank(policy.autonomy, grant)));

        let mut applying = Vec::new();
        let mut best = None;
        for grant in candidates
            .iter()
            .filter(|grant| scope.action.is_none_or(|action| action == grant.action))
        {
            let matches = self.matches(grant);
            if matches != Some(false) {
                applying.push(*grant);
            }
            if matches == Some(true) {
                best = Some(*grant);
                break;
            }
        }
        let Some(best) = best else { return Vec::new() };
        // A call must not slip under a wide grant by understating what a narrower one says of it.
        for grant in candidates {
            let is_understated = scope.action.is_some_and(|action| action < grant.action)
                && is_narrower(grant, best);
            if is_understated && self.matches(grant) != Some(false) {
                applying.push(grant);
            }
        }
        applying
    }

    /// `None` if the grant's condition fails.
    fn matches(&mut self, grant: &Grant) -> Option<bool> {
        let holds = grant.when.as_ref().map_or(Ok(true), |when| self.conditions.holds(when));
        if let Err(cause) = &holds {
            let detail = format!(
                "The condition of a grant for {} failed ({cause}), so the stricter of it and the next match applies.",
                grant.tool
            );
            self.note(Finding::Failed, detail, grant.when.as_ref());
        }
        holds.ok()
    }

    /// Adds what rules ask, and returns whether any does. One whose condition fails takes its effect.
    fn apply_rules(&mut self, terms: &mut Terms) -> Result<bool, ReasonCode> {
        let mut asks = false;
        for rule in &self.facts.policy.rules {
            match self.conditions.holds(&rule.when) {
                Ok(false) => continue,
                Ok(true) => {}
                Err(cause) => {
                    let detail = format!(
                        "The condition of rule “{}” failed ({cause}), so the rule takes its effect.",
                        rule.name
                    );
                    self.note(Finding::Failed, detail, None);
                }
            }
            let (quorum, whom) = match rule.effect {
                Effect::RequireApproval => (Quorum::One, "a person"),
                Effect::RequireDualControl => (Quorum::two(rule.after_dual_control), "two people"),
                Effect::Deny => {
                    self.note(
                        Finding::Denied,
                        format!("Rule “{}” denies this call.", rule.name),
                        Some(&rule.when),
                    );
                    return Err(ReasonCode::RuleDenied);
                }
            };
            let whom = rule
                .approvers
                .as_ref()
                .map_or(whom.to_owned(), |approvers| approvers.in_words(quorum.approvals()));
            self.note(
                Finding::NeedsPeople,
                format!("Rule “{}” asks for {whom}.", rule.name),
                Some(&rule.when),
            );
            terms.demand(
                quorum.with(rule.approvers.as_ref()),
                rule.approvers.as_ref(),
                &self.facts.policy.owner,
            );
            asks = true;
        }
        Ok(asks)
    }

    fn note(&mut self, finding: Finding, detail: impl Into<String>, condition: Option<&Condition>) {
        self.steps.push(Step { finding, detail: detail.into(), condition: condition.cloned() });
    }

    fn deny(&mut self, code: ReasonCode, detail: impl Into<String>) -> Result<Permit, ReasonCode> {
        self.note(Finding::Denied, detail, None);
        Err(code)
    }
}

#[cfg(test)]
mod tests;
