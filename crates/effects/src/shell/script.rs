//! A parsed script: its commands, and the pieces of their words.

pub enum Script {
    Command(Command),
    Sequence(Vec<Script>),
    And(Box<Script>, Box<Script>),
    Or(Box<Script>, Box<Script>),
    Not(Box<Script>),
    Pipeline(Vec<Script>),
    /// Also what runs in the background.
    Subshell(Box<Script>),
    If {
        condition: Box<Script>,
        then: Box<Script>,
        otherwise: Box<Script>,
    },
    /// The condition and the body of a `while` or an `until`.
    Repeat(Box<Script>),
    For {
        name: String,
        words: Vec<Word>,
        body: Box<Script>,
    },
}

#[derive(Default)]
pub struct Command {
    pub text: String,
    pub assignments: Vec<(String, Word)>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
}

pub enum Redirect {
    From(Word),
    To(Word),
    /// A here-string or a here-document.
    Text(Word),
}

pub type Word = Vec<Piece>;

pub enum Piece {
    /// Unquoted, so it may be a wildcard, a brace or a tilde.
    Bare(char),
    Quoted(String),
    Variable {
        name: String,
        is_quoted: bool,
    },
    Output {
        script: Script,
        is_quoted: bool,
    },
    /// `<(...)`
    Pipe(Script),
}
