//! Prometheus metrics. Each process counts what it commits itself, so counters add up across replicas.

use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::Registry,
};
use twokey_core::{ChannelKind, Outcome, Settlement, State};

use crate::{
    Engine, Error, StoreError,
    model::{chore::Chore, event::EventKind},
    store::{Committed, Settled},
};

type Labelled<const N: usize, Metric = Counter> = Family<[(&'static str, &'static str); N], Metric>;

const WAIT_BUCKETS: [f64; 10] =
    [1.0, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0, 14_400.0, 86_400.0];

pub struct Metrics {
    registry: Registry,
    queue_depth: Labelled<1, Gauge>,
    decisions: Labelled<2>,
    waits: Histogram,
    consumes: Labelled<1>,
    blocks: Counter,
    escalations: Counter,
    review_failures: Counter,
    delivery_failures: Labelled<1>,
    commit_failures: Counter,
    background_failures: Labelled<1>,
    background_failing: Labelled<1, Gauge>,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("twokey");
        macro_rules! registered {
            ($name:literal, $help:literal) => {
                registered!($name, $help, Default::default())
            };
            ($name:literal, $help:literal, $metric:expr) => {
                register(&mut registry, $name, $help, $metric)
            };
        }
        let metrics = Self {
            queue_depth: registered!(
                "queue_depth",
                "Requests that wait for a person, on all replicas"
            ),
            decisions: registered!("decisions", "Requests, by how they were first settled"),
            waits: registered!(
                "time_to_decision_seconds",
                "How long people took to approve or deny",
                Histogram::new(WAIT_BUCKETS)
            ),
            consumes: registered!("consumes", "Logged tries to spend an approval"),
            blocks: registered!("session_blocks", "Sessions that reached the score that blocks"),
            escalations: registered!(
                "session_escalations",
                "Sessions that reached the score that escalates"
            ),
            review_failures: registered!("review_failures", "Reviews that ended without a verdict"),
            delivery_failures: registered!(
                "delivery_failures",
                "Failed tries to deliver a notification"
            ),
            commit_failures: registered!(
                "commit_failures",
                "Transactions that the database did not confirm"
            ),
            background_failures: registered!(
                "background_failures",
                "Rounds of background work that failed"
            ),
            background_failing: registered!(
                "background_failing",
                "1 while a task's last round has failed"
            ),
            registry,
        };
        // Each series starts at zero, so that the first failure shows as a rise.
        for task in Chore::NAMES {
            metrics.background_failures.get_or_create(&[("task", task)]).inc_by(0);
        }
        for kind in ChannelKind::ALL {
            metrics.delivery_failures.get_or_create(&[("kind", kind.as_str())]).inc_by(0);
        }
        metrics
    }
}

fn register<M: prometheus_client::registry::Metric + Clone>(
    registry: &mut Registry,
    name: &str,
    help: &str,
    metric: M,
) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn count(&self, committed: &Committed) {
        for Settled { tally, waited } in &committed.settled {
            let labels =
                [("settlement", tally.settlement.as_str()), ("reason", tally.reason_code.as_str())];
            self.decisions.get_or_create(&labels).inc();
            if matches!(tally.settlement, Settlement::Approved | Settlement::Rejected) {
                self.waits.observe(waited.as_seconds_f64());
            }
        }
        let consume =
            |outcome: Outcome| self.consumes.get_or_create(&[("outcome", outcome.as_str())]).inc();
        for event in &committed.events {
            match event.event_kind {
                EventKind::RequestConsumed { repeated: false } => consume(Outcome::Granted),
                EventKind::ConsumeRefused { outcome } => consume(outcome),
                EventKind::SessionBlocked {} => self.blocks.inc(),
                EventKind::SessionEscalated {} => self.escalations.inc(),
                EventKind::RequestReviewed { decision: None, .. } => self.review_failures.inc(),
                _ => continue,
            };
        }
    }

    pub fn count_failed_commit(&self) {
        self.commit_failures.inc();
    }

    pub fn count_failed_round(&self, task: &'static str) {
        self.background_failures.get_or_create(&[("task", task)]).inc();
    }

    pub fn count_failed_delivery(&self, kind: ChannelKind) {
        self.delivery_failures.get_or_create(&[("kind", kind.as_str())]).inc();
    }
}

impl Engine {
    /// In the OpenMetrics text format. While the database is away, the queue's depth is left out.
    pub async fn metrics(&self) -> Result<String, Error> {
        let metrics = &self.0.metrics;
        match self.waiting().await {
            Ok(waiting) => {
                for state in [State::PendingApproval, State::ApprovedForManualExecution] {
                    let depth =
                        waiting.iter().filter(|record| record.approval.state() == state).count();
                    metrics
                        .queue_depth
                        .get_or_create(&[("state", state.as_str())])
                        .set(depth.try_into().unwrap_or(i64::MAX));
                }
            }
            Err(_) => metrics.queue_depth.clear(),
        }
        for task in Chore::NAMES {
            metrics
                .background_failing
                .get_or_create(&[("task", task)])
                .set(self.0.failing.includes_name(task).into());
        }
        let mut text = String::new();
        encode(&mut text, &metrics.registry).map_err(|_| StoreError::Corrupt("metric"))?;
        Ok(text)
    }
}
