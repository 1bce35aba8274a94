//! Each event in a sentence, whose subject is the actor.

use twokey_core::{
    AgentVersion, Choice, CompletionStatus, Grant, ReasonCode, ReviewMode, State, UserId,
    score_text,
};

use crate::model::{
    event::{Event, EventKind, RequestSnapshot},
    governance::Governance,
    sign_in::Failures,
};

fn words(code: impl ToString) -> String {
    code.to_string().replace('_', " ")
}

fn listed<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn describe(event: &Event, governance: &Governance) -> String {
    let sentence = sentence(event, governance);
    match &event.reason {
        Some(reason) => format!("{sentence}. Reason: “{reason}”"),
        None => sentence,
    }
}

fn sentence(event: &Event, governance: &Governance) -> String {
    let person =
        |id: &UserId| governance.username(*id).map_or(id.to_string(), |name| name.to_string());
    let result = || event.request.as_ref().map(status_text).unwrap_or_default();
    let tool = event.tool().map(ToString::to_string).unwrap_or_default();
    let score = score_text(event.session.map_or(0.0, |session| session.score));
    match &event.event_kind {
        EventKind::RequestCreated { allowed_by, cover, .. }
            if cover.iter().any(|cover| cover.remembered) =>
        {
            format!("Asked for {tool}: remembered by {}", listed(allowed_by))
        }
        EventKind::RequestCreated { allowed_by, .. } if !allowed_by.is_empty() => {
            format!("Asked for {tool}: allowed for the session by {}", listed(allowed_by))
        }
        EventKind::RequestCreated { .. } => format!("Asked for {tool}: {}", result()),
        EventKind::FilesWanted { count } => {
            format!("Asked for workspace files to review {tool}: {count}")
        }
        EventKind::FilesSupplied { count: 0 } => {
            format!("Had no workspace files for the review of {tool}")
        }
        EventKind::FilesSupplied { count } => {
            format!("Supplied workspace files for the review of {tool}: {count}")
        }
        EventKind::RequestReviewed { decision, .. } => {
            let verdict =
                decision.map_or("no verdict".into(), |decision| format!("the verdict {decision}"));
            format!("Had {tool} reviewed, with {verdict}: {}", result())
        }
        EventKind::RequestRechecked { .. } => format!("Checked {tool} again: {}", result()),
        EventKind::RequestVoted { decision: Choice::Deny, .. } => format!("Denied {tool}"),
        EventKind::RequestVoted { passkey_id: Some(_), .. } => {
            format!("Approved {tool}, with a passkey's touch: {}", result())
        }
        EventKind::RequestEdited { .. } => format!("Changed the arguments of {tool}"),
        EventKind::RequestEscalated { groups } => format!("Escalated {tool} to {}", listed(groups)),
        EventKind::RequestExpiring {} => format!("Warned that {tool} is about to expire"),
        EventKind::RequestVoted { .. } => format!("Approved {tool}: {}", result()),
        EventKind::RequestConfirmed { .. } => {
            format!("Confirmed {tool} with its batch: {}", result())
        }
        EventKind::SecretsRevealed { .. } => format!("Revealed the secrets of {tool}"),
        EventKind::RequestExtended {} => format!("Gave {tool} more time"),
        EventKind::RequestExpired {} => format!("Let {tool} expire"),
        EventKind::RequestCancelled {} => {
            match event.request.as_ref().map(|request| request.reason_code) {
                None | Some(ReasonCode::RequestCancelled) => format!("Cancelled {tool}"),
                Some(code) => format!("Cancelled {tool}: {}", words(code)),
            }
        }
        EventKind::RequestConsumed { repeated: false } => {
            format!("Consumed the approval of {tool}")
        }
        EventKind::RequestConsumed { repeated: true } => {
            format!("Repeated its consume of {tool}, after a lost answer")
        }
        EventKind::ConsumeRefused { outcome } => {
            format!("Was refused a consume of {tool}: {}", words(outcome))
        }
        EventKind::RequestClaimed { .. } => format!("Claimed {tool}, to carry it out by hand"),
        EventKind::RequestCompleted { status: CompletionStatus::Executed } => {
            format!("Reported that {tool} was carried out")
        }
        EventKind::RequestCompleted { status: CompletionStatus::Failed } => {
            format!("Reported that {tool} failed")
        }
        EventKind::RequestErased { reason: Some(reason) } => {
            format!("Erased the content of a request for {tool}: “{reason}”")
        }
        EventKind::RequestErased { reason: None } => {
            format!("Erased the content of a request for {tool}, which was kept long enough")
        }

        EventKind::CommentErased { .. } => {
            format!(
                "Erased the comment on the batch of {tool}, with the content of another of its calls"
            )
        }
        EventKind::ClockSetBack { seconds, accepted } => format!(
            "Started with the clock {seconds} seconds behind the log, and ended all that was open{}",
            if *accepted { ". The clock was accepted as right" } else { "" }
        ),
        EventKind::BatchCreated { request_ids, confirmation_required, .. } => {
            format!(
                "Sent a batch of {}{}",
                request_ids.len(),
                if *confirmation_required { ", which needs confirming" } else { "" }
            )
        }
        EventKind::BatchVoted { decision: Choice::Approve, .. } => "Confirmed a batch".into(),
        EventKind::BatchVoted { decision: Choice::Deny, .. } => "Declined a batch".into(),
        EventKind::AllowanceCreated { scope, expires_at, max_uses, .. } => {
            let uses = max_uses.map(|uses| format!(", at most {uses} times")).unwrap_or_default();
            format!(
                "Allowed the same {scope} for the session, for {} min{uses}",
                (*expires_at - event.at).num_minutes()
            )
        }
        EventKind::AllowanceRevoked { .. } => "Revoked an allowance".into(),
        EventKind::RememberedCreated { effect, .. } => {
            format!("Remembered a part of {tool} that {}", effect.doing())
        }
        EventKind::RememberedRevoked { .. } => "Revoked a remembered approval".into(),
        EventKind::SessionStarted { resumes: None } => "Started a session".into(),
        EventKind::SessionStarted { .. } => {
            format!("Resumed an ended session as a new one, at {score}")
        }
        EventKind::SessionSignalled(signal) => {
            format!("Signalled a {} {}: the score is {score}", signal.severity, words(signal.kind))
        }
        EventKind::SessionEscalated {} => format!("Escalated a session, at {score}"),
        EventKind::SessionBlocked {} => format!("Blocked a session, at {score}"),
        EventKind::SessionReset { score_before, reason } => {
            format!("Reset a session's score from {}: “{reason}”", score_text(*score_before))
        }
        EventKind::SessionEnded {} => "Ended a session".into(),

        EventKind::AgentCreated(version) => format!("Created the agent {}", version.agent.code),
        EventKind::AgentRevised(version)
        | EventKind::AgentTransitioned(version)
        | EventKind::AgentTransferred(version) => changes(version),
        EventKind::GrantCreated { grant, loosens } => match loosens.as_deref() {
            None | Some([]) => format!("Granted {}", terms(grant)),
            Some(reasons) => {
                format!("Granted {}. {}", terms(grant), reasons.join(" ").trim_end_matches('.'))
            }
        },
        EventKind::GrantRevoked { grant_id, uncovers, .. } => {
            let suffix = if *uncovers { ". A looser grant takes over" } else { "" };
            format!(
                "Revoked the grant of {}{suffix}",
                governance.grant(*grant_id).map(terms).unwrap_or_default()
            )
        }
        EventKind::TemplateSaved { template, version, changes } => {
            let summary = crate::guard::headline(changes);
            format!("Saved version {version} of the template {}: {summary}", template.name)
        }
        EventKind::TemplateDeleted { name } => format!("Deleted the template {name}"),
        EventKind::DeviceConfirmed { name, address } => {
            format!("Confirmed the login of “{name}”, from {address}")
        }
        EventKind::DeviceDenied { name, address } => {
            format!("Denied the login of “{name}”, from {address}")
        }
        EventKind::RuleCreated(rule) => {
            format!("Added the rule “{}”: {} when {}", rule.name, words(rule.effect), rule.when)
        }
        EventKind::RuleRevoked { rule_id, .. } => {
            format!(
                "Removed the rule “{}”",
                governance.rule(*rule_id).map(|rule| rule.name.to_string()).unwrap_or_default()
            )
        }
        EventKind::ProhibitionCreated(prohibition) => format!("Prohibited {}", prohibition.tool),
        EventKind::ProhibitionRevoked { prohibition_id } => {
            format!(
                "Lifted the prohibition of {}",
                listed(governance.prohibition(*prohibition_id).map(|lifted| &lifted.tool))
            )
        }
        EventKind::ProposalCreated { changes, .. } => {
            format!("Proposed: {}", crate::guard::headline(changes))
        }
        EventKind::ProposalVoted { decision, comment, .. } => {
            let verb = if *decision == Choice::Approve { "Approved" } else { "Denied" };
            let comment =
                comment.as_ref().map(|comment| format!(": “{comment}”")).unwrap_or_default();
            format!("{verb} a proposal{comment}")
        }
        EventKind::ProposalCancelled { .. } => "Cancelled a proposal".into(),
        EventKind::ProposalExpired { .. } => "Let a proposal expire".into(),
        EventKind::ProposalOutdated { .. } => {
            "Did not apply a proposal, since what it would change had changed".into()
        }
        EventKind::Downloaded { file, exact_content: true, .. } => {
            format!("Downloaded {file}, with exact content")
        }
        EventKind::Downloaded { file, .. } => format!("Downloaded {file}"),
        EventKind::UserConfirmed { user_id } => {
            format!("Confirmed {} as a separate person", person(user_id))
        }
        EventKind::ToolsReported { tools } => {
            format!(
                "Reported MCP tools: {}",
                Vec::from_iter(tools.iter().map(|tool| tool.as_str())).join(", ")
            )
        }
        EventKind::ToolChanged { tool, is_accepted: false, .. } => {
            format!("Reported a change of the tool {tool}, whose calls now need a person")
        }
        EventKind::ToolChanged { tool, .. } => {
            format!("Reported that the tool {tool} is again as it was accepted")
        }
        EventKind::ToolAccepted { tool, .. } => {
            format!(
                "Accepted the change of the tool {tool}, so that its grants decide its calls again"
            )
        }
        EventKind::ToolForgotten { tool, .. } => {
            format!("Forgot the tool {tool}, with its pinned definition")
        }
        EventKind::KeyCreated(key) => format!("Created the key “{}”", key.name),
        EventKind::KeyRevoked { key_id } => format!(
            "Revoked the key “{}”",
            listed(governance.key(*key_id).map(|stored| &stored.key.name))
        ),
        EventKind::CredentialIssued(_) => "Issued a short-lived credential".into(),
        EventKind::CredentialRevoked { .. } => "Revoked a short-lived credential".into(),
        EventKind::CredentialsRevoked {} => "Revoked all short-lived credentials".into(),
        EventKind::TokenCreated(token) => format!("Created the token “{}”", token.name),
        EventKind::TokenRevoked { token_id } => {
            let named = governance.token(*token_id).map(|stored| {
                format!("“{}” of {}", stored.token.name, person(&stored.token.user_id))
            });
            format!("Revoked the token {}", named.unwrap_or_default())
        }
        EventKind::BearerRefused { expired, .. } => {
            format!(
                "Refused {} key, token or credential",
                if *expired { "an expired" } else { "a revoked" }
            )
        }

        EventKind::UserCreated(user) => {
            format!("Created the account {}, as {}", user.username, listed(&user.roles))
        }
        EventKind::UserDisabled { user_id } => format!("Disabled {}", person(user_id)),
        EventKind::UserEnabled { user_id } => format!("Enabled {}", person(user_id)),
        EventKind::RolesChanged { user_id, roles } if roles.is_empty() => {
            format!("Took all roles from {}", person(user_id))
        }
        EventKind::RolesChanged { user_id, roles } => {
            format!("Made {} {}", person(user_id), listed(roles))
        }
        EventKind::PasswordReset { user_id } => {
            format!("Reset the password of {}", person(user_id))
        }
        EventKind::PasswordChanged {} => "Changed their password".into(),
        EventKind::LinkIssued { user_id, .. } => {
            format!("Issued a one-time link for {}", person(user_id))
        }
        EventKind::LinkUsed { method } => format!("Set a {method} with a one-time link"),
        EventKind::PasskeyAdded { name, .. } => format!("Added the passkey “{name}”"),
        EventKind::PasskeyRemoved { name, .. } => format!("Removed the passkey “{name}”"),
        EventKind::ProviderConnected {} => "Moved their account to single sign-on".into(),
        EventKind::SignInRevoked { .. } => "Signed one of their browsers out".into(),
        EventKind::GroupCreated { name, .. } => format!("Created the group {name}"),
        EventKind::GroupDeleted { name, .. } => format!("Deleted the group {name}"),
        EventKind::GroupJoined { user_id, group } => {
            format!("Added {} to {group}", person(user_id))
        }
        EventKind::GroupLeft { user_id, group } => {
            format!("Removed {} from {group}", person(user_id))
        }
        EventKind::ChannelCreated(channel) => {
            format!("Added the {} channel “{}”, to {}", channel.kind, channel.name, channel.target)
        }
        EventKind::ChannelChanged { channel, new_destination: true } => {
            format!("Pointed the channel “{}” at {}", channel.name, channel.target)
        }
        EventKind::ChannelChanged { channel, .. } => format!(
            "Changed the channel “{}”, which is {}",
            channel.name,
            if channel.enabled { "on" } else { "off" }
        ),
        EventKind::ChannelDeleted { name, .. } => format!("Deleted the channel “{name}”"),
        EventKind::ChannelTested { name, .. } => format!("Tested the channel “{name}”"),
        EventKind::SignedIn { method: twokey_core::SignInMethod::Oidc } => {
            "Signed in by single sign-on".into()
        }
        EventKind::SignedIn { method } => format!("Signed in by {method}"),
        EventKind::SignedOut {} => "Signed out".into(),
        EventKind::SignInsFailed(failures) => failed(failures),

        EventKind::SettingsChanged { changed, .. } if changed.is_empty() => {
            "Started for the first time".into()
        }
        EventKind::SettingsChanged { changed, .. } => {
            format!("Started with other settings: {}", changed.join("; "))
        }
        EventKind::Pruned { retention_days, requests, .. } => {
            format!(
                "Erased content older than {retention_days} days; requests affected: {requests}"
            )
        }
        EventKind::Archived(archive) => {
            let content = if archive.has_content { "with" } else { "without" };
            format!(
                "Archived events {} to {}, {content} their content, in {}",
                archive.first, archive.last, archive.file
            )
        }
        EventKind::Moved {} => "Moved the database from SQLite to PostgreSQL".into(),
        EventKind::Restored { last_event_at } => {
            format!("Restored the database as it was at {last_event_at:?}")
        }
    }
}

