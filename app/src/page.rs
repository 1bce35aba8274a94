mod account;
mod agent;
mod agents;
mod entrance;
mod overview;
mod people;
mod queue;
mod rules;

pub use account::Account;
pub use agent::{AgentPage as Agent, NewAgent};
pub use agents::Agents;
pub use entrance::{NotFound, SetUp, SignIn};
pub use overview::OverviewPage as Overview;
pub use people::People;
pub use queue::QueuePage as Queue;
pub use rules::Rules;
