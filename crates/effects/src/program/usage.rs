//! Sorts a command's words into subcommands, options and operands, by the table.

use twokey_core::EffectKind;

use super::{
    Argument,
    table::{Check, Entry, Role},
};

pub struct Usage<'a> {
    /// With its subcommands.
    pub name: String,
    pub entry: Entry,
    /// Options first, then operands.
    pub words: Vec<ClassifiedWord<'a>>,
    /// The command that it runs in turn.
    pub wrapped: &'a [Argument],
    /// Where its own subcommand's words start.
    pub subcommand_at: usize,
    pub is_git: bool,
}

pub struct ClassifiedWord<'a> {
    pub role: Role,
    /// `None` for an operand.
    pub option: Option<String>,
    /// Empty for an option with no value, and for a harmless one that is computed.
    pub value: &'a str,
    pub follows_operand: bool,
}

/// A word for which the command asks, with what to say after "It".
pub struct Objection {
    pub effect: EffectKind,
    pub why: String,
}

fn unknown(why: String) -> Objection {
    Objection { effect: EffectKind::Unknown, why }
}

impl<'a> Usage<'a> {
    pub fn new(name: &str, entry: Entry) -> Self {
        let is_git = entry.check == Some(Check::Git);
        Self { name: name.into(), entry, words: Vec::new(), wrapped: &[], subcommand_at: 0, is_git }
    }

    pub fn has(&self, role: Role) -> bool {
        self.words.iter().any(|word| word.role == role)
    }

