use serde::{Deserialize, Serialize};

/// Arguments in the form that people know them in. It shows all that they hold, and so takes their place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// The names of those arguments.
    pub of: Vec<String>,
    pub lines: Vec<(LineKind, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum LineKind {
    Command,
    /// A later line of the same command.
    Continued,
    Heading,
    Same,
    Added,
    Removed,
}
