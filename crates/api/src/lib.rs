//! Every operation. A line here declares one: its route, its one input and one output type,
//! the use case that authorizes and runs it, its [`Access`], and any properties of its [`Route`].
//! The public ones also make up `/openapi.json`.

#![recursion_limit = "256"]

mod browser;
#[cfg(feature = "ssr")]
mod context;
#[cfg(feature = "ssr")]
mod cookie;
#[cfg(feature = "ssr")]
mod device;
mod error;
#[cfg(feature = "ssr")]
mod openapi;
#[cfg(feature = "ssr")]
mod operation;
mod route;
#[cfg(feature = "ssr")]
mod sign_in;
mod sign_in_path;

#[cfg(feature = "ssr")]
pub use self::cookie::{CookieChange, cookie_name, cookie_value, set_cookie};
pub use browser::changing_cookie;
#[cfg(feature = "ssr")]
pub use context::Context;
pub use error::ApiError;
#[cfg(feature = "ssr")]
pub use openapi::openapi;
#[cfg(feature = "ssr")]
pub use operation::Operation;
pub use route::{Access, Route};
pub use sign_in_path::{go_to_sign_in, load_page, return_path, sign_in_path};
use twokey_core::*;
#[cfg(feature = "ssr")]
use twokey_engine::Engine;

/// Each line becomes a function that the pages call, in the browser or on the server, and an
/// [`Operation`] for the server to route to.
macro_rules! functions {
    ($operations:ident, $route:path, $prefix:tt: $($endpoint:tt $name:ident($input:ty) -> $output:ty = $use_case:path, $access:ident $(, $property:ident)*;)+) => {
        $(mod $name {
            use super::*;

            pub const ROUTE: Route = $route(concat!($prefix, "/", $endpoint), Access::$access)$(.$property())*;

            // Boxed here, or the pages' crate would compile each use case a second time.
            #[cfg(feature = "ssr")]
            #[inline(never)]
            pub fn run(context: Context, input: $input) -> operation::Answer<$output> {
                Box::pin(async move { Ok($use_case(&context, context.caller.clone(), input).await?) })
            }
        }

        pub async fn $name(input: $input) -> Result<$output, ApiError> {
            #[cfg(feature = "ssr")]
            return $name::run(Context::of_page()?, input).await;
            #[cfg(not(feature = "ssr"))]
            return browser::fetch::call($name::ROUTE, input).await;
        })+

        #[cfg(feature = "ssr")]
        const $operations: &[Operation] = &[$(Operation {
            route: $name::ROUTE,
            start: |context, input| operation::start($name::run, context, input),
        }),+];
    };
}

