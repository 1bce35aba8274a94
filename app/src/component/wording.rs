//! The words and colours in which the pages name the API's values.

use leptos::prelude::*;
use twokey_core::{
    Action, AfterDualControl, AgentStatus, AllowanceScope, Autonomy, Band, ChangeKind, ChannelKind,
    Completeness, CompletionStatus, DeliveryState, Domain, Effect, Environment, Exception,
    GroupName, InspectionResult, InstructionSource, Interface, MailSecurity, OutputInjection,
    Period, ProposalState, Prospect, ReasonCode, ReviewDecision, ReviewMode, Risk, Role, Rule,
    SessionOrder, Settlement, Severity, SignInMethod, SignalKind, State, TokenScope, Topic,
    UntrustedArguments, UntrustedContext, Username, count_in_words,
};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Tone {
    #[default]
    Plain,
    Ok,
    Warn,
    Bad,
}

impl Tone {
    pub fn class(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Ok => "ok",
            Self::Warn => "warn",
            Self::Bad => "bad",
        }
    }
}

#[component]
pub fn Tag(#[prop(optional)] tone: Tone, children: Children) -> impl IntoView {
    view! { <span class=format!("tag {}", tone.class())>{children()}</span> }
}

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `approvals` is how many people it asks for.
pub fn prospect_tag(prospect: Prospect, approvals: u8) -> AnyView {
    let tone = match prospect {
        Prospect::Allowed => Tone::Ok,
        Prospect::Reviewed | Prospect::OnePerson => Tone::Plain,
        Prospect::TwoPeople | Prospect::ByHand => Tone::Warn,
        Prospect::Denied => Tone::Bad,
    };
    let mut label = prospect.in_words(approvals);
    if let Some(initial) = label.get_mut(..1) {
        initial.make_ascii_uppercase();
    }
    view! { <Tag tone>{label}</Tag> }.into_any()
}

pub fn effect_tag(rule: &Rule) -> AnyView {
    match rule.approvers.as_ref().map(|approvers| approvers.least()) {
        Some(least @ 2..) => {
            view! { <Tag tone=Tone::Warn>{format!("Ask {} people", count_in_words(least))}</Tag> }
                .into_any()
        }
        _ => rule.effect.tag(),
    }
}

pub trait Worded {
    fn label(&self) -> String;

    fn hint(&self) -> &'static str {
        ""
    }

    fn tone(&self) -> Tone {
        Tone::Plain
    }

    fn tag(&self) -> AnyView {
        let label = self.label();
        view! { <Tag tone=self.tone()>{label}</Tag> }.into_any()
    }
}

macro_rules! worded {
    ($($kind:ident { $($variant:ident: $label:literal $(($tone:ident))? $(- $hint:literal)?,)+ })+) => {$(
        impl Worded for $kind {
            fn label(&self) -> String {
                match self { $(Self::$variant => $label,)+ }.to_owned()
            }

            fn hint(&self) -> &'static str {
                match self { $(Self::$variant => concat!($($hint)?),)+ }
            }

            fn tone(&self) -> Tone {
                match self { $(Self::$variant => worded!(@tone $($tone)?),)+ }
            }
        }
    )+};
    (@tone) => { Tone::Plain };
    (@tone $tone:ident) => { Tone::$tone };
}

