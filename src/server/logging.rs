use std::io::IsTerminal;

use clap::ValueEnum;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start_logging(level: LevelFilter, format: Option<LogFormat>) {
    // Libraries log headers, statements and session ids, so only their errors get through.
    let filter =
        Targets::new().with_default(level.min(LevelFilter::ERROR)).with_target("twokey", level);
    let is_terminal = std::io::stderr().is_terminal();
    let entries =
        tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(is_terminal);
    let entries =
        match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
            LogFormat::Text => entries.with_target(false).boxed(),
            LogFormat::Json => entries.json().flatten_event(true).boxed(),
        };
    tracing_subscriber::registry().with(entries).with(filter).init();
}
