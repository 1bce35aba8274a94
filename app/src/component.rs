//! Parts that several pages use.

mod copy;
mod dialog;
mod field;
mod form;
mod grant_form;
mod grounds;
mod load;
mod logo;
mod sample;
mod scoped;
mod secret;
mod section;
mod shortcut;
mod status;
mod time;
mod visible;
mod wording;

pub use copy::Copyable;
pub use dialog::{Confirm, Dialog};
pub use field::{Choice, Choices, Input, Select, TextArea, Tick, options, values};
pub use form::{Fields, Form, Submit};
pub use grant_form::GrantDialog;
pub use grounds::{condition, derived_facts, step};
pub use load::{Loaded, load};
pub use logo::Logo;
pub use sample::sample_commands;
pub use scoped::scoped;
pub use secret::{SecretCells, ShownOnce};
pub use section::{Section, Table};
pub use shortcut::{ShortcutHelp, on_key, on_shortcut};
pub use status::Status;
pub use time::{Countdown, Relative, duration_in_words};
pub use visible::{Oddities, Reading, Visible};
pub use wording::{Tag, Tone, Worded, plural};
