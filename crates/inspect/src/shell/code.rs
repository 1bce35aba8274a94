//! Where the code that a command runs comes from.

use serde_json::Value;

use super::{
    DEEPEST,
    runner::{self, Runs, SHELLS},
    syntax::{self, Input},
    word::Word,
};

pub const SCRIPT_EXTENSIONS: &[&str] = &[
    "awk", "bash", "bat", "cjs", "js", "lua", "mjs", "mk", "php", "pl", "ps1", "py", "r", "rb",
    "sh", "sql", "tcl", "ts", "zsh",
];

struct Interpreter {
    name: &'static str,
    /// The letters of its options that take code.
    code_options: &'static str,
    /// The letters of its options that take another value.
    value_options: &'static str,
}

/// Every one of `SHELLS` has these options.
const SHELL: Interpreter = Interpreter { name: "sh", code_options: "c", value_options: "oO" };
const INTERPRETERS: &[Interpreter] = &[
    Interpreter { name: ".", code_options: "", value_options: "" },
    Interpreter { name: "source", code_options: "", value_options: "" },
    Interpreter { name: "bun", code_options: "ep", value_options: "r" },
    Interpreter { name: "deno", code_options: "", value_options: "" },
    Interpreter { name: "fish", code_options: "c", value_options: "" },
    Interpreter { name: "lua", code_options: "e", value_options: "l" },
    Interpreter { name: "node", code_options: "ep", value_options: "r" },
    Interpreter { name: "nodejs", code_options: "ep", value_options: "r" },
    Interpreter { name: "perl", code_options: "eE", value_options: "IM" },
    Interpreter { name: "php", code_options: "r", value_options: "dc" },
    Interpreter { name: "pwsh", code_options: "cC", value_options: "" },
    Interpreter { name: "python", code_options: "cm", value_options: "WX" },
    Interpreter { name: "pypy", code_options: "cm", value_options: "WX" },
    Interpreter { name: "ruby", code_options: "e", value_options: "Ir" },
    Interpreter { name: "Rscript", code_options: "e", value_options: "" },
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// Nothing can be said of a command that does not parse.
    Unparsed,
    /// The interpreter that reads it from a pipe.
    Piped(String),
    /// The interpreter that is handed it only once the command runs.
    Computed(String),
    File {
        path: String,
        by_a_shell: bool,
    },
    /// A word is worked out only once the command runs.
    Substitution,
    /// The program that runs others in a way that is not followed.
    Indirect(String),
}

/// Where a command gets code from, other than its own text.
pub fn origins(command: &Value) -> Vec<Origin> {
    let mut found = Vec::new();
    match command {
        Value::String(script) => in_script(script, 0, &mut found),
        Value::Array(words) if words.iter().all(Value::is_string) => {
            let words: Vec<_> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            in_command(&words, &Input::Inherited, 0, &mut found);
        }
        _ => found.push(Origin::Unparsed),
    }
    found
}

fn in_script(script: &str, depth: usize, found: &mut Vec<Origin>) {
    if depth > DEEPEST {
        return found.push(Origin::Unparsed);
    }
    let Some(parsed) = syntax::parse(script) else {
        return found.push(Origin::Unparsed);
    };
    if parsed.has_substitution {
        found.push(Origin::Substitution);
    }
    for command in &parsed.commands {
        in_command(&command.words, &command.input, depth, found);
    }
}

fn in_command(words: &[Word], input: &Input, depth: usize, found: &mut Vec<Origin>) {
    if depth > DEEPEST {
        return found.push(Origin::Unparsed);
    }
    let (program, arguments) = match words.split_first() {
        Some((Some(program), arguments)) => (program, arguments),
        Some((None, _)) => return found.push(Origin::Computed("the shell".into())),
        None => return,
    };
    let file_name = program.rsplit('/').next().unwrap_or(program);
    let name = match file_name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        "" => file_name,
        name => name,
    };
    let is_local = program.contains('/') && !program.starts_with('/');
    let is_shell = SHELLS.contains(&name);
    let interpreter =
        if is_shell { Some(&SHELL) } else { INTERPRETERS.iter().find(|known| known.name == name) };
    if let Some(interpreter) = interpreter {
        let by_a_shell = is_shell || matches!(name, "." | "source");
        return match (code_of(name, arguments, interpreter), input) {
            (Code::Text(code), _) | (Code::Input, Input::Text(code)) if by_a_shell => {
                in_script(code, depth + 1, found)
            }
            (Code::Text(_) | Code::None, _) | (Code::Input, Input::Text(_)) => {}
            (Code::File(path), _) | (Code::Input, Input::File(path)) => {
                found.push(Origin::File { path: path.clone(), by_a_shell })
            }
            (Code::Computed, _) | (Code::Input, Input::Computed) => {
                found.push(Origin::Computed(name.into()))
            }
            (Code::Input, Input::Inherited) => found.push(Origin::Piped(name.into())),
        };
    }
    let extension = file_name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    if is_local
        || extension.is_some_and(|extension| SCRIPT_EXTENSIONS.contains(&extension.as_str()))
    {
        found.push(Origin::File { path: program.clone(), by_a_shell: false });
    }
    match runner::runs(file_name, arguments) {
        Some(Runs::Commands(commands)) => {
            for words in commands {
                in_command(words, input, depth + 1, found);
            }
        }
        Some(Runs::Script(script)) => in_script(&script, depth + 1, found),
        None if matches!(name, "eval" | "trap") => found.push(Origin::Computed(name.into())),
        None => {
            found.push(Origin::Indirect(name.into()));
            // Which of its words is the command is unknown, but an interpreter among them counts.
            let interprets = |word: &Word| {
                let name =
                    word.as_deref().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
                let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
                SHELLS.contains(&name) || INTERPRETERS.iter().any(|known| known.name == name)
            };
            if let Some(inner) =
                arguments.iter().position(interprets).and_then(|at| arguments.get(at..))
            {
                in_command(inner, input, depth + 1, found);
            }
        }
    }
}

enum Code<'a> {
    None,
    Text(&'a String),
    File(&'a String),
    Computed,
    Input,
}

fn code_of<'a>(name: &str, arguments: &'a [Word], interpreter: &Interpreter) -> Code<'a> {
    let takes_code = |letter: char| interpreter.code_options.contains(letter);
    let takes_value = |letter: char| interpreter.value_options.contains(letter);
    let mut words = arguments.iter();
    let mut is_text = false;
    while let Some(word) = words.next() {
        let Some(word) = word else { return Code::Computed };
        match (word.as_str(), word.strip_prefix('-')) {
            _ if is_text && !SHELLS.contains(&name) => return Code::Text(word),
            ("--version" | "--help" | "-V", _) => return Code::None,
            ("-v", _) if matches!(name, "node" | "nodejs" | "ruby" | "perl" | "php") => {
                return Code::None;
            }
            ("-" | "/dev/stdin", _) => return Code::Input,
            ("-s", _) if SHELLS.contains(&name) => return Code::Input,
            ("--eval" | "--print" | "-Command", _) => is_text = true,
            ("run", _) if matches!(name, "deno" | "bun") => {}
            (_, Some(letters)) if letters.starts_with('-') => {}
            (_, Some(letters)) if letters.ends_with(takes_value) => {
                words.next();
            }
            (_, Some(letters)) => is_text |= letters.contains(takes_code),
            _ if is_text => return Code::Text(word),
            _ => return Code::File(word),
        }
    }
    Code::Input
}
