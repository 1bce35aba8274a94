use std::sync::Arc;

use parking_lot::RwLock;
use twokey_core::Time;

use super::Reader;
use crate::model::{error::StoreError, governance::Governance};

/// The newest committed copy that this process has seen.
#[derive(Default)]
pub struct GovernanceCache(RwLock<Arc<Governance>>);

impl GovernanceCache {
    /// Outside the writer, a change that commits meanwhile may show in part; the next call reads
    /// it whole. Inside, nothing else can commit, so the copy is exact.
    pub async fn at_least(
        &self,
        version: i64,
        reader: &mut Reader,
    ) -> Result<Arc<Governance>, StoreError> {
        let mut governance = self.last();
        if governance.version < version {
            reader.refresh(Arc::make_mut(&mut governance), version).await?;
            self.offer(governance.clone());
        }
        Ok(governance)
    }

    pub fn last(&self) -> Arc<Governance> {
        self.0.read().clone()
    }

    /// Those of credentials that expired before `time`. That changes no answer, and so no version.
    pub fn forget_revocations(&self, time: Time) {
        let seen = self.last();
        let old = seen
            .revocations
            .values()
            .filter(|revocation| revocation.expires_at.is_some_and(|end| end < time));
        for revocation in old {
            Arc::make_mut(&mut self.0.write()).revocations.remove_mut(&revocation.subject);
        }
    }

    pub fn offer(&self, governance: Arc<Governance>) {
        let mut cached = self.0.write();
        if governance.version > cached.version {
            *cached = governance;
        }
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::model::governance::Revocation;

    #[test]
    fn only_revocations_of_expired_credentials_are_forgotten() {
        let now = crate::Clock::system().now();
        let mut governance = Governance::default();
        governance.set_version(1);
        for (subject, minutes) in [("agent", None), ("expired", Some(-1)), ("live", Some(1))] {
            let expires_at = minutes.map(|minutes| now + TimeDelta::minutes(minutes));
            governance.put_revocation(Revocation { subject: subject.into(), seq: 1, expires_at });
        }
        let cache = GovernanceCache::default();
        cache.offer(Arc::new(governance));
        cache.forget_revocations(now);
        assert_eq!(Vec::from_iter(cache.last().revocations.keys()), ["agent", "live"]);
    }
}
