/// A word of a command, after the shell has expanded it.
#[derive(Clone)]
pub enum Argument {
    Known(String),
    /// A file that a pattern may match.
    Matched(String),
    Computed {
        may_split: bool,
    },
}

impl Argument {
    pub fn known(&self) -> Option<&str> {
        match self {
            Self::Known(word) => Some(word),
            _ => None,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Known(word) | Self::Matched(word) => Some(word),
            Self::Computed { .. } => None,
        }
    }
}