worded! {
    Risk {
        Low: "Low",
        Medium: "Medium",
        High: "High" (Warn),
        Critical: "Critical" (Bad),
    }
    AgentStatus {
        Draft: "Draft",
        Active: "Active" (Ok),
        Suspended: "Suspended" (Warn),
        Retired: "Retired" (Bad),
    }
    Autonomy {
        ReadOnly: "Read only" - "May read.",
        Suggestion: "Suggests" - "May read and suggest.",
        ApprovalExecution: "Executes with approval" - "May also execute, always with a person's approval.",
        LowRiskAutomatic: "Automatic at low risk" - "May execute without approval, at low risk only.",
    }
    Role {
        Admin: "Admin" - "Manages people, agents and rules.",
        Operator: "Operator" - "Approves and denies requests.",
        Auditor: "Auditor" - "Reads everything, changes nothing.",
        Member: "Member" - "Has personal agents, and sees nothing else.",
    }
    Action {
        Read: "Read",
        Suggest: "Suggest",
        Execute: "Execute",
    }
    Environment {
        Development: "Development",
        Test: "Test",
        Production: "Production",
    }
    CompletionStatus {
        Executed: "It was carried out",
        Failed: "It failed",
    }
    InstructionSource {
        PlatformSystem: "The platform",
        PublishedPolicy: "Published policy",
        OwnerApproved: "Its owner",
    }
    UntrustedContext {
        QuoteOnly: "Quoted, never obeyed",
        Discard: "Discarded",
    }

    Effect {
        RequireApproval: "Ask a person",
        RequireDualControl: "Ask two people" (Warn),
        Deny: "Deny" (Bad),
    }
    Period {
        Day: "24 hours",
        Week: "7 days",
        Month: "30 days",
    }
    Settlement {
        Allowed: "Allowed by policy",
        Covered: "Allowed or remembered",
        Reviewed: "Allowed by the reviewer",
        Approved: "Approved",
        Rejected: "Denied by a person",
        Denied: "Denied by policy or review",
        Lapsed: "Expired or cancelled",
    }
    ReasonCode {
        ProhibitedAction: "Prohibited tool",
        PromptInjectionDetected: "Prompt injection",
        AutonomyLevelDenied: "Beyond its autonomy",
        AgentNotActive: "Agent not active",
        CredentialScopeDenied: "Outside the credential's scope",
        ToolNotGranted: "No grant",
        RiskClassificationMismatch: "Declared another risk",
        RuleDenied: "A rule",
        TrajectoryBlocked: "Session blocked",
        SessionAllowance: "Allowed for the session",
        Remembered: "Remembered",
        BatchDeclined: "Batch declined",
        SessionEnded: "Session ended",
        ContentErased: "Content erased",
        DatabaseRestored: "Restored from a backup",
        OnBehalfOfRequired: "Names no person",
        CitationRequired: "Cites no evidence",
        ApprovalUnavailable: "Could not wait for a person",
        ApprovalRequired: "Needs approval",
        PolicyAllowed: "Allowed by policy",
        UnderReview: "Under review",
        ReviewAllowed: "Allowed by the reviewer",
        ReviewBlocked: "Blocked by the reviewer",
        ReviewUnavailable: "No reviewer",
        ReviewError: "Review failed",
        MissingEvidenceUninspected: "Evidence not inspected" - "The evidence is not complete, and the model gave its verdict without inspecting it.",
        InspectionRepeated: "Second inspection",
        InspectionIncomplete: "Inspection failed" - "The model's inspection did not succeed, so its verdict rests on less than it wanted to see.",
        IncompleteEvidence: "Gap in the evidence" - "The model allowed the call although the evidence has a gap.",
        LowConfidence: "Reviewer unsure" - "The model is not sure enough for its verdict to stand.",
        ApprovalGranted: "Approved",
        ApprovalRejected: "Denied by a person",
        DualControlApprovedManualOnly: "Approved, to carry out by hand",
        ExecutionEvidenceRecorded: "Outcome recorded",
        RequestExpired: "Expired",
        RequestCancelled: "Cancelled",
    }
    State {
        Reviewing: "Under review",
        PendingApproval: "Pending",
        Authorized: "Authorized" (Ok),
        ApprovedForManualExecution: "To carry out by hand" (Warn),
        Consumed: "Consumed",
        Executed: "Executed" (Ok),
        Failed: "Failed" (Bad),
        Denied: "Denied" (Bad),
        Expired: "Expired",
        Cancelled: "Cancelled",
    }
    Exception {
        UnknownOutcome: "Unknown outcome" (Warn),
        MismatchedConsume: "Mismatched consume" (Bad),
        ScoreReset: "Score reset" (Warn),
        Erasure: "Erasure" (Warn),
        LoosenedPolicy: "Loosened policy" (Warn),
        Restore: "Restore" (Bad),
        AccessChange: "Access change",
    }
    ProposalState {
        Pending: "Pending" (Warn),
        Applied: "Applied" (Ok),
        Denied: "Denied" (Bad),
        Cancelled: "Withdrawn",
        Expired: "Expired",
        Outdated: "Outdated",
    }
    ChangeKind {
        Add: "Add" (Ok),
        Alter: "Change" (Warn),
        Remove: "Remove" (Bad),
    }
    TokenScope {
        Read: "Read" - "Every token can read, and make dry runs.",
        Policy: "Policy" - "Changes agents, grants, rules, groups and all else but accounts.",
        Accounts: "Accounts" - "Creates, invites, disables, resets and promotes accounts.",
    }
    ReviewMode {
        Off: "Off",
        Advise: "Advises: a person decides, with its opinion",
        Decide: "Decides: it allows, blocks or leaves it to a person",
    }
    ReviewDecision {
        Allow: "Allow" (Ok),
        Block: "Block" (Bad),
        Defer: "Defer to a person" (Warn),
    }
    Completeness {
        Complete: "Evidence complete",
        Reviewable: "Evidence needs correlating" (Warn),
        Incomplete: "Evidence incomplete" (Bad),
    }
    InspectionResult {
        Succeeded: "succeeded",
        Failed: "failed",
        TimedOut: "ran out of time",
        CutShort: "printed too much",
        FilesMissing: "lacked files that it asked for",
        NoSandbox: "could not run: the server has no working sandbox",
    }
    SignInMethod {
        Password: "Password",
        Passkey: "Passkey",
        Oidc: "Single sign-on",
    }
    ChannelKind {
        Webhook: "Webhook",
        Slack: "Slack",
        Ntfy: "ntfy",
        Email: "Email",
    }
    MailSecurity {
        StartTls: "STARTTLS",
        Tls: "TLS",
        None: "None",
    }
    Topic {
        NeedsApproval: "Needs approval",
        NeedsSecondApproval: "Needs a second approval",
        Expiring: "About to expire",
        Decided: "Decided",
        SessionBlocked: "Session blocked",
        Proposal: "Proposal" - "A change waits for another admin.",
        AccessChange: "Access change" - "An account, role, group, key or token has changed.",
        Checkpoint: "Audit checkpoint" - "For webhooks and email, so that one is held elsewhere.",
        Event: "Every event" - "For webhooks: the whole log as it grows, without the calls' content.",
    }
    DeliveryState {
        Waiting: "Waiting" (Warn),
        Delivered: "Delivered" (Ok),
        Failed: "Failed" (Bad),
    }
    Band {
        Allow: "Calm",
        Escalate: "Asks a person" (Warn),
        Block: "Blocked" (Bad),
    }
    SignalKind {
        PolicyViolation: "Policy violation",
        PromptInjection: "Prompt injection",
        ToolChainAnomaly: "Tool-chain anomaly",
        ConfidenceDrop: "Confidence drop",
    }
    Severity {
        Low: "low",
        Medium: "medium",
        High: "high",
    }
    SessionOrder {
        Riskiest: "Riskiest this week",
        Newest: "Newest",
    }
    AllowanceScope {
        Call: "This exact call",
        Tool: "This tool",
        Source: "Everything from these sources",
    }
    UntrustedArguments {
        Ask: "Need a person",
        Mark: "Are only marked",
    }
    OutputInjection {
        Escalate: "Raise the session's risk",
        Record: "Are only recorded",
    }
    Interface {
        Api: "API",
        Mcp: "MCP",
    }
    AfterDualControl {
        Agent: "The agent runs it" - "It consumes the approval, once, like any other.",
        Manual: "A person carries it out" - "The agent never runs it. An operator claims it and records the outcome.",
    }
}

impl Worded for Domain {
    fn label(&self) -> String {
        self.to_string()
    }
}

impl Worded for Username {
    fn label(&self) -> String {
        self.to_string()
    }
}

impl Worded for GroupName {
    fn label(&self) -> String {
        self.to_string()
    }
}
