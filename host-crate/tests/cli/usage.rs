//! What all commands share: help, exit status and reports.

use crate::support::Sandbox;

#[test]
fn help_lists_the_commands() {
    let run = Sandbox::new().run(&["--help"]);
    for command in
        "bench sweep survey report devices info eval threshold histogram sort surface".split(' ')
    {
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

/// A folder that holds `x.npy` and the empty `none.npy`.
fn with_arrays() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[3], &[1_i32, 2, 3]);
    sandbox.write_npy::<i32>("none.npy", &[0], &[]);
    sandbox
}

#[test]
fn demanding_a_gpu_without_one_fails_even_with_nothing_to_do() {
    let sandbox = with_arrays();
    for on in ["gpu", "BOTH"] {
        let run = sandbox.run_without_gpu(&["eval", "x", "x=none.npy", "-o", "y.npy", "--on", on]);
        run.assert_fails(1, &["no usable GPU"]);
    }
    assert_eq!(sandbox.files(), ["none.npy", "x.npy"]);
}

#[test]
fn reports_stay_off_stdout() {
    let run = with_arrays().run(&["eval", "sum(x)", "x=x.npy", "--explain", "--profile"]);
    assert_eq!(run.success(), "6\n");
    assert!(run.stderr.contains("placed on cpu"), "{}", run.stderr);
}

#[test]
fn reports_join_the_json_and_independent_reductions_share_a_pass() {
    let sandbox = with_arrays();
    let formula = "sum((x - min(x)) / (max(x) - mean(x)))";
    let options = ["--explain", "--profile", "--trace", "trace.json"];
    let result = sandbox.json(&[&["eval", formula, "x=x.npy"], &options[..]].concat());
    assert_eq!(result["value"], 3.0);
    assert_eq!(result["explain"].as_array().unwrap().len(), 2);
    assert!(result["profile"]["phases"]["cpu"].is_number(), "{result}");
    let trace = std::fs::read(sandbox.path("trace.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    assert!(trace["traceEvents"].as_array().unwrap().iter().any(|event| event["name"] == "cpu"));
}

#[test]
fn a_trace_holds_every_file_and_replaces_no_input() {
    let sandbox = with_arrays();
    let trace_to = |name| sandbox.run(&["threshold", "--otsu", "--trace", name, "x.npy", "x.npy"]);
    trace_to("none.npy").assert_fails(2, &["would replace", "none.npy"]);
    assert_eq!(sandbox.read_npy::<i32>("none.npy"), (vec![0], vec![]));

    trace_to("trace.json").success();
    let trace = std::fs::read_to_string(sandbox.path("trace.json")).unwrap();
    assert_eq!(trace.matches("process_name").count(), 2, "{trace}");
}

#[test]
fn another_machine_can_be_asked_about() {
    let sandbox = with_arrays();
    let run = |options: &[&str]| {
        sandbox.run_without_gpu(&[&["eval", "sum(x)", "x=x.npy", "--machine"], options].concat())
    };
    let predicted = run(&["h100", "--explain"]);
    assert_eq!(predicted.success(), "6\n");
    assert!(predicted.stderr.contains("another machine") && predicted.stderr.contains("H100"));
    run(&["h100"]).assert_fails(2, &["--explain"]);
    run(&["x.npy", "--explain"]).assert_fails(1, &["x.npy", "machine profile"]);
}

#[test]
fn another_card_can_be_asked_about() {
    let sandbox = with_arrays();
    let run = |options: &[&str]| {
        sandbox.run_without_gpu(&[&["eval", "sum(x)", "x=x.npy", "--gpu"], options].concat())
    };
    let predicted = run(&["RTX 4090", "--explain"]);
    assert_eq!(predicted.success(), "6\n");
    let own = sandbox.json(&["devices"])["cpu"].clone();
    let machine = format!(
        "{} ({} threads) and NVIDIA GeForce RTX 4090",
        own["name"].as_str().unwrap(),
        own["threads"]
    );
    assert!(
        predicted.stderr.contains(&machine) && predicted.stderr.contains("not measured"),
        "{predicted:?}"
    );
    run(&["t4"]).assert_fails(2, &["--explain"]);
    run(&["voodoo", "--explain"]).assert_fails(2, &["voodoo", "rtx4060"]);
    run(&["t4", "--explain", "--machine", "h100"]).assert_fails(2, &["--machine"]);
}

#[test]
fn only_a_large_job_is_explained_from_measured_figures() {
    let sandbox = Sandbox::new();
    for (expression, basis) in
        [("max(index(2**24 - 1))", "assumed"), ("max(index(2**24))", "measured")]
    {
        let run = sandbox.run_without_gpu(&["eval", expression, "--explain", "--json"]);
        let result: serde_json::Value = serde_json::from_str(run.success()).unwrap();
        assert_eq!(result["explain"][0]["basis"], basis);
    }
}
