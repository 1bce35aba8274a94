//! Parts that several pages use.

mod copy;
mod dialog;
mod field;
mod form;
mod load;
mod logo;
mod sample;
mod scoped;
mod shortcut;
mod time;
mod visible;
mod wording;

pub use copy::Copyable;
pub use dialog::{Confirm, Dialog};
pub use field::{Choice, Choices, Input, Select, options};
pub use form::{Fields, Form, Submit};
pub use load::{Loaded, load};
pub use logo::Logo;
pub use sample::sample_commands;
pub use scoped::scoped;
pub use shortcut::{ShortcutHelp, on_key, on_shortcut};
pub use time::{Ago, Countdown, duration_in_words};
pub use visible::{Oddities, Reading, Visible};
pub use wording::{Tag, Tone, Worded, plural};