macro_rules! operations {
    ($(#[doc = $summary:literal] $endpoint:tt $name:ident($input:ty) -> $output:ty = $use_case:path, $access:ident $(, $property:ident)*;)+) => {
        functions! {
            PUBLIC_OPERATIONS, Route::new, "/api/v1":
            $($endpoint $name($input) -> $output = $use_case, $access $(, $property)*;)+
        }

        #[cfg(feature = "ssr")]
        fn describe_operations(document: &mut openapi::Document) {
            $(document.add::<$input, $output>($endpoint, $summary);)+
        }
    };
}

operations! {
    /// Ask before a tool call. For agents. A denial is a 200.
    "requests/create" create_request(NewRequest) -> RawRequest = Engine::create_request, Changes;
    /// Wait until a request is decided or its review asks for files, or until the time-out. For its agent.
    "requests/wait" wait_for_request(Wait) -> RawRequest = Engine::wait_for_request, Reads, long_poll;
    /// Spend an approval on the call that is about to run. For its agent.
    "requests/consume" consume_request(Consume) -> Consumption = Engine::consume_request, Changes, repeats_a_call;
    /// Hand over the workspace files that a request's review asks for. For its agent.
    "requests/supply" supply_files(Supply) -> RawRequest = Engine::supply_files, Changes;
    /// Report how a call went. For whoever consumed or claimed it.
    "requests/complete" complete_request(Complete) -> RawRequest = Engine::complete_request, Changes;
    /// Check a piece of a large output for injections, and keep nothing. For agents.
    "requests/scan" scan_output(Scan) -> Scanned = Engine::scan_output, Reads;
    /// Withdraw an open request. For its agent, operators, and the owner of a personal agent.
    "requests/cancel" cancel_request(RequestRef) -> RawRequest = Engine::cancel_request, Changes;
    /// Read a request. For its agent and for people.
    "requests/get" get_request(RequestRef) -> RawRequest = Engine::get_request, Reads;
    /// List requests, newest first. Agents see their own.
    "requests/list" list_requests(RequestFilter) -> List<RawRequest> = Engine::list_requests, Reads, refresh;
    /// Approve or deny a request. For operators and the owner of a personal agent, by cookie only.
    "requests/vote" cast_vote(NewVote) -> RawRequest = Engine::vote, Changes;
    /// Give a pending request more time. For operators and the owner of a personal agent.
    "requests/extend" extend_request(Extend) -> RawRequest = Engine::extend_request, Changes;
    /// Take on a call that is to be carried out by hand. For operators, by cookie only.
    "requests/claim" claim_request(Claim) -> RawRequest = Engine::claim_request, Changes;

    /// Step through a request's past, and decide on it again from the recorded facts. For people.
    "requests/replay" replay_request(RequestRef) -> Replay = Engine::replay, Reads, refresh;
    /// Show the secrets that are masked in a request, which is logged. For those who may vote on it, by cookie only.
    "requests/reveal" reveal_secrets(RequestRef) -> Revealed = Engine::reveal_secrets, Changes;
    /// Get a request's events with proofs, to verify offline. For its agent, admins and auditors.
    "requests/receipt" get_receipt(ReceiptQuery) -> Receipt = Engine::receipt, Reads;
    /// Erase a request's content for good, and cancel it if it is open. For admins.
    "requests/erase" erase_request(Erase) -> RawRequest = Engine::erase_request, Changes;
    /// Erase every request that holds a secret. For admins.
    "requests/erase_secret" erase_secret(SecretErasure) -> ErasedRequests = Engine::erase_secret, Changes;
    /// Ask for up to 100 calls of one session at once. For agents.
    "requests/batch" create_batch(NewBatch) -> Batch<RawCall> = Engine::create_batch, Changes;
    /// Read a batch. For its agent and for people.
    "batches/get" get_batch(BatchRef) -> Batch<RawCall> = Engine::get_batch, Reads;
    /// Confirm or decline a batch in an escalated session. For operators, or the owner of a personal agent, by cookie only.
    "batches/vote" vote_on_batch(BatchVote) -> Batch<RawCall> = Engine::vote_on_batch, Changes;

    /// Add a signal to a session's score. For its agent.
    "sessions/signal" signal_session(NewSignal) -> Session = Engine::signal_session, Changes;
    /// Say what the user has told the agent, so that the values in it are trusted. For its agent.
    "sessions/message" note_message(UserMessage) -> Empty = Engine::note_message, Changes;
    /// Read a session. For its agent and for people.
    "sessions/get" get_session(SessionRef) -> Session = Engine::get_session, Reads;
    /// List sessions. Agents see their own.
    "sessions/list" list_sessions(SessionFilter) -> List<Session> = Engine::list_sessions, Reads, refresh;
    /// Set a session's score to zero. For operators and the owner of a personal agent, by cookie only.
    "sessions/reset" reset_session(SessionReset) -> Session = Engine::reset_session, Changes;
    /// End a session's allowances for good, and cancel its open requests. For its agent, operators, the agent's owner and admins.
    "sessions/end" end_session(SessionRef) -> Session = Engine::end_session, Changes;
    /// Revoke one allowance. For those who may end its session.
    "allowances/revoke" revoke_allowance(AllowanceRef) -> Session = Engine::revoke_allowance, Changes;
    /// Revoke all of a session's allowances. For those who may end it.
    "allowances/revoke_all" revoke_allowances(SessionRef) -> Session = Engine::revoke_allowances, Changes;
    /// List what people have approved for an agent and had remembered, oldest first.
    "remembered/list" list_remembered(AgentPaging) -> List<Remembered> = Engine::list_remembered, Reads, refresh;
    /// Revoke a remembered approval. For operators, the agent's owner and admins.
    "remembered/revoke" revoke_remembered(RememberedRef) -> Empty = Engine::revoke_remembered, Changes;

    /// Sign in. Sets the session cookie.
    "auth/login" log_in(Login) -> User = sign_in::login, Changes, open;
    /// Sign out.
    "auth/logout" log_out(Empty) -> User = sign_in::logout, Changes;
    /// Change your own password, which ends your other sign-ins. By cookie only.
    "auth/change_password" change_password(PasswordChange) -> User = sign_in::change_password, Changes;
    /// Read the signed-in person.
    "auth/me" me(Empty) -> User = Engine::me, Reads;

    /// List your own sign-ins.
    "sign_ins/list" list_sign_ins(Paging) -> List<SignInEntry> = Engine::list_sign_ins, Reads, refresh;
    /// End one of your own sign-ins.
    "sign_ins/end" end_sign_in(SignInRef) -> Empty = Engine::end_own_sign_in, Changes;

    /// Create an account, with a one-time link for its person to choose how they sign in. For admins.
    "users/invite" invite_user(Invitation) -> OneTimeLink = Engine::invite_user, Accounts;
    /// Issue a one-time link that replaces a person's password and passkeys. For admins.
    "users/recover" recover_user(UserRef) -> OneTimeLink = Engine::recover_user, Accounts;
    /// Create a person's account. For admins.
    "users/create" create_user(NewUser) -> User = Engine::create_user, Accounts;
    /// Disable an account at once. For admins.
    "users/disable" disable_user(UserRef) -> User = Engine::disable_user, Accounts;
    /// Enable a disabled account. For admins.
    "users/enable" enable_user(UserRef) -> User = Engine::enable_user, Accounts;
    /// Replace a person's roles. For admins.
    "users/set_roles" set_roles(NewRoles) -> User = Engine::set_roles, Accounts;
    /// Make a password a person's only way to sign in, and end their sign-ins and tokens. For admins.
    "users/reset_password" reset_password(PasswordReset) -> User = Engine::reset_password, Accounts;
    /// Vouch that an account is a separate person. For an admin who had no hand in it, by cookie only.
    "users/confirm" confirm_user(Confirmation) -> User = Engine::confirm_user, Accounts;
    /// List accounts. For admins, operators and auditors.
    "users/list" list_users(Paging) -> List<User> = Engine::list_users, Reads, refresh;

    /// Create a group of people. For admins.
    "groups/create" create_group(NewGroup) -> Group = Engine::create_group, Loosens;
    /// Add people to a group, and remove others. For admins.
    "groups/change_members" change_members(MemberChange) -> Group = Engine::change_members, Loosens;
    /// Delete a group that nothing names. For admins.
    "groups/delete" delete_group(GroupRef) -> Group = Engine::delete_group, Changes;
    /// List groups. For admins, operators and auditors.
    "groups/list" list_groups(Paging) -> List<Group> = Engine::list_groups, Reads, refresh;

    /// Add a notification channel. For admins.
    "channels/create" create_channel(NewChannel) -> SavedChannel = Engine::create_channel, Changes;
    /// Change a channel, or switch it on or off. For admins.
    "channels/update" update_channel(ChannelChange) -> SavedChannel = Engine::update_channel, Changes;
    /// Delete a channel and its history. For admins.
    "channels/delete" delete_channel(ChannelRef) -> Channel = Engine::delete_channel, Changes;
    /// Send a test message now. For admins.
    "channels/test" test_channel(ChannelRef) -> ChannelTest = Engine::test_channel, Changes;
    /// List channels, without their secrets. For admins.
    "channels/list" list_channels(Paging) -> List<Channel> = Engine::list_channels, Reads, refresh;
    /// List a channel's latest 500 deliveries, newest first. For admins.
    "deliveries/list" list_deliveries(DeliveryPaging) -> List<Delivery> = Engine::list_deliveries, Reads, refresh;

    /// Create a personal token, shown this once. For people, by cookie only.
    "tokens/create" create_token(NewToken) -> CreatedToken = Engine::create_token, Changes;
    /// Revoke a token at once. For its person and admins.
    "tokens/revoke" revoke_token(TokenRef) -> Token = Engine::revoke_token, Changes;
    /// List your own tokens.
    "tokens/list" list_tokens(Paging) -> List<Token> = Engine::list_tokens, Reads, refresh;

    /// Create an agent, as a draft. For admins.
    "agents/create" create_agent(NewAgent) -> Agent = Engine::create_agent, Changes;
    /// Read an agent. For people and for the agent itself.
    "agents/get" get_agent(AgentRef) -> Agent = Engine::get_agent, Reads;
    /// List agents. For people.
    "agents/list" list_agents(Paging) -> List<Agent> = Engine::list_agents, Reads, refresh;
    /// Change an agent's definition. For its owner and admins.
    "agents/revise" revise_agent(AgentRevision) -> Agent = Engine::revise_agent, Loosens;
    /// Show what a revision would end, and change nothing. For its owner and admins.
    "agents/preview_revision" preview_revision(AgentRevision) -> RevisionEffects = Engine::preview_revision, Reads;
    /// Give an agent another owner. For admins.
    "agents/transfer" transfer_agent(AgentTransfer) -> Agent = Engine::transfer_agent, Loosens;
    /// List an agent's versions, newest first. For people.
    "agents/versions" list_agent_versions(AgentPaging) -> List<AgentVersion> = Engine::list_agent_versions, Reads;
    /// Activate, suspend or retire an agent. For its owner and admins; operators may suspend.
    "agents/transition" transition_agent(AgentTransition) -> Agent = Engine::transition_agent, Changes;

    /// List templates, with the built-in ones. For admins, operators and auditors.
    "templates/list" list_templates(Paging) -> List<Template> = Engine::list_templates, Reads, refresh;
    /// Create or replace a template, and change the grants of all agents that follow it. For admins.
    "templates/save" save_template(TemplateChange) -> Template = Engine::save_template, Loosens;
    /// Delete a template that no agent follows. For admins.
    "templates/delete" delete_template(TemplateRef) -> Template = Engine::delete_template, Changes;

    /// Start a device's login, and get its two codes. For anyone.
    "devices/start" start_device_login(NewDeviceLogin) -> DeviceLoginStarted = device::start, Changes, open;
    /// Ask whether a device's login is confirmed, and if so get its key, once. For whoever started it.
    "devices/poll" poll_device_login(DevicePoll) -> DeviceLoginState = Engine::poll_device_login, Changes, open;
    /// Read the login that has this code. For people, by cookie only.
    "devices/get" get_device_login(DeviceCode) -> DeviceLogin = device::get, Reads;
    /// Confirm a login for one of your personal agents, or deny it. For people, by cookie only.
    "devices/vote" vote_on_device_login(DeviceVote) -> Empty = Engine::vote_on_device_login, Changes;

    /// Let an agent ask for a tool. For its owner and admins.
    "grants/create" create_grant(NewGrant) -> GrantReport = Engine::create_grant, Loosens;
    /// Revoke a grant. For the agent's owner and admins.
    "grants/revoke" revoke_grant(GrantRef) -> GrantReport = Engine::revoke_grant, Loosens;
    /// List an agent's grants. For people and for the agent itself.
    "grants/list" list_grants(GrantFilter) -> List<GrantReport> = Engine::list_grants, Reads, refresh;

    /// Report the tools of an MCP server, and learn which definitions stay pinned. For agents.
    "tools/report" report_tools(ToolReport) -> ReportedTools = Engine::report_tools, Changes;
    /// List the MCP tools that an agent has reported, by name. For people.
    "tools/list" list_tools(AgentPaging) -> List<KnownTool> = Engine::list_tools, Reads, refresh;
    /// Grant several reported tools in one step. For admins and the agent's owner.
    "tools/grant" grant_tools(ToolGrants) -> GrantedTools = Engine::grant_tools, Loosens;
    /// Accept the change of a tool's definition. For admins and the agent's owner.
    "tools/accept" accept_tool(ToolAcceptance) -> Empty = Engine::accept_tool, Changes;
    /// Forget a tool, with what is pinned of it. For admins and the agent's owner.
    "tools/forget" forget_tool(ToolRef) -> Empty = Engine::forget_tool, Changes;

    /// Create a key for an agent, shown this once. For its owner and admins.
    "keys/create" create_key(NewKey) -> CreatedKey = Engine::create_key, Changes;
    /// Revoke a key at once. For the agent's owner, admins, and the agent that calls with it.
    "keys/revoke" revoke_key(KeyRef) -> Key = Engine::revoke_key, Changes;
    /// List an agent's keys, without their secrets. For people.
    "keys/list" list_keys(AgentPaging) -> List<Key> = Engine::list_keys, Reads, refresh;

    /// Issue a short-lived credential. For the agent with a key, its owner and admins.
    "credentials/issue" issue_credential(NewCredential) -> IssuedCredential = Engine::issue_credential, Changes;
    /// Revoke one credential. For those who may issue one.
    "credentials/revoke" revoke_credential(CredentialRef) -> Credential = Engine::revoke_credential, Changes;
    /// Revoke all of an agent's credentials. For those who may issue one.
    "credentials/revoke_all" revoke_credentials(AgentRef) -> Empty = Engine::revoke_credentials, Changes;
    /// List an agent's live credentials, without their secrets. For people.
    "credentials/list" list_credentials(AgentPaging) -> List<Credential> = Engine::list_credentials, Reads, refresh;

    /// Create or replace a rule. For admins.
    "rules/create" create_rule(NewRule) -> Rule = Engine::create_rule, Loosens;
    /// Revoke a rule. For admins.
    "rules/revoke" revoke_rule(RuleRef) -> Rule = Engine::revoke_rule, Loosens;
    /// List live rules. For admins, operators and auditors.
    "rules/list" list_rules(Paging) -> List<Rule> = Engine::list_rules, Reads, refresh;

    /// Prohibit a tool for all agents. For admins.
    "prohibitions/create" create_prohibition(NewProhibition) -> Prohibition = Engine::create_prohibition, Changes;
    /// Lift a prohibition. For admins.
    "prohibitions/revoke" revoke_prohibition(ProhibitionRef) -> Prohibition = Engine::revoke_prohibition, Loosens;
    /// List the prohibitions that admins have added. For admins, operators and auditors.
    "prohibitions/list" list_prohibitions(Paging) -> List<Prohibition> = Engine::list_prohibitions, Reads, refresh;

    /// Decide on a call without recording it. For people.
    "policy/try" try_call(Trial) -> TrialResult = Engine::try_call, Reads;
    /// Read groups, templates, agents, grants and rules as one document. For admins, operators and auditors.
    "policy/export" export_policy(Empty) -> Export = Engine::export_policy, Reads;
    /// Make all the changes that a document calls for, or none. For admins.
    "policy/apply" apply_policy(Apply) -> Applied = Engine::apply_policy, Loosens;
    /// Run a draft rule or grant over past requests, and save nothing. For those who could save it.
    "policy/what_if" try_draft(Draft) -> WhatIf = Engine::what_if, Reads;

    /// List proposals, newest first. For people.
    "proposals/list" list_proposals(ProposalFilter) -> List<Proposal> = Engine::list_proposals, Reads, refresh;
    /// Read a proposal, with what it would have changed for past requests. For people.
    "proposals/get" get_proposal(ProposalQuery) -> ProposalDetail = Engine::get_proposal, Reads, refresh;
    /// Apply or deny a proposal. For an admin other than its proposer, by cookie only.
    "proposals/vote" vote_on_proposal(ProposalVote) -> Proposal = Engine::vote_on_proposal, Changes;
    /// Withdraw a pending proposal. For its proposer and admins.
    "proposals/cancel" cancel_proposal(ProposalRef) -> Proposal = Engine::cancel_proposal, Changes;

    /// List events, newest first. For people.
    "audit/list" list_events(AuditFilter) -> List<AuditEntry> = Engine::list_events, Reads, refresh;
    /// Get the log's latest signed checkpoint. For agents and people.
    "audit/checkpoint" take_checkpoint(Empty) -> Checkpoint = Engine::checkpoint, Reads;
}

// For the pages alone: outside OpenAPI and the promise of compatibility.
functions! {
    CONSOLE_OPERATIONS, Route::console, "/api/console":
    "setup" set_up(FirstUser) -> User = sign_in::set_up, Changes, open;
    "ways" load_sign_in_methods(Empty) -> SignInMethods = Engine::sign_in_methods, Reads, open;
    "login_challenge" offer_sign_in(Empty) -> Challenge = Engine::offer_sign_in, Reads, open;
    "login" log_in_with_passkey(Touch) -> User = sign_in::login_with_passkey, Changes, open;
    "welcome" load_welcome(LinkToken) -> Welcome = Engine::welcome, Reads, open;
    "join_challenge" offer_registration_by_link(LinkToken) -> Challenge = Engine::offer_registration_by_link, Reads, open;
    "join" join_by_link(Join) -> User = sign_in::join, Changes, open;
    "touch_challenge" offer_touch(Purpose) -> Challenge = Engine::offer_touch, Reads;
    "passkey_challenge" offer_registration(Empty) -> Challenge = Engine::offer_registration, Reads;
    "add_passkey" add_passkey(NewPasskey) -> Passkey = Engine::add_passkey, Changes;
    "remove_passkey" remove_passkey(PasskeyRemoval) -> Passkey = Engine::remove_passkey, Changes;
    "security" load_security(Empty) -> Security = Engine::security, Reads;
    "push_devices" load_push_devices(Empty) -> PushDevices = Engine::push_devices, Reads;
    "add_push_device" add_push_device(PushSubscription) -> PushDevice = Engine::add_push_device, Changes;
    "keep_push_device" keep_push_device(PushSubscription) -> Empty = Engine::keep_push_device, Changes;
    "remove_push_device" remove_push_device(PushDeviceRef) -> Empty = Engine::remove_push_device, Changes;
    "precedents" load_precedents(RequestRef) -> Precedents = Engine::precedents, Reads;
    "interruptions" load_interruptions(AgentRef) -> Vec<Interruption> = Engine::interruptions, Reads;
    "tools" load_tools(AgentRef) -> Vec<ToolRow> = Engine::tool_rows, Reads;
    "people" load_directory(Empty) -> Directory = Engine::directory, Reads;
    "settings" load_channels_page(Empty) -> ChannelsPage = Engine::channels_page, Reads;
    "viewer" load_viewer(Empty) -> Viewer = Engine::viewer, Reads;
    "queue" load_queue(QueueQuery) -> Queue = Engine::queue, Reads;
    "card" load_card(RequestRef) -> Card = Engine::card, Reads;
    "agent" load_agent(AgentRef) -> AgentDetail = Engine::agent_detail, Reads;
    "session" load_session(SessionRef) -> SessionDetail = Engine::session_detail, Reads;
    "log" load_log_status(Empty) -> LogStatus = Engine::log_status, Reads;
    "enlist" set_up_agent(NewAgent) -> AgentWithKey = Engine::set_up_agent, Changes;
    "rules" load_rules(Empty) -> Rulebook = Engine::rulebook, Reads;
    "overview" load_overview(OverviewQuery) -> Overview = Engine::overview, Reads;
}

#[cfg(feature = "ssr")]
pub fn operations() -> impl Iterator<Item = &'static Operation> {
    PUBLIC_OPERATIONS.iter().chain(CONSOLE_OPERATIONS)
}

/// Those of all operations.
#[cfg(feature = "ssr")]
pub fn routes() -> impl Iterator<Item = Route> {
    operations().map(|operation| operation.route)
}

/// Where single sign-on starts: to sign in, and to move the signed-in account to it.
pub const OIDC_ROUTE: &str = "/auth/oidc/start";
pub const OIDC_CONNECT_ROUTE: &str = "/auth/oidc/connect";

/// The stream that tells a console when the log has grown.
pub const EVENTS_ROUTE: Route = Route::console("/api/console/events", Access::Reads);

/// Follows a list's cursor to its end.
pub async fn whole_list<T, F>(list: impl Fn(Paging) -> F) -> Result<Vec<T>, ApiError>
where
    F: Future<Output = Result<List<T>, ApiError>>,
{
    let mut items = Vec::new();
    let mut cursor = None;
    loop {
        let page = list(Paging { limit: 500.try_into().ok(), cursor }).await?;
        items.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(items);
        }
    }
}
