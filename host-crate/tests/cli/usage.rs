//! What all commands share: help, exit status and pipes.

use crate::support::{Run, Sandbox};

#[test]
fn help_lists_the_commands() {
    let run = Sandbox::new().run(&["--help"]);
    for command in ["bench", "sweep", "report", "devices", "info", "threshold", "surface"] {
        assert!(run.success().contains(&format!("\n  {command} ")), "{command}");
    }
}

#[test]
fn a_misspelt_command_is_wrong_usage() {
    Sandbox::new().run(&["treshold"]).assert_fails(2, &["treshold", "threshold"]);
}

#[test]
fn options_without_a_command_go_to_bench() {
    Sandbox::new().run(&["--json", "--no-such-option"]).assert_fails(2, &["breakeven bench"]);
}

#[test]
fn completions_know_the_commands() {
    assert!(Sandbox::new().run(&["completions", "bash"]).success().contains("threshold"));
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(Sandbox::new().command(&["completions", "bash"]).stdout(writer));
    assert_eq!((run.status, &*run.stderr), (Some(0), ""));
}
