//! Which calls an allowance reaches.

mod arguments;
mod paths;

use serde_json::{Map, Value};
use twokey_core::{
    AllowSession, Allowance, AllowanceOffer, AllowanceScope, Call, Derived, Problem, Reach, Risk,
    Source,
};

use self::{
    arguments::{Narrowing, fixed},
    paths::SharedPath,
};
use crate::Scope;

const MOST_FIXED_BYTES: usize = 16 << 10;

/// More than an allowance's prefix can have.
const MOST_WORDS: usize = 2000;

/// What allowances look at in a call's arguments. Working it out takes time in line with the call,
/// and comparing it with an allowance does not.
pub struct Footprint {
    /// Empty unless the call is one plain command.
    argv: Vec<String>,
    shared_path: Option<SharedPath>,
    /// The arguments that each narrowing holds fixed. `None` if they are too large for an allowance.
    fixed_with_prefix: Option<Map<String, Value>>,
    fixed_with_folder: Option<Map<String, Value>>,
}

impl Footprint {
    pub fn of(call: &Call, derived: &Derived) -> Self {
        let fixed_if_small = |narrowing| {
            let fixed = fixed(call, narrowing);
            serde_json::to_vec(&fixed)
                .is_ok_and(|json| json.len() <= MOST_FIXED_BYTES)
                .then_some(fixed)
        };
        Self {
            argv: derived
                .shell
                .iter()
                .flat_map(|shell| &shell.argv)
                .take(MOST_WORDS)
                .cloned()
                .collect(),
            shared_path: SharedPath::of(call),
            fixed_with_prefix: fixed_if_small(Narrowing::Prefix),
            fixed_with_folder: fixed_if_small(Narrowing::Folder),
        }
    }

    pub fn offer(&self) -> AllowanceOffer {
        let is_bare =
            |word: &&String| word.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c));
        let words: Vec<_> =
            self.argv.iter().take(2).take_while(is_bare).map(String::as_str).collect();
        AllowanceOffer {
            command_prefix: (!self.argv.is_empty()).then(|| words.join(" ")),
            folder: self.shared_path.as_ref().and_then(SharedPath::folder),
        }
    }

    fn is_under(&self, folder: &str) -> bool {
        self.shared_path.as_ref().is_some_and(|shared| shared.is_under(folder))
    }

    fn fixed_arguments(&self, narrowing: Narrowing) -> Option<&Map<String, Value>> {
        match narrowing {
            Narrowing::Prefix => self.fixed_with_prefix.as_ref(),
            Narrowing::Folder => self.fixed_with_folder.as_ref(),
        }
    }
}

/// A request, as far as allowances look at it.
pub struct AllowanceQuery<'a> {
    pub request_hash: &'a str,
    pub scope: &'a Scope,
    pub footprint: &'a Footprint,
    pub sources: &'a [Source],
}

#[derive(Clone, Copy)]
struct Candidate<'a> {
    index: usize,
    allowance: &'a Allowance,
}

impl AllowanceQuery<'_> {
    /// What an allowance made from this request reaches, which must include the request itself.
    pub fn reach(&self, requested: &AllowSession) -> Result<Reach, Problem> {
        let refuse =
            |field: &str, rule| Err(Problem::invalid(&format!("allow_session.{field}"), rule));
        let prefix = requested.command_prefix.as_deref();
        let folder = requested.folder.as_deref();
        match (requested.scope, prefix, folder) {
            (AllowanceScope::Call, None, None) => {
                return Ok(Reach::Call { request_hash: self.request_hash.to_owned() });
            }
            (AllowanceScope::Source, None, None) => return Ok(Reach::Source {}),
            (AllowanceScope::Tool, Some(_), Some(_)) => {
                return refuse("folder", "cannot go with a command prefix");
            }
            (AllowanceScope::Tool, ..) => {}
            _ => return refuse("scope", "must be tool, to be narrowed to a prefix or a folder"),
        }
        let words = prefix.map(|prefix| twokey_inspect::read_command(&prefix.into()).0.argv);
        if words
            .as_ref()
            .is_some_and(|words| words.is_empty() || !self.footprint.argv.starts_with(words))
        {
            return refuse(
                "command_prefix",
                "must be the first whole words of this call's plain command",
            );
        }
        if folder.is_some_and(|folder| !self.footprint.is_under(folder)) {
            return refuse("folder", "must hold all of this call's paths");
        }
        let narrowing = narrowing(prefix.is_some(), folder.is_some());
        let other_arguments =
            narrowing.and_then(|narrowing| self.footprint.fixed_arguments(narrowing)).cloned();
        if narrowing.is_some() && other_arguments.is_none() {
            return refuse(
                "scope",
                "cannot be narrowed for this call, whose other arguments pass 16 KiB",
            );
        }
        Ok(Reach::Tool {
            other_arguments,
            interface: self.scope.interface,
            domain: self.scope.domain.clone(),
            environment: self.scope.environment,
            command_prefix: words.unwrap_or_default(),
            folder: folder.map(str::to_owned),
        })
    }

    /// For each source, the index of an allowance that covers it. Empty unless all are covered.
    pub fn covered_by<'a>(
        &self,
        allowances: impl Iterator<Item = &'a Allowance>,
        risk: Risk,
    ) -> Vec<usize> {
        let mut reaching: Vec<_> = allowances
            .enumerate()
            .filter(|(_, allowance)| allowance.risk >= risk && self.is_within(allowance))
            .map(|(index, allowance)| Candidate { index, allowance })
            .collect();
        // So that no counted use is spent where an uncounted one would do.
        reaching.sort_by_key(|candidate| candidate.allowance.max_uses.is_some());
        let mut chosen: Vec<Candidate<'_>> = Vec::new();
        for source in self.sources {
            let covers = |candidate: &Candidate<'_>| candidate.allowance.sources.contains(source);
            if !chosen.iter().any(covers) {
                let Some(found) = reaching.iter().copied().find(covers) else { return Vec::new() };
                chosen.push(found);
            }
        }
        chosen.into_iter().map(|candidate| candidate.index).collect()
    }

    fn is_within(&self, allowance: &Allowance) -> bool {
        let scope = self.scope;
        match &allowance.reach {
            Reach::Call { request_hash } => request_hash == self.request_hash,
            Reach::Tool {
                interface,
                domain,
                environment,
                command_prefix,
                folder,
                other_arguments,
            } => {
                let keeps_other_arguments = |narrowing: Narrowing| {
                    let fixed = self.footprint.fixed_arguments(narrowing);
                    fixed.is_some() && fixed == other_arguments.as_ref()
                };
                allowance.tool == scope.tool
                    && *interface == scope.interface
                    && *domain == scope.domain
                    && *environment == scope.environment
                    && self.footprint.argv.starts_with(command_prefix)
                    && folder.as_ref().is_none_or(|folder| self.footprint.is_under(folder))
                    && narrowing(!command_prefix.is_empty(), folder.is_some())
                        .is_none_or(keeps_other_arguments)
            }
            Reach::Source {} => true,
        }
    }
}

fn narrowing(has_prefix: bool, has_folder: bool) -> Option<Narrowing> {
    if has_prefix {
        Some(Narrowing::Prefix)
    } else if has_folder {
        Some(Narrowing::Folder)
    } else {
        None
    }
}
