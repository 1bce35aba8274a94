//! Being here, this also makes `cargo test` build the program for the Python tests.

use std::process::Command;

#[test]
fn it_has_the_agents_commands_and_no_server() {
    let succeeds = |command| {
        let output =
            Command::new(env!("CARGO_BIN_EXE_twokey-agent")).args([command, "--help"]).output();
        output.is_ok_and(|output| output.status.success())
    };
    assert_eq!(
        ["exec", "hook", "mcp", "doctor", "serve"].map(succeeds),
        [true, true, true, true, false]
    );
}
