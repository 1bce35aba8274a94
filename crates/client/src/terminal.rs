use std::io::{self, IsTerminal, Write};

/// Whether a person is there to answer a question.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// `usual` is the answer of a bare Enter. The end of the input is a no.
pub fn ask(question: &str, usual: bool) -> io::Result<bool> {
    print!("{question} {} ", if usual { "[Y/n]" } else { "[y/N]" });
    io::stdout().flush()?;
    let Some(line) = io::stdin().lines().next() else { return Ok(false) };
    Ok(match line?.trim().to_lowercase().as_str() {
        "" => usual,
        answer => matches!(answer, "y" | "yes"),
    })
}

/// `text` on one line, with whatever could steer a terminal or hide in it spelled out.
pub fn printable(text: &str) -> String {
    let spell = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}