fn status_text(request: &RequestSnapshot) -> String {
    match (request.state, request.reason_code) {
        (State::PendingApproval, _) if request.approvals >= request.approvals_required => {
            "waiting for its batch".into()
        }
        (State::PendingApproval, _) => format!(
            "waiting, with {} of {} approvals",
            request.approvals, request.approvals_required
        ),
        (State::Authorized, ReasonCode::PolicyAllowed) => "allowed by policy".into(),
        (State::Reviewing, _) => "under review".into(),
        (State::Authorized, ReasonCode::ReviewAllowed) => "allowed by the reviewer".into(),
        (State::Authorized, _) => "the agent may run it".into(),
        (State::ApprovedForManualExecution, _) => "a person may carry it out".into(),
        (State::Denied, ReasonCode::RuleDenied) => "denied by a rule".into(),
        (State::Denied, ReasonCode::ProhibitedAction) => "denied, prohibited tool".into(),
        (State::Denied, ReasonCode::AutonomyLevelDenied) => "denied, beyond its autonomy".into(),
        (State::Denied, ReasonCode::CredentialScopeDenied) => {
            "denied, outside the credential's scope".into()
        }
        (State::Denied, ReasonCode::TrajectoryBlocked) => "denied, session blocked".into(),
        (State::Denied, ReasonCode::ReviewBlocked) => "blocked by the reviewer".into(),
        (State::Denied, code) => format!("denied, {}", words(code)),
        (state, _) => words(state),
    }
}

