//! Data that a tool has written into a string. It counts only if it is all of the string: a snippet
//! within a text is that text's author's.

use saphyr_parser::{Event, Parser};
use serde_json::Value;

/// Such as `Found 3 contacts:`.
const LONGEST_CAPTION: usize = 40;

pub struct Cell {
    pub text: String,
    /// It follows a label such as `Account:`, or is a bullet.
    pub could_be_prose: bool,
}

/// One JSON value, or one on each line. A caption may come before, and a code fence around.
pub fn json_values(text: &str) -> Option<Vec<Value>> {
    let is_caption =
        |(line, _): &(&str, &str)| line.len() <= LONGEST_CAPTION && line.ends_with(':');
    let text = text.trim();
    let text = text.split_once('\n').filter(is_caption).map_or(text, |(_, rest)| rest.trim());
    let fenced = text.strip_prefix("```").and_then(|text| text.strip_suffix("```"));
    let text = fenced.map_or(text, |text| text.trim_start_matches("json"));
    let values = serde_json::Deserializer::from_str(text)
        .into_iter()
        .collect::<Result<Vec<Value>, _>>()
        .ok()?;
    values.iter().all(|value| !value.is_number()).then_some(values)
}

/// The scalars of a YAML mapping or sequence.
pub fn yaml_scalars(text: &str) -> Option<Vec<Cell>> {
    let mut scalars = Vec::new();
    // For each open collection: for a mapping, whether its next node is a key.
    let mut open = Vec::<Option<bool>>::new();
    let mut could_be_prose = !text.starts_with('[');
    for event in Parser::new_from_str(text) {
        let (event, _) = event.ok()?;
        let is_node = matches!(
            event,
            Event::Scalar(..)
                | Event::Alias(_)
                | Event::MappingStart(..)
                | Event::SequenceStart(..)
        );
        let mut is_key = false;
        if is_node && let Some(Some(next_is_key)) = open.last_mut() {
            is_key = *next_is_key;
            *next_is_key = !is_key;
        }
        match event {
            Event::Scalar(..) if open.is_empty() => return None,
            Event::Scalar(scalar, ..) => {
                if is_key {
                    could_be_prose = scalar.starts_with(char::is_uppercase) || scalar.contains(' ');
                }
                scalars.push(Cell { text: scalar.into_owned(), could_be_prose });
            }
            Event::MappingStart(..) => open.push(Some(true)),
            Event::SequenceStart(..) => open.push(None),
            Event::MappingEnd | Event::SequenceEnd => _ = open.pop(),
            _ => {}
        }
    }
    Some(scalars)
}

/// Those of CSV, of tab-separated values or of a Markdown table, under a row of short headings.
pub fn table_cells(text: &str) -> Option<Vec<Cell>> {
    [b',', b'\t', b'|'].into_iter().find_map(|delimiter| {
        let mut table =
            csv::ReaderBuilder::new().delimiter(delimiter).from_reader(text.trim().as_bytes());
        let headings = table.headers().ok()?;
        if headings.len() < 2
            || headings.iter().any(|heading| heading.split_whitespace().count() > 2)
        {
            return None;
        }
        let mut cells = Vec::new();
        for row in table.records() {
            cells.extend(
                row.ok()?.iter().map(|text| Cell { text: text.into(), could_be_prose: false }),
            );
        }
        (!cells.is_empty()).then_some(cells)
    })
}
