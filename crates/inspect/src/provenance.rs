//! Telling where a value in a call came from, by keyed digests of what its conversation has held.
//!
//! The user's word for a value settles it, and so does a trusted tool's. Otherwise the first output to
//! hold it does: in a field it is data, and in free text anybody could have planted it.

mod document;
mod marks;
mod output;
mod text;
mod values;

use twokey_core::{Call, ValueKind};

use self::{
    marks::{Class, Wanted},
    values::{Form, Value, values},
};
pub use self::{
    marks::{Key, Marks},
    values::value_at,
};

/// Past this many values, the rest of a call is in doubt.
const MOST_VALUES: usize = 2000;

pub struct Output {
    /// `None` if it could not be remembered, and so may have held anything.
    pub marks: Option<Marks>,
    pub is_trusted: bool,
}

/// All that a conversation has held, oldest first.
pub struct Memory {
    pub key: Key,
    pub messages: Vec<Marks>,
    pub outputs: Vec<Output>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    User,
    /// The free text of the output at this index.
    Text(usize),
    /// Nothing vouches for it, and the output at this index cannot be ruled out.
    Doubt(usize),
}

#[derive(Debug, PartialEq)]
pub struct Finding {
    pub path: String,
    pub kind: ValueKind,
    pub origin: Origin,
}

/// What settles where one form of a value came from.
enum Sighting {
    User,
    Trusted,
    /// A field of this output, or the arguments of its call.
    Data(usize),
    Text(usize),
}

impl Memory {
    /// At most one finding for each argument, in their order.
    pub fn trace(&self, call: &Call) -> Vec<Finding> {
        let mut findings = Vec::<Finding>::new();
        for (number, value) in values(call).into_iter().enumerate() {
            let origin = if number < MOST_VALUES {
                self.origin(&value)
            } else {
                self.outputs.iter().rposition(|output| !output.is_trusted).map(Origin::Doubt)
            };
            let is_new = findings.last().is_none_or(|last| last.path != value.path);
            // The user's word for one value in a text says nothing of the rest of it.
            if let Some(origin) =
                origin.filter(|origin| is_new && (*origin != Origin::User || value.is_whole))
            {
                findings.push(Finding { path: value.path, kind: value.kind, origin });
            }
            if number == MOST_VALUES {
                break;
            }
        }
        findings
    }

    fn origin(&self, value: &Value) -> Option<Origin> {
        let unknown = self.outputs.iter().position(|output| output.marks.is_none());
        let mut forms = value.forms.iter().enumerate();
        match forms.find_map(|(rank, form)| Some((rank, self.sighting(form)?))) {
            Some((0, Sighting::User)) => Some(Origin::User),
            Some((0, Sighting::Trusted)) => None,
            Some((0, Sighting::Data(index))) => {
                unknown.filter(|unknown| *unknown < index).map(Origin::Doubt)
            }
            Some((_, Sighting::Text(index))) => Some(Origin::Text(index)),
            _ => unknown.map(Origin::Doubt),
        }
    }

    fn sighting(&self, form: &Form) -> Option<Sighting> {
        let [said, in_field, in_text] =
            [Class::Said, Class::Field, Class::Text].map(|class| self.key.exactly(class, form));
        if self.is_in_a_message(&said) {
            return Some(Sighting::User);
        }
        let known = |is_trusted| {
            let outputs = self
                .outputs
                .iter()
                .enumerate()
                .filter(move |(_, output)| output.is_trusted == is_trusted);
            outputs.filter_map(|(index, output)| Some((index, output.marks.as_ref()?)))
        };
        // What a tool was called with, it only echoes.
        if known(true)
            .any(|(_, marks)| !marks.has(&said) && (marks.has(&in_field) || marks.has(&in_text)))
        {
            return Some(Sighting::Trusted);
        }
        let loosely = self.key.loosely(form);
        let (index, marks) = known(false).find(|(_, marks)| {
            [&said, &in_field, &loosely].iter().any(|wanted| marks.has(wanted))
        })?;
        let is_data = marks.has(&said) || marks.has(&in_field) || self.is_own_address(form, marks);
        Some(if is_data { Sighting::Data(index) } else { Sighting::Text(index) })
    }

    /// The user has named a person and their site, and this is their address on it.
    fn is_own_address(&self, form: &Form, marks: &Marks) -> bool {
        let Some((name, _)) = form.exact.as_deref().and_then(|exact| exact.split_once('@')) else {
            return false;
        };
        marks.has(&self.key.exactly(Class::OwnAddress, form))
            && self.is_in_a_message(&self.key.name(name))
    }

    fn is_in_a_message(&self, wanted: &Wanted) -> bool {
        self.messages.iter().any(|marks| marks.has(wanted))
    }
}

#[cfg(test)]
mod tests;