fn terms(grant: &Grant) -> String {
    let approval = if grant.requires_approval { "with" } else { "without" };
    let when = grant.when.as_ref().map(|when| format!(", when {when}")).unwrap_or_default();
    let approvers = grant
        .approvers
        .as_ref()
        .map(|approvers| {
            format!(" ({})", approvers.in_words(1 + u8::from(grant.risk.needs_dual_control())))
        })
        .unwrap_or_default();
    let review = match grant.review {
        ReviewMode::Off => "",
        ReviewMode::Advise => ", the reviewer advising",
        ReviewMode::Decide => ", the reviewer deciding",
    };
    let origin = grant
        .template
        .as_ref()
        .map(|name| format!(", from the template {name}"))
        .unwrap_or_default();
    format!(
        "{} in {}: {}, {} risk, {approval} approval{approvers}{review}{when}{origin}",
        grant.tool, grant.environment, grant.action, grant.risk
    )
}

fn changes(version: &AgentVersion) -> String {
    let changes = version
        .differences
        .iter()
        .map(|change| format!("{} {} → {}", words(&change.field), change.before, change.after));
    let changes = listed(changes);
    let changes = if changes.is_empty() { changes } else { format!(" ({changes})") };
    format!("Changed {}{changes}: “{}”", version.agent.code, version.reason)
}

fn failed(failures: &Failures) -> String {
    let accounts = listed(failures.accounts.iter().map(|(name, count)| format!("{name} {count}")));
    let accounts = if accounts.is_empty() { accounts } else { format!(" ({accounts})") };
    format!("Failed sign-ins: {}{accounts}, from {}", failures.count, listed(&failures.addresses))
}
