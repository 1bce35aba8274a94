use serde_json::{Map, Value};

use super::LONGEST_QUOTE;
use crate::{ErrorCode, Problem, shorten};

/// From here on, a double cannot hold every integer.
const FIRST_INEXACT: f64 = 9_007_199_254_740_992.0;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// Levels of arrays and objects, the outermost included.
    pub nesting: usize,
    /// Values of any kind. A parsed value takes far more memory than its text.
    pub values: usize,
}

/// Parses JSON, refusing duplicate keys and numbers that would not survive being hashed.
pub fn read(text: &str, bounds: Bounds) -> Result<Value, Problem> {
    let mut reader = Reader { text, rest: text, bounds, values: 0, path: Vec::new() };
    let value = reader.value()?;
    match reader.peek() {
        None => Ok(value),
        Some(_) => Err(reader.malformed("the end of the body")),
    }
}

enum Segment {
    Key(String),
    Index(usize),
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
    bounds: Bounds,
    values: usize,
    path: Vec<Segment>,
}

impl<'a> Reader<'a> {
    fn value(&mut self) -> Result<Value, Problem> {
        self.values += 1;
        if self.values > self.bounds.values {
            let message = format!("The body holds more than {} JSON values.", self.bounds.values);
            return Err(ErrorCode::TooLarge.because(message));
        }
        match self.peek() {
            Some(b'{' | b'[') if self.path.len() >= self.bounds.nesting => {
                Err(self.refuse(&format!("is nested deeper than {} levels", self.bounds.nesting)))
            }
            Some(b'{') => self.object(),
            Some(b'[') => self.array(),
            Some(b'"') => self.string().map(Value::String),
            Some(b'-' | b'0'..=b'9') => self.number(),
            _ if self.eat("true") => Ok(true.into()),
            _ if self.eat("false") => Ok(false.into()),
            _ if self.eat("null") => Ok(Value::Null),
            _ => Err(self.malformed("a value")),
        }
    }

    fn object(&mut self) -> Result<Value, Problem> {
        let mut members = Map::new();
        self.sequence("{", "}", |reader| {
            if reader.peek() != Some(b'"') {
                return Err(reader.malformed("a key in double quotes"));
            }
            let key = reader.string()?;
            reader.path.push(Segment::Key(key.clone()));
            // serde_json would parse such a member's value as JSON of its own, without our checks.
            if key.starts_with("$serde_json::private::") {
                return Err(reader.refuse("is a reserved name"));
            }
            if members.contains_key(&key) {
                return Err(reader.refuse("appears twice in the same object"));
            }
            if !reader.eat(":") {
                return Err(reader.malformed("a colon"));
            }
            members.insert(key, reader.value()?);
            Ok(())
        })?;
        Ok(members.into())
    }

    fn array(&mut self) -> Result<Value, Problem> {
        let mut items = Vec::new();
        self.sequence("[", "]", |reader| {
            reader.path.push(Segment::Index(items.len()));
            items.push(reader.value()?);
            Ok(())
        })?;
        Ok(items.into())
    }

    /// Reads a bracketed, comma-separated run. Each `entry` pushes its own path segment.
    fn sequence(
        &mut self,
        open: &str,
        close: &str,
        mut entry: impl FnMut(&mut Self) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        self.eat(open);
        if self.eat(close) {
            return Ok(());
        }
        loop {
            entry(self)?;
            self.path.pop();
            if self.eat(close) {
                return Ok(());
            }
            if !self.eat(",") {
                return Err(self.malformed(&format!("a comma or {close}")));
            }
        }
    }

    fn string(&mut self) -> Result<String, Problem> {
        let length =
            string_length(self.rest).ok_or_else(|| self.malformed("this string to be closed"))?;
        serde_json::from_str(self.take(length)).map_err(|_| {
            self.refuse(
                "has a string with a bad escape, a raw control character or half a surrogate pair",
            )
        })
    }

    fn number(&mut self) -> Result<Value, Problem> {
        let is_numeric = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let written = self.take(self.rest.bytes().take_while(is_numeric).count());
        let number: Value = serde_json::from_str(written)
            .map_err(|_| self.refuse("is not a JSON number, or is out of range"))?;
        let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
            return Ok(number);
        };
        if float != 0.0 && !written.contains(['.', 'e', 'E']) {
            return Err(self.refuse("is an integer beyond 64 bits; send it as a string"));
        }
        let may_have_rounded_an_integer = float == 0.0 || float.abs() >= FIRST_INEXACT;
        if may_have_rounded_an_integer && digits(written) != digits(&super::canonical(&number)) {
            return Err(self.refuse("would be rounded; send it as a plain integer or a string"));
        }
        Ok(number)
    }

    fn peek(&mut self) -> Option<u8> {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        self.rest.bytes().next()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek();
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at_checked(length).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn malformed(&self, expected: &str) -> Problem {
        let offset = self.text.len() - self.rest.len();
        self.refuse(&format!("is not valid JSON: expected {expected} at byte {offset}"))
    }

    fn refuse(&self, rule: &str) -> Problem {
        if self.path.is_empty() {
            return ErrorCode::Invalid.because(format!("The body {rule}."));
        }
        let segments = self.path.iter().enumerate().map(|(depth, segment)| match segment {
            Segment::Key(key) if depth == 0 => key.clone(),
            Segment::Key(key) => format!(".{key}"),
            Segment::Index(index) => format!("[{index}]"),
        });
        Problem::invalid(&shorten(&segments.collect::<String>(), LONGEST_QUOTE), rule)
    }
}

/// The bytes in the string that `text` starts with, both quotes included. `None` if it is not closed.
fn string_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    for (index, byte) in text.bytes().enumerate().skip(1) {
        if byte == b'"' && !escaped {
            return Some(index + 1);
        }
        escaped = byte == b'\\' && !escaped;
    }
    None
}

/// The significant digits of a number as written.
fn digits(written: &str) -> String {
    let mantissa = written.split(['e', 'E']).next().unwrap_or(written);
    mantissa.replace(['-', '.'], "").trim_matches('0').to_owned()
}
