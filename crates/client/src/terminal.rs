/// `text` on one line, with whatever could steer a terminal or hide in it spelled out.
pub fn printable(text: &str) -> String {
    let spell = |character: char| match character {
        '"' | '\'' | '\\' => character.to_string(),
        _ => character.escape_debug().to_string(),
    };
    text.chars().map(spell).collect()
}
