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

/// Programs that run the command after their options: the letters of options that stand alone,
/// and of those that take a value.
const WRAPPERS: &[(&str, &str, &str)] = &[
    ("builtin", "", ""),
    ("busybox", "", ""),
    ("command", "p", ""),
    ("doas", "n", "u"),
    ("env", "i0", "uC"),
    ("exec", "cl", "a"),
    ("nice", "", "n"),
    ("nohup", "", ""),
    ("setsid", "fw", ""),
    ("stdbuf", "", "ioe"),
    ("sudo", "EHn", "ug"),
    ("time", "pv", ""),
    ("timeout", "v", "ks"),
    ("xargs", "0rt", "IdnLPa"),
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
        _ => match WRAPPERS.iter().find(|(wrapper, ..)| *wrapper == name) {
            Some((_, alone, with_value)) => {
                let rest = after_options(arguments, alone, with_value)?;
                let is_setting =
                    |word: &&Word| word.as_deref().is_some_and(|word| word.contains('='));
                let skipped = match name {
                    "timeout" => 1,
                    _ => rest.iter().take_while(is_setting).count(),
                };
                Some(Runs::Commands(
                    rest.get(skipped..).filter(|rest| !rest.is_empty()).into_iter().collect(),
                ))
            }
            None => Some(nothing),
        },
    }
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
    match options.any(|option| option.starts_with('-') && option.contains('c')) {
        true => Some(Runs::Script(operand)),
        false => Some(Runs::Commands(Vec::new())),
    }
}

/// `None` at an option that is not listed, since it might take the next word as its value.
fn after_options<'a>(mut words: &'a [Word], alone: &str, with_value: &str) -> Option<&'a [Word]> {
    while let Some((word, rest)) = words.split_first() {
        let Some(letters) = word.as_deref()?.strip_prefix('-') else { break };
        let mut left = letters.trim_start_matches(|letter| alone.contains(letter)).chars();
        words = match left.next() {
            _ if letters == "-" => return Some(rest),
            None => rest,
            Some(letter) if !with_value.contains(letter) => return None,
            Some(_) if left.as_str().is_empty() => rest.get(1..)?,
            Some(_) => rest,
        };
    }
    Some(words)
}
