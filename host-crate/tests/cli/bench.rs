//! `bench`, `sweep`, `report` and `devices`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Sandbox, words};

const CASES: &str = "threshold,saxpy,trig-sum,add,jobs,sum,sort,sort-pairs,scan,select,histogram,\
                     sort-u64,reduce-by-key,histogram-u8,argmax";

fn lines(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn column<'a>(lines: &'a [Value], key: &str) -> Vec<&'a Value> {
    lines.iter().map(|line| &line[key]).collect()
}

#[test]
fn without_a_gpu_every_case_runs_its_cpu_ways_and_says_why() {
    let command = format!("bench {CASES} --n 3001 --time 0.001 --json");
    let run = Sandbox::new().run_without_gpu(&words(&command));
    let lines = lines(run.success());
    assert!(run.stderr.contains("Only the CPU ways run, since the NVIDIA driver"), "{run:?}");
    let cases: Vec<_> = lines.chunk_by(|a, b| a["case"] == b["case"]).collect();
    assert_eq!(cases.len(), CASES.split(',').count());
    for (case, ways) in CASES.split(',').zip(cases) {
        let all = ["one-thread", "rayon", "cpu", "auto", "rayon-fresh", "cpu-fresh", "auto-fresh"];
        let is_fresh = ways[0]["bytes_written"] != 0 && !["add", "jobs"].contains(&case);
        assert_eq!(column(ways, "way"), all[..if is_fresh { 7 } else { 4 }]);
        for line in ways {
            let expected = [json!(case), json!(3001), json!(true), json!(1)];
            assert_eq!(["case", "n", "verified", "format"].map(|key| line[key].clone()), expected);
            assert!(line["seconds"].is_f64() && line["phases"]["cpu"].is_f64(), "{line}");
        }
    }
}

#[test]
#[ignore = "needs a GPU"]
fn every_way_of_every_case_is_right() {
    let command = format!("bench {CASES} --n 3001 --time 0.001 --cold --json");
    let lines = lines(Sandbox::new().run(&words(&command)).success());
    assert!(lines.iter().all(|line| line["verified"] == true));
    for case in CASES.split(',') {
        let way =
            |name| lines.iter().find(|line| line["case"] == case && line["way"] == name).unwrap();
        assert!(way("gpu")["cold"].is_f64());
        assert!(["add", "jobs"].contains(&case) || way("resident-flushed")["seconds"].is_f64());
        for phase in ["upload", "kernel"] {
            assert!(way("naive-gpu")["phases"][phase].is_f64(), "{case} has no {phase}");
        }
    }
}

#[test]
fn the_default_command_prints_a_plain_table_and_a_verdict_for_each_classic_case() {
    let sandbox = Sandbox::new();
    let command = "--n 2^10 --time 0.001 --ways rayon,CPU --html page.html --trace trace.json";
    let run = sandbox.run_without_gpu(&words(command));
    let table = run.success();
    assert_eq!(["CPU  ", "Verdict:"].map(|part| table.matches(part).count()), [1, 5], "{table}");
    assert!(table.lines().all(|line| line.chars().count() <= 100) && !table.contains('\u{1b}'));

    let read = |name| fs::read_to_string(sandbox.path(name)).unwrap();
    assert_eq!(read("page.html").matches("<h2>").count(), 5);
    let trace: Value = serde_json::from_str(&read("trace.json")).unwrap();
    assert_eq!(trace["traceEvents"][0]["args"]["name"], "threshold cpu at n = 1024");
}

#[test]
fn a_sweep_is_saved_shown_again_and_compared() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.run_without_gpu(&words("sweep saxpy --up-to 1e4 --ways rayon --json"));
    assert_eq!(column(&lines(sweep.success()), "n"), [1024, 2048, 4096, 8192]);
    fs::write(sandbox.path("a.jsonl"), &sweep.stdout).unwrap();

    assert_eq!(sandbox.run(&words("report a.jsonl --json")).success(), sweep.stdout);
    let shown = sandbox.run(&words("report a.jsonl --html a.html --svg a.svg"));
    assert!(shown.success().contains("2^13") && shown.stdout.contains("no GPU"), "{shown:?}");
    sandbox.run(&words("report a.jsonl --html a.jsonl")).assert_fails(2, &["named twice"]);
    assert_eq!(sandbox.files(), ["a.html", "a.jsonl", "a.svg"]);
    assert!(sandbox.run(&words("report a.jsonl a.jsonl")).success().starts_with("0 of 4"));
}

