//! Short keyed digests of words and values. They answer whether a text held a value, and are not the text.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};

use super::{
    text::{entities, words},
    values::Form,
};
use crate::prompt::normalized;

/// A longer value is known by its start.
const MOST_PAIRS: usize = 32;

/// In what way a value was seen.
#[derive(Clone, Copy)]
pub enum Class {
    /// In a message, or in the arguments of the call that an output answers.
    Said,
    Field,
    Text,
    /// In text, as a model would read it: without accents, look-alike letters and invisible characters.
    Loose,
    /// With a capital, in a message.
    Name,
    /// The only address on a site that is named after it.
    OwnAddress,
    /// Every set of marks has this one, so that those made with another key are told apart.
    Proof,
}

#[derive(Clone)]
pub struct Key(Sha256);

/// Sorted.
#[derive(Clone, PartialEq)]
pub struct Marks(Vec<u32>);

/// A value is there if `whole` is, or if there are `pairs` and all of them are.
pub struct Wanted {
    whole: u32,
    pairs: Vec<u32>,
}

impl Key {
    pub fn new(secret: &str) -> Self {
        Self(Sha256::new_with_prefix(secret))
    }

    fn mark(&self, class: Class, [first, second]: [&str; 2]) -> u32 {
        let digest = self
            .0
            .clone()
            .chain_update([class as u8])
            .chain_update(first)
            .chain_update(second)
            .finalize();
        u32::from_le_bytes(digest.first_chunk().copied().unwrap_or_default())
    }

    /// No word has a space, so the two kinds of mark never meet.
    fn exact_mark(&self, class: Class, exact: &str) -> u32 {
        self.mark(class, [" ", exact])
    }

    pub(super) fn exactly(&self, class: Class, form: &Form) -> Wanted {
        match &form.exact {
            Some(exact) => Wanted { whole: self.exact_mark(class, exact), pairs: Vec::new() },
            None => self.by_words(class, &form.text.to_lowercase()),
        }
    }

    pub(super) fn loosely(&self, form: &Form) -> Wanted {
        self.by_words(Class::Loose, &normalized(&form.text))
    }

    pub(super) fn name(&self, name: &str) -> Wanted {
        self.by_words(Class::Name, name)
    }

    fn by_words(&self, class: Class, text: &str) -> Wanted {
        let pairs = words(text).zip(words(text).skip(1)).take(MOST_PAIRS);
        Wanted {
            whole: self.mark(class, [&String::from_iter(words(text)), ""]),
            pairs: pairs.map(|pair| self.mark(class, pair.into())).collect(),
        }
    }

    pub fn message(&self, text: &str) -> Marks {
        let mut marker = Marker::new(self);
        marker.add_said(text);
        let is_name = |word: &&str| {
            word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic)
        };
        let spaced = text
            .split_whitespace()
            .filter(|run| !run.trim_end_matches('.').contains(['.', '/', '@']));
        for name in spaced.flat_map(words).filter(is_name) {
            marker.add_whole(Class::Name, &name.to_lowercase());
        }
        marker.finish()
    }

    /// `None` for marks that were blanked, or made with another key.
    pub fn read(&self, bytes: &[u8]) -> Option<Marks> {
        let marks = Marks(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect());
        marks.holds(self.mark(Class::Proof, ["", ""])).then_some(marks)
    }
}

impl Marks {
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|mark| mark.to_le_bytes()).collect()
    }

    pub(super) fn has(&self, wanted: &Wanted) -> bool {
        self.holds(wanted.whole)
            || !wanted.pairs.is_empty() && wanted.pairs.iter().all(|pair| self.holds(*pair))
    }

    fn holds(&self, mark: u32) -> bool {
        self.0.binary_search(&mark).is_ok()
    }
}

pub struct Marker<'a> {
    key: &'a Key,
    marks: BTreeSet<u32>,
}

impl<'a> Marker<'a> {
    pub fn new(key: &'a Key) -> Self {
        Self { key, marks: BTreeSet::from([key.mark(Class::Proof, ["", ""])]) }
    }

    /// Each word and each two in a row, so that spacing and punctuation make no difference.
    pub fn add_words(&mut self, class: Class, text: &str) {
        let mut before = "";
        for word in words(text) {
            self.marks.extend([[word, ""], [before, word]].map(|pair| self.key.mark(class, pair)));
            before = word;
        }
    }

    pub fn add_whole(&mut self, class: Class, text: &str) {
        self.marks.insert(self.key.mark(class, [&String::from_iter(words(text)), ""]));
    }

    pub fn add_exact(&mut self, class: Class, exact: &str) {
        self.marks.insert(self.key.exact_mark(class, exact));
    }

    pub fn add_entities(&mut self, class: Class, text: &str) {
        for spelling in entities(text).flat_map(|entity| entity.readings()) {
            self.add_exact(class, &spelling);
        }
    }

    pub fn add_said(&mut self, text: &str) {
        self.add_words(Class::Said, &text.to_lowercase());
        self.add_entities(Class::Said, text);
    }

    pub fn finish(self) -> Marks {
        Marks(self.marks.into_iter().collect())
    }
}
