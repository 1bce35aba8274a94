//! Running an instance: restoring, migrating, replicas, metrics and the state of background work.

pub(crate) mod chores;
pub(crate) mod metrics;
pub(crate) mod migrate;
pub(crate) mod replica;
pub(crate) mod restore;
pub(crate) mod settings;
