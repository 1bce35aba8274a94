//! Agents and the policy that governs them: templates, grants, rules, keys, credentials and the policy file.

pub(crate) mod agent;
pub(crate) mod credential;
pub(crate) mod device;
pub(crate) mod follow;
pub(crate) mod grant;
pub(crate) mod key;
mod obstacles;
pub(crate) mod policy_file;
pub(crate) mod rule;
pub(crate) mod settings_line;
pub(crate) mod template;
pub(crate) mod tool;
pub(crate) mod what_if;
