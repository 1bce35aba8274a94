mod agent;
mod agents;
mod entrance;
mod people;
mod queue;

pub use agent::AgentPage as Agent;
pub use agents::{Agents, NewAgent};
pub use entrance::{NotFound, SetUp, SignIn};
pub use people::People;
pub use queue::QueuePage as Queue;
