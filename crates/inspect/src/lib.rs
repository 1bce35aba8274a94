//! What a call's text reveals. These are pure functions, which the server and the adapters share.

mod hosts;
mod mask;
mod prompt;
pub mod provenance;
mod roles;
mod secrets;
mod shell;

pub use hosts::{declared_hosts, destinations, find as find_hosts, undeclared_hosts};
pub use mask::{FoundSecret, MASK_START, Masked, mask_call, mask_fields, mask_headline, mask_text};
pub use prompt::{output_signals, prompt_signals};
pub use roles::{ArgumentRole, leading_facts, recipients};
pub use secrets::{is_secrets_file, is_secrets_path};
pub use shell::{
    Origin as CodeOrigin, SCRIPT_EXTENSIONS, origins as code_origins, read as read_command,
    sound_tree as shell_tree,
};
