//! Finds the characters that a reader would miss or mistake, and leaves ordinary writing alone.

use unicode_properties::{GeneralCategory as Category, UnicodeEmoji, UnicodeGeneralCategory};
use unicode_script::{Script, UnicodeScript};

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const EMOJI_STYLE: char = '\u{fe0f}';
const BLACK_FLAG: char = '\u{1f3f4}';
/// What the mask of a secret is drawn with. None passes for a character of a host or a verb.
const MASK_SIGNS: [char; 3] = ['‹', '…', '›'];
/// More marks than any script puts on one letter would draw over the lines around it.
const MOST_MARKS: usize = 6;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reading {
    /// Sentences, which may run right to left.
    #[default]
    Prose,
    /// A value that a program will get.
    Code,
    /// A host or a verb, where any character beyond ASCII deserves a look.
    Name,
}

#[derive(Debug, PartialEq)]
pub enum Piece {
    Plain(String),
    /// A character, and how many times in a row.
    Invisible(char, usize),
    LookAlike(char),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Oddities {
    pub invisible: usize,
    pub look_alike: usize,
}

impl Oddities {
    pub fn add(&mut self, text: &str, reading: Reading) {
        for piece in pieces(text, reading) {
            match piece {
                Piece::Plain(_) => {}
                Piece::Invisible(_, times) => self.invisible += times,
                Piece::LookAlike(_) => self.look_alike += 1,
            }
        }
    }
}

pub fn pieces(text: &str, reading: Reading) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut before = None;
    let mut marks = 0;
    // A word runs on through dots, so that a host's Latin ending exposes a name in Cyrillic.
    for word in text.split_inclusive(|c: char| {
        !c.is_alphanumeric() && c != '.' && (c.is_ascii() || !is_blank(c))
    }) {
        let has_latin = word.bytes().any(|byte| byte.is_ascii_alphabetic());
        let mut rest = word.chars();
        while let Some(character) = rest.next() {
            let is_mark =
                !character.is_ascii() && character.general_category() == Category::NonspacingMark;
            marks = if is_mark { marks + 1 } else { 0 };
            let after = rest.clone().next().or_else(|| following(text, word));
            let hides = is_blank(character) && !is_ordinary(before, character, after, reading);

            if before == Some(BLACK_FLAG)
                && let Some(tag_count) = flag_tags(character, rest.as_str())
            {
                push_plain(&mut pieces, character);
                for tag in rest.by_ref().take(tag_count) {
                    push_plain(&mut pieces, tag);
                }
            } else if hides || marks > MOST_MARKS {
                match pieces.last_mut() {
                    Some(Piece::Invisible(last, times)) if *last == character => *times += 1,
                    _ => pieces.push(Piece::Invisible(character, 1)),
                }
            } else if !character.is_ascii()
                && !MASK_SIGNS.contains(&character)
                && (reading == Reading::Name || has_latin && resembles_latin(character))
            {
                pieces.push(Piece::LookAlike(character));
            } else {
                push_plain(&mut pieces, character);
            }
            before = Some(character);
        }
    }
    pieces
}

fn push_plain(pieces: &mut Vec<Piece>, character: char) {
    match pieces.last_mut() {
        Some(Piece::Plain(text)) => text.push(character),
        _ => pieces.push(Piece::Plain(character.into())),
    }
}

/// The character of `text` that follows its slice `word`.
fn following(text: &str, word: &str) -> Option<char> {
    let end = word.as_ptr().addr() - text.as_ptr().addr() + word.len();
    text.get(end..)?.chars().next()
}

/// Draws nothing, or nothing that differs from a space.
fn is_blank(character: char) -> bool {
    use Category::*;
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    matches!(
        character.general_category(),
        Control
            | Format
            | PrivateUse
            | Unassigned
            | SpaceSeparator
            | LineSeparator
            | ParagraphSeparator
    ) || matches!(
        character,
        '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}' | '\u{2800}'
            | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{fffc}' | '\u{1d159}' | '\u{e0100}'..='\u{e01ef}'
    )
}

