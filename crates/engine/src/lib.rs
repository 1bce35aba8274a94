//! Twokey's use cases. Each takes the caller and authorizes it, and each change goes through the
//! one writer, which commits it together with its events before anyone is answered.

mod agents;
mod audit;

mod guard;
mod model;
mod notify;
mod operations;
mod people;
mod proposals;
mod requests;
mod store;
mod write;

use std::sync::Arc;

pub use audit::log::{Breach, Extent, verify, verify_together};
pub use audit::{Archived, Format, Rows};
pub use model::caller::{Caller, LARGE_BYTES};
pub use model::clock::Clock;
pub use model::digest::random_secret;
pub use model::error::Error;
pub use model::error::StoreError;
pub use model::packed::unpack;
pub use model::settings::reviewer::ReviewerSettings;
pub use model::settings::{ArchiveSettings, CredentialSecret, Limits, Settings, SignInSettings};
pub use model::signing::{SigningKey, VerifierKeys};
pub use model::{settings::oidc::OidcSettings, sign_in::SignIn};
pub use operations::restore::Restoration;
pub use people::sign_in::{OIDC_CALLBACK_PATH, Presence};
pub use store::Database;
use twokey_core::Time;
pub use twokey_policy::TrajectorySettings;

use crate::{
    model::{governance::Governance, throttle::Throttles, turns},
    operations::{chores, metrics},
    people::{password::Passwords, sign_in},
    requests::{queue, request::Recent},
    store::{
        Committed, GovernanceCache, Store, Writer, WriterContext, assessments::Assessments,
        feed::Feed,
    },
};

/// A handle to one running instance. Clones share it.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    settings: Arc<Settings>,
    clock: Clock,
    store: Store,
    writer: Writer,
    feed: Arc<Feed>,
    governance: Arc<GovernanceCache>,
    queue: queue::QueueCache,
    passwords: Passwords,
    throttles: Throttles,
    failed_sign_ins: sign_in::UnloggedFailures,
    provider: sign_in::ProviderCache,
    metrics: Arc<metrics::Metrics>,
    recent: Arc<Recent>,
    assessments: Arc<Assessments>,
    large_calls: turns::Turns,
    failing: chores::FailingChores,
    clearing_journal: tokio::sync::Mutex<()>,
}

impl Engine {
    /// Connects, migrates and starts the writer. Run [`Engine::sweep_until_stopped`] beside it.
    pub async fn open(
        database: &Database,
        settings: Settings,
        clock: Clock,
    ) -> Result<Self, StoreError> {
        let store = Store::open(database).await?;
        let settings = Arc::new(settings);
        let feed = Arc::new(Feed::new(store.reader().await?.head().await?.seq));
        let governance = Arc::new(GovernanceCache::default());
        let metrics = Arc::<metrics::Metrics>::default();
        let recent = Arc::<Recent>::default();
        let assessments = Arc::<Assessments>::default();
        let on_commit = {
            let metrics = metrics.clone();
            let recent = recent.clone();
            let feed = feed.clone();
            move |committed: Committed| {
                metrics.count(&committed);
                recent.note(committed.saved);
                feed.publish(&committed.events);
            }
        };
        let on_failure = {
            let metrics = metrics.clone();
            move || metrics.count_failed_commit()
        };
        let engine = Self(Arc::new(Parts {
            writer: Writer::start(WriterContext {
                store: store.clone(),
                settings: settings.clone(),
                clock: clock.clone(),
                governance: governance.clone(),
                assessments: assessments.clone(),
                on_commit: Box::new(on_commit),
                on_failure: Box::new(on_failure),
            })?,
            throttles: Throttles::new(&settings),
            queue: Default::default(),
            failed_sign_ins: Default::default(),
            provider: Default::default(),
            passwords: Passwords::default(),
            large_calls: turns::Turns::new(2, 16),
            failing: Default::default(),
            clearing_journal: Default::default(),
            assessments,
            metrics,
            recent,
            settings,
            clock,
            store,
            feed,
            governance,
        }));
        engine.set_clock().await?;
        engine.0.clock.keep_up_with(engine.0.store.reader().await?.log_end().await?.at);
        Ok(engine)
    }

    pub fn settings(&self) -> &Settings {
        &self.0.settings
    }

    pub fn now(&self) -> Time {
        self.0.clock.now()
    }

    pub async fn check_database(&self) -> Result<(), Error> {
        self.0.store.reader().await?.head().await?;
        Ok(())
    }

    /// Ends long polls and live streams, so that the server can drain. Writes still go through.
    pub fn begin_shutdown(&self) {
        self.0.feed.stop();
    }

    pub async fn close(&self) {
        if let Err(cause) = self.log_failed_sign_ins().await {
            tracing::warn!(%cause, "the last failed sign-ins were not logged");
        }
        // A database that is away must not hold up the exit.
        let _ = tokio::time::timeout(std::time::Duration::from_secs(1), self.note_time()).await;
        self.0.store.close().await;
    }

    /// What this process last saw, which is at least what it last wrote. Enough before a write, since
    /// the writer checks again, and after one.
    fn last_governance(&self) -> Arc<Governance> {
        self.0.governance.last()
    }

    /// People, agents and policy as of now, also if another process changed them.
    async fn governance(&self) -> Result<Arc<Governance>, StoreError> {
        let mut reader = self.0.store.reader().await?;
        let version = reader.head().await?.governance;
        self.0.governance.at_least(version, &mut reader).await
    }
}