#[test]
fn results_that_powershell_saved_give_the_same_report() {
    let (sandbox, sample) = (Sandbox::new(), include_str!("../stored/results-1.jsonl"));
    let redirected = format!("\u{feff}A note on stderr\n{sample}").replace('\n', "\r\n");
    let utf16: Vec<_> = redirected.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let report = |bytes: &[u8]| {
        fs::write(sandbox.path("a.jsonl"), bytes).unwrap();
        sandbox.run(&words("report a.jsonl"))
    };
    assert_eq!(report(&utf16).success(), report(sample.as_bytes()).success());
    report(b"caf\xe9").assert_fails(1, &["a.jsonl", "save it as UTF-8"]);
}

#[test]
#[ignore = "needs a GPU"]
fn a_sweep_ends_with_its_break_even_sizes() {
    let command = "sweep sum --up-to 2^11 --ways one-thread,gpu --json";
    let lines = lines(Sandbox::new().run(&words(command)).success());
    let stated = column(&lines[4..], "break_even");
    assert_eq!(stated.iter().map(|each| &each["cold"]).collect::<Vec<_>>(), [false, true]);
    assert!(stated.iter().all(|each| each["way"] == "gpu" && each["against"] == "one-thread"));
}

#[test]
fn mistakes_are_named_before_anything_is_measured() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("notes.txt"), "hello\n").unwrap();
    for (command, status, said) in [
        ("bench saxpi", 2, "saxpy"),
        ("bench saxpy --ways streams", 2, "saxpy has no way streams"),
        ("bench saxpy --n 0", 2, "whole number"),
        ("bench saxpy --time -1", 2, "seconds"),
        ("bench saxpy --n 2^40", 1, "does not fit"),
        ("bench saxpy --n 1099511627777", 2, "the limit is 1099511627776"),
        ("bench saxpy --ways gpu", 1, "no usable GPU"),
        ("sweep saxpy --on gpu", 1, "no usable GPU"),
        ("bench --html absent/page.html", 1, "there is no folder"),
        ("bench --html .", 1, "not an ordinary file"),
        ("bench --html out --trace ./out", 2, "named twice"),
        ("report absent.jsonl", 1, "absent.jsonl"),
        ("report notes.txt --html page.html", 1, "notes.txt: it holds no measurements"),
    ] {
        sandbox.run_without_gpu(&words(command)).assert_fails(status, &[said]);
    }
    assert_eq!(sandbox.files(), ["notes.txt"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_size_past_the_memory_limit_of_the_process_is_refused() {
    let bench = Sandbox::new().command(&[]);
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -v 1000000 && exec "$0" bench saxpy --n 2^27"#]);
    crate::support::Run::of(limited.arg(bench.get_program())).assert_fails(1, &["does not fit"]);
}

#[test]
fn devices_says_why_there_is_no_gpu_and_measures_the_host() {
    let sandbox = Sandbox::new();
    let run = sandbox.run_without_gpu(&words("devices --json"));
    let listing: Value = serde_json::from_str(run.success()).unwrap();
    assert_eq!(listing["devices"], json!([]));
    assert!(listing["no_gpu"].as_str().unwrap().contains("NVIDIA driver"));

    fs::write(sandbox.path("machine.json"), &run.stdout).unwrap();
    assert_eq!(breakeven::plan::Machine::load(sandbox.path("machine.json")).unwrap().gpu, None);
}

#[test]
fn the_surface_case_is_right() {
    let run =
        Sandbox::new().run_without_gpu(&words("bench surface --n 1,2^18 --time 0.001 --json"));
    assert_eq!(column(&lines(run.success()), "verified"), [true; 4]);
}
