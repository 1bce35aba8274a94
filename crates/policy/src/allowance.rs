//! Which calls an allowance reaches.

mod arguments;
mod paths;

use twokey_core::{
    AllowSession, Allowance, AllowanceOffer, AllowanceScope, Call, Derived, Problem, Reach, Risk,
    Source,
};

use self::arguments::{Narrowing, fixed};
use crate::{Scope, shell};

const MOST_FIXED_BYTES: usize = 16 << 10;

/// A request, as far as allowances look at it.
pub struct Asking<'a> {
    pub request_hash: &'a str,
    pub scope: &'a Scope,
    pub call: &'a Call,
    pub derived: &'a Derived,
    pub sources: &'a [Source],
}

impl Asking<'_> {
    /// What an allowance made from this request reaches, which must include the request itself.
    pub fn reach(&self, wish: &AllowSession) -> Result<Reach, Problem> {
        let refuse =
            |field: &str, rule| Err(Problem::invalid(&format!("allow_session.{field}"), rule));
        let (prefix, folder) = (wish.command_prefix.as_deref(), wish.folder.as_deref());
        match (wish.scope, prefix, folder) {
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
        let words = prefix.map(|prefix| shell::read(&prefix.into()).0.argv);
        if words.as_ref().is_some_and(|words| words.is_empty() || !self.argv().starts_with(words)) {
            return refuse(
                "command_prefix",
                "must be the first whole words of this call's plain command",
            );
        }
        if folder.is_some_and(|folder| !paths::are_under(self.call, folder)) {
            return refuse("folder", "must hold all of this call's paths");
        }
        let other_arguments = narrowing(prefix.is_some(), folder.is_some())
            .map(|narrowing| fixed(self.call, narrowing));
        if serde_json::json!(other_arguments).to_string().len() > MOST_FIXED_BYTES {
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

    /// For each source, the place of an allowance that covers it. Empty unless all are covered.
    pub fn covered_by<'a>(
        &self,
        allowances: impl Iterator<Item = &'a Allowance>,
        risk: Risk,
    ) -> Vec<usize> {
        let mut reaching: Vec<_> = allowances
            .enumerate()
            .filter(|(_, allowance)| allowance.risk >= risk && self.is_within(allowance))
            .collect();
        // So that no counted use is spent where an uncounted one would do.
        reaching.sort_by_key(|(_, allowance)| allowance.max_uses.is_some());
        let mut chosen: Vec<(usize, &Allowance)> = Vec::new();
        for source in self.sources {
            let covers = |(_, allowance): &(usize, &Allowance)| allowance.sources.contains(source);
            if !chosen.iter().any(covers) {
                let Some(found) = reaching.iter().copied().find(covers) else { return Vec::new() };
                chosen.push(found);
            }
        }
        chosen.into_iter().map(|(place, _)| place).collect()
    }

    pub fn offer(&self) -> AllowanceOffer {
        let is_bare =
            |word: &&String| word.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c));
        let words: Vec<_> =
            self.argv().iter().take(2).take_while(is_bare).map(String::as_str).collect();
        AllowanceOffer {
            command_prefix: (!self.argv().is_empty()).then(|| words.join(" ")),
            folder: paths::common_folder(self.call),
        }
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
                (&allowance.tool, *interface, domain, *environment)
                    == (&scope.tool, scope.interface, &scope.domain, scope.environment)
                    && self.argv().starts_with(command_prefix)
                    && folder.as_ref().is_none_or(|folder| paths::are_under(self.call, folder))
                    && *other_arguments
                        == narrowing(!command_prefix.is_empty(), folder.is_some())
                            .map(|narrowing| fixed(self.call, narrowing))
            }
            Reach::Source {} => true,
        }
    }

    /// Empty unless the call is one plain command.
    fn argv(&self) -> &[String] {
        self.derived.shell.as_ref().map_or(&[], |shell| &shell.argv)
    }
}

fn narrowing(has_prefix: bool, has_folder: bool) -> Option<Narrowing> {
    has_prefix.then_some(Narrowing::Prefix).or(has_folder.then_some(Narrowing::Folder))
}
