//! Well-known programs that run others.

use super::word::Word;

pub enum Runs<'a> {
    Commands(Vec<&'a [Word]>),
    Script(String),
}

pub const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash"];
/// These run something too, in ways that are not followed here.
const OPAQUE: &[&str] =
    &["su", "runuser", "watch", "fish", "csh", "tcsh", "flock", "chroot", "script", "parallel"];

/// A program that runs the command after its options.
struct Wrapper {
    name: &'static str,
    /// The letters of its options that stand alone.
    flags: &'static str,
    /// The letters of its options that take a value.
    value_options: &'static str,
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper { name: "builtin", flags: "", value_options: "" },
    Wrapper { name: "busybox", flags: "", value_options: "" },
    Wrapper { name: "command", flags: "p", value_options: "" },
    Wrapper { name: "doas", flags: "n", value_options: "u" },
    Wrapper { name: "env", flags: "i0", value_options: "uC" },
    Wrapper { name: "exec", flags: "cl", value_options: "a" },
    Wrapper { name: "nice", flags: "", value_options: "n" },
    Wrapper { name: "nohup", flags: "", value_options: "" },
    Wrapper { name: "setsid", flags: "fw", value_options: "" },
    Wrapper { name: "stdbuf", flags: "", value_options: "ioe" },
    Wrapper { name: "sudo", flags: "EHn", value_options: "ug" },
    Wrapper { name: "time", flags: "pv", value_options: "" },
    Wrapper { name: "timeout", flags: "v", value_options: "ks" },
    Wrapper { name: "xargs", flags: "0rt", value_options: "IdnLPa" },
];

/// What `name` runs in turn, or `None` if that cannot be told.
pub fn runs<'a>(name: &str, arguments: &'a [Word]) -> Option<Runs<'a>> {
    let nothing = Runs::Commands(Vec::new());
    let first = arguments.first().map(Option::as_deref);
    match name {
        "eval" => {
            Some(Runs::Script(arguments.iter().cloned().collect::<Option<Vec<_>>>()?.join(" ")))
        }
        "trap" if first.is_none() || first == Some(Some("-")) => Some(nothing),
        "trap" => first?
            .filter(|script| !script.starts_with('-'))
            .map(|script| Runs::Script(script.to_owned())),
        "command" if matches!(first, Some(Some("-v" | "-V"))) => Some(nothing),
        "find" => {
            let is_exec = |word: &Word| {
                matches!(word.as_deref(), Some("-exec" | "-execdir" | "-ok" | "-okdir"))
            };
            Some(Runs::Commands(arguments.split(is_exec).skip(1).collect()))
        }
        _ if OPAQUE.contains(&name) => None,
        _ if SHELLS.contains(&name) => shell(arguments),
        _ => match WRAPPERS.iter().find(|wrapper| wrapper.name == name) {
            Some(wrapper) => wrapped(wrapper, arguments),
            None => Some(nothing),
        },
    }
}

fn wrapped<'a>(wrapper: &Wrapper, arguments: &'a [Word]) -> Option<Runs<'a>> {
    let rest = after_options(arguments, wrapper.flags, wrapper.value_options)?;
    let is_setting = |word: &&Word| word.as_deref().is_some_and(|word| word.contains('='));
    let skipped = match wrapper.name {
        "timeout" => 1,
        _ => rest.iter().take_while(is_setting).count(),
    };
    let commands = match rest.get(skipped..) {
        Some(command) if !command.is_empty() => vec![command],
        _ => Vec::new(),
    };
    Some(Runs::Commands(commands))
}

/// Without `-c` or a file, a shell runs whatever comes on its standard input.
fn shell(arguments: &[Word]) -> Option<Runs<'_>> {
    if arguments == [Some("--version".to_owned())] {
        return Some(Runs::Commands(Vec::new()));
    }
    let rest = after_options(arguments, "ceilnuvx", "o")?;
    let operand = rest
        .first()?
        .clone()
        .filter(|operand| !operand.starts_with(['-', '+']) && !operand.starts_with("/dev/"))?;
    let mut options = arguments.iter().take(arguments.len() - rest.len()).flatten();
    if options.any(|option| option.starts_with('-') && option.contains('c')) {
        Some(Runs::Script(operand))
    } else {
        Some(Runs::Commands(Vec::new()))
    }
}

/// `None` at an option that is not listed, since it might take the next word as its value.
fn after_options<'a>(
    mut words: &'a [Word],
    flags: &str,
    value_options: &str,
) -> Option<&'a [Word]> {
    while let Some((word, rest)) = words.split_first() {
        let Some(letters) = word.as_deref()?.strip_prefix('-') else { break };
        let mut left = letters.trim_start_matches(|letter| flags.contains(letter)).chars();
        words = match left.next() {
            _ if letters == "-" => return Some(rest),
            None => rest,
            Some(letter) if !value_options.contains(letter) => return None,
            Some(_) if left.as_str().is_empty() => rest.get(1..)?,
            Some(_) => rest,
        };
    }
    Some(words)
}