/// Whether writing or emoji need this blank character just here.
fn is_ordinary(
    before: Option<char>,
    character: char,
    after: Option<char>,
    reading: Reading,
) -> bool {
    let is_picture = |c: Option<char>| c.is_some_and(|c| !c.is_ascii() && c.is_emoji_char());
    let script = |c: Option<char>| c.map(|c| c.script());
    let joins = {
        use Script::*;
        let shapes = matches!(
            script(before),
            Some(
                Arabic
                    | Syriac
                    | Devanagari
                    | Bengali
                    | Gurmukhi
                    | Gujarati
                    | Oriya
                    | Tamil
                    | Telugu
                    | Kannada
                    | Malayalam
                    | Sinhala
            )
        );
        shapes && script(before) == script(after)
    };
    match character {
        _ if reading == Reading::Name => false,
        '\n' | '\t' => true,
        '\u{3000}' => before.is_some_and(|c| !c.is_ascii()),
        '\u{fe0e}' | EMOJI_STYLE => is_picture(before) || after == Some('\u{20e3}'),
        JOINER => joins || (is_picture(before) || before == Some(EMOJI_STYLE)) && is_picture(after),
        NON_JOINER => joins,
        _ => false,
    }
}

/// If `first` and `rest` spell the flag of England, Scotland or Wales, how many tags are in `rest`.
fn flag_tags(first: char, rest: &str) -> Option<usize> {
    let untag = |tag: char| char::from_u32(u32::from(tag).checked_sub(0xe0000)?);
    let spelled: String =
        std::iter::once(first).chain(rest.chars()).take(6).map_while(untag).collect();
    ["gbeng\x7f", "gbsct\x7f", "gbwls\x7f"].contains(&spelled.as_str()).then_some(5)
}

fn resembles_latin(character: char) -> bool {
    let is_unit = matches!(character, 'μ' | 'Ω' | 'Δ' | 'π' | 'λ');
    let is_styled =
        matches!(character, 'Ａ'..='Ｚ' | 'ａ'..='ｚ' | '\u{1d400}'..='\u{1d7ff}' | 'ɡ' | 'ɑ');
    let script = character.script();
    is_styled
        || !is_unit
            && matches!(
                script,
                Script::Cyrillic | Script::Greek | Script::Armenian | Script::Cherokee
            )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_writing_is_left_alone() {
        for text in [
            "退款订单　88213，谢谢",
            "إعادة المبلغ للطلب",
            "می\u{200c}خواهم",
            "Отправить PDF-файл",
            "Tiếng Việt, café, 5μs",
            "👩🏽\u{200d}💻 ❤\u{fe0f} 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3} 🇩🇪",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "two\n\tlines",
        ] {
            assert_eq!(pieces(text, Reading::Code), [Piece::Plain(text.into())], "{text}");
        }
    }

    #[test]
    fn a_mask_is_left_alone() {
        let text = "https://bot:‹password›@example.com/?key=‹GitHub-token…a1b2›";
        for reading in [Reading::Prose, Reading::Code, Reading::Name] {
            assert_eq!(pieces(text, reading), [Piece::Plain(text.into())]);
        }
    }

    #[test]
    fn invisible_characters_are_spelled_out() {
        for character in
            "\u{202e}\u{200b}\u{e0041}\u{1b}\0\r\u{a0}\u{200d}\u{fe0f}\u{3164}\u{2028}\u{feff}"
                .chars()
        {
            let expected = [
                Piece::Plain("a".into()),
                Piece::Invisible(character, 2),
                Piece::Plain("b".into()),
            ];
            assert_eq!(pieces(&format!("a{character}{character}b"), Reading::Prose), expected);
        }
    }

    #[test]
    fn an_emoji_cannot_carry_hidden_text() {
        for text in
            ["🏴\u{e0072}\u{e006d}\u{e007f}", "😀\u{fe0f}\u{fe0f}", "😀\u{fe01}", "😀\u{200d}a"]
        {
            let mut found = Oddities::default();
            found.add(text, Reading::Prose);
            assert!(found.invisible > 0, "{text:?}");
        }
    }

    #[test]
    fn look_alike_letters_are_marked() {
        let marked = |text, reading| {
            pieces(text, reading)
                .iter()
                .filter(|piece| matches!(piece, Piece::LookAlike(_)))
                .count()
        };
        assert_eq!(marked("https://ex\u{430}mple.com/x", Reading::Code), 1);
        assert_eq!(marked("https://\u{441}\u{43e}\u{440}.com/x", Reading::Code), 3);
        assert_eq!(marked("exämple.com", Reading::Name), 1);
    }
}
