//! Reads a tool's output so that no oddity in it loses the outcome. Never use it for a call's input.
//!
//! Half a surrogate pair or a byte that is not UTF-8 becomes U+FFFD. `NaN` or `1e999` becomes text.
//! What is nested too deeply becomes a list of its texts.

use serde_json::{Map, Value};

const DEEPEST: usize = 100;

pub fn read(json: &[u8]) -> Option<Value> {
    if let Ok(value) = serde_json::from_slice::<Value>(json) {
        return Some(value);
    }
    let text = String::from_utf8_lossy(json);
    let mut reader = Reader { rest: text.trim_start_matches('\u{feff}') };
    let value = reader.value(0)?;
    reader.rest.trim().is_empty().then_some(value)
}

struct Reader<'a> {
    rest: &'a str,
}

impl Reader<'_> {
    fn value(&mut self, depth: usize) -> Option<Value> {
        self.rest = self.rest.trim_start();
        match self.rest.chars().next()? {
            '{' | '[' if depth == DEEPEST => self.texts(),
            '{' => {
                let mut members = Map::new();
                self.sequence('{', '}', |reader| {
                    let name = reader.string()?;
                    if !reader.eat(':') {
                        return None;
                    }
                    members.insert(name, reader.value(depth + 1)?);
                    Some(())
                })?;
                Some(members.into())
            }
            '[' => {
                let mut items = Vec::new();
                self.sequence('[', ']', |reader| {
                    items.push(reader.value(depth + 1)?);
                    Some(())
                })?;
                Some(items.into())
            }
            '"' => self.string().map(Value::from),
            _ => {
                let length =
                    self.rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.".contains(c));
                let (word, rest) = self.rest.split_at_checked(length.unwrap_or(self.rest.len()))?;
                if word.is_empty() {
                    return None;
                }
                self.rest = rest;
                Some(serde_json::from_str::<Value>(word).unwrap_or_else(|_| word.into()))
            }
        }
    }

    fn sequence(
        &mut self,
        open: char,
        close: char,
        mut entry: impl FnMut(&mut Self) -> Option<()>,
    ) -> Option<()> {
        self.eat(open);
        while !self.eat(close) {
            entry(self)?;
            self.eat(',');
        }
        Some(())
    }

    fn texts(&mut self) -> Option<Value> {
        let mut texts = Vec::new();
        let mut depth = 0_usize;
        loop {
            self.rest = self.rest.trim_start_matches(|c| !"{}[]\"".contains(c));
            if self.eat('{') || self.eat('[') {
                depth += 1;
            } else if self.eat('}') || self.eat(']') {
                depth -= 1;
            } else {
                texts.push(self.string()?);
            }
            if depth == 0 {
                return Some(texts.into());
            }
        }
    }

    fn string(&mut self) -> Option<String> {
        if !self.eat('"') {
            return None;
        }
        // In UTF-16, so that the halves of a pair find each other.
        let mut units = Vec::new();
        let mut letters = self.rest.chars();
        loop {
            let letter = match letters.next()? {
                '"' => break,
                '\\' => match letters.next()? {
                    'u' => {
                        let digits: String = letters.by_ref().take(4).collect();
                        units.push(u16::from_str_radix(&digits, 16).ok()?);
                        continue;
                    }
                    'b' => '\u{8}',
                    'f' => '\u{c}',
                    'n' => '\n',
                    'r' => '\r',
                    't' => '\t',
                    other => other,
                },
                other => other,
            };
            units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
        }
        self.rest = letters.as_str();
        Some(String::from_utf16_lossy(&units))
    }

    fn eat(&mut self, mark: char) -> bool {
        let Some(rest) = self.rest.trim_start().strip_prefix(mark) else { return false };
        self.rest = rest;
        true
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn odd_values_cost_nothing_around_them() {
        let odd = b"{\"a\": \"x\\ud83d \\ud83d\\ude00\\n\xff\", \"b\": [1e999, NaN, -Infinity, 2, null], \"isError\": true}";
        let expected = json!({"a": "x\u{fffd} \u{1f600}\n\u{fffd}", "b": ["1e999", "NaN", "-Infinity", 2, null], "isError": true});
        assert_eq!(read(odd), Some(expected));
    }

    #[test]
    fn deep_values_keep_their_text() {
        let deep = format!(
            "{{\"a\": {}\"]needle\"{}, \"isError\": true}}",
            "[".repeat(100_000),
            "]".repeat(100_000)
        );
        let value = read(deep.as_bytes()).unwrap();
        assert_eq!(value["isError"], true);
        assert!(value.to_string().contains("[\"]needle\"]"));
    }

    #[test]
    fn what_is_cut_short_is_no_value() {
        for text in ["", "{\"id\": 1, \"result\":", "[\"a", "{} {}", "Server started"] {
            assert_eq!(read(text.as_bytes()), None, "{text}");
        }
    }
}