    pub fn values(&self, role: Role) -> impl Iterator<Item = &'a str> {
        self.words.iter().filter(move |word| word.role == role).map(|word| word.value)
    }

    pub fn classify(&mut self, arguments: &'a [Argument]) -> Result<(), Objection> {
        let mut operands: Vec<&Argument> = Vec::new();
        let mut rest = arguments;
        let mut takes_options = true;
        while let Some((argument, later)) = rest.split_first() {
            let effect = self.entry.effect();
            if !effect.is_free() && !effect.is_rememberable()
                || matches!(self.entry.check, Some(Check::AnyWords | Check::Printf | Check::Test))
            {
                return Ok(());
            }
            let role = self.operand_role(operands.len());
            let word = self.text_of(argument)?;
            let is_first = operands.is_empty() && takes_options && !word.contains([' ', ',']);
            let subcommand = format!("{} {word}", self.name);
            if is_first && let Some(entry) = Entry::named(&subcommand) {
                if argument.known().is_none() {
                    return Err(unknown(format!(
                        "has a pattern that matches the file {word}, which would be taken for a subcommand"
                    )));
                }
                if self.subcommand_at == 0 {
                    self.subcommand_at = arguments.len() - later.len();
                }
                self.name = subcommand;
                self.entry = entry;
                rest = later;
                continue;
            }
            let follows_operand = !operands.is_empty();
            let is_open = takes_options && !(role == Role::Rest && follows_operand);
            if is_open && self.is_option(word) {
                // Without GNU's reordering, it would be the name of the file to write.
                if follows_operand && self.entry.operands.contains(&Role::Write)
                    || word == "--" && (self.entry.whole_options || self.entry.operands.is_empty())
                {
                    return Err(unknown(format!(
                        "has {word} in a place where it may not be an option"
                    )));
                }
                takes_options = word != "--";
                rest =
                    if takes_options { self.option(word, later, follows_operand)? } else { later };
                continue;
            }
            let needs_dashes = self.entry.operands.contains(&Role::Task)
                && self.entry.operands.contains(&Role::Command);
            let starts_command = if needs_dashes { !takes_options } else { role == Role::Command };
            if starts_command {
                self.wrapped = rest;
                break;
            }
            if role == Role::None {
                return Err(unknown(format!(
                    "gives {} the word {word}, which is not understood",
                    self.name
                )));
            }
            operands.push(argument);
            rest = later;
        }
        self.classify_operands(&operands)
    }

    fn text_of(&self, argument: &'a Argument) -> Result<&'a str, Objection> {
        match argument {
            Argument::Known(word) => Ok(word),
            Argument::Matched(name)
                if name.starts_with(['-', '+', '@']) || self.is_option(name) =>
            {
                Err(unknown(format!(
                    "has a pattern that matches the file {name}, which would be taken for an option"
                )))
            }
            Argument::Matched(name) => Ok(name),
            Argument::Computed { .. } => {
                Err(unknown("has a word that is known only when it runs".into()))
            }
        }
    }

    fn is_option(&self, word: &str) -> bool {
        word.starts_with('-') && word != "-"
            || word.starts_with('+') && self.entry.option("+NAME").is_ok()
            || matches!(word, "(" | ")" | "!" | ",") && self.entry.whole_options
    }

    fn operand_role(&self, index: usize) -> Role {
        let roles = &self.entry.operands;
        roles.get(index).or(roles.last()).copied().unwrap_or(Role::None)
    }

    fn classify_operands(&mut self, operands: &[&'a Argument]) -> Result<(), Objection> {
        let has_pattern =
            self.words.iter().any(|word| word.role.is_pattern() || word.role == Role::NamesOnly);
        let skipped = usize::from(has_pattern && self.operand_role(0).is_pattern());
        for (index, argument) in (skipped..).zip(operands) {
            let role = self.operand_role(index);
            let value = self.text_of(argument)?;
            // The shell may match fewer files than were found here, which would shift the operands.
            // So a match is accepted only in the last role, which repeats.
            let repeats = index + 1 >= self.entry.operands.len()
                && matches!(
                    role,
                    Role::Read
                        | Role::List
                        | Role::Search
                        | Role::Revision
                        | Role::Argument
                        | Role::Rest
                );
            if matches!(role, Role::None | Role::Command) {
                return Err(unknown(format!(
                    "gives {} the word {value}, which is not understood",
                    self.name
                )));
            }
            if argument.known().is_none() && !repeats {
                return Err(unknown(format!(
                    "has a pattern that matches {value} where no list of files belongs"
                )));
            }
            self.words.push(ClassifiedWord { role, option: None, value, follows_operand: false });
        }
        Ok(())
    }

    /// Returns the words after it and its values.
    fn option(
        &mut self,
        word: &'a str,
        later: &'a [Argument],
        follows_operand: bool,
    ) -> Result<&'a [Argument], Objection> {
        let is_number = word.bytes().skip(1).all(|letter| letter.is_ascii_digit());
        let whole = if word.starts_with('+') {
            if word.contains('/') { None } else { Some(("+NAME", None)) }
        } else if is_number && self.entry.option("-NUMBER").is_ok() {
            Some(("-NUMBER", None))
        } else if word.starts_with("--") || self.entry.whole_options {
            match word.split_once('=') {
                Some((name, value)) => Some((name, Some(value))),
                None => Some((word, None)),
            }
        } else {
            None
        };
        if let Some((name, attached)) = whole {
            let role = self.role_of(name)?;
            let is_switch = role == Role::Flag && matches!(attached, Some("true" | "false"));
            if attached.is_some()
                && role.values() == 0
                && !is_switch
                && !matches!(role, Role::Optional | Role::Patch)
            {
                return Err(unknown(format!("gives {name} a value, which is not understood")));
            }
            return self.take(role, name, attached, later, follows_operand);
        }
        let mut letters = word.chars();
        let sign = letters.next().unwrap_or('-');
        while let Some(letter) = letters.next() {
            let name = format!("{sign}{letter}");
            let role = self.role_of(&name)?;
            let attached = Some(letters.as_str()).filter(|rest| !rest.is_empty());
            let is_count =
                attached.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
            if role == Role::InPlace && attached.is_some() {
                return Err(unknown(format!("gives {name} a value, which is not understood")));
            }
            if role.values() > 0 || role == Role::Optional || role == Role::Patch && is_count {
                // Some programs drop the sign in `-f=x`, and some keep it.
                if attached.is_some_and(|value| value.starts_with('=') && value != "=")
                    && role != Role::Text
                {
                    return Err(unknown(format!(
                        "has {word}, which programs read in different ways"
                    )));
                }
                return self.take(role, &name, attached, later, follows_operand);
            }
            self.take(role, &name, None, later, follows_operand)?;
        }
        Ok(later)
    }

    fn role_of(&self, option: &str) -> Result<Role, Objection> {
        self.entry.option(option).map_err(|effect| match effect {
            EffectKind::Unknown => {
                unknown(format!("gives {} the option {option}, which is not known", self.name))
            }
            _ => Objection { effect, why: format!("{}, by the option {option}", effect.doing()) },
        })
    }

    fn take(
        &mut self,
        role: Role,
        option: &str,
        attached: Option<&'a str>,
        later: &'a [Argument],
        follows_operand: bool,
    ) -> Result<&'a [Argument], Objection> {
        let needed = role.values().saturating_sub(usize::from(attached.is_some()));
        let (values, rest) = later
            .split_at_checked(needed)
            .ok_or_else(|| unknown(format!("gives {option} no value")))?;
        let mut value = attached.unwrap_or_default();
        for argument in values {
            let only_labels = role == Role::Text
                && matches!(
                    self.entry.effect(),
                    EffectKind::RunProjectCode | EffectKind::ChangeRepository
                );
            value = match argument {
                Argument::Computed { may_split: false } if only_labels => "",
                Argument::Matched(name) => {
                    return Err(unknown(format!(
                        "has a pattern that matches {name} as the value of {option}"
                    )));
                }
                _ => self.text_of(argument)?,
            };
            // Git takes some options out before it pairs the others with their values.
            if self.is_git && value.starts_with('-') && value != "-" && !value.starts_with("- ") {
                return Err(unknown(format!(
                    "gives {option} a value that git may take for an option"
                )));
            }
        }
        self.words.push(ClassifiedWord {
            role,
            option: Some(option.into()),
            value,
            follows_operand,
        });
        // BSD's sed needs a suffix after `-i`.
        match rest.split_first() {
            Some((Argument::Known(suffix), rest)) if role == Role::InPlace && suffix.is_empty() => {
                Ok(rest)
            }
            _ => Ok(rest),
        }
    }
}
