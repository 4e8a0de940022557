//! `histogram`, `sort`, and the functions of `eval` that rest on scans and ranks.

use serde_json::json;

use crate::eval::Arrays;
use crate::support::Sandbox;

fn check_histograms(on: &str) {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[2, 3], &[-2.0_f32, f32::NAN, 0.0, 1.0, 2.0, -1.5]);
    let histogram = |options: &[&str]| {
        let result = sandbox.json(&[&["histogram", "x.npy", "--on", on], options].concat());
        assert_eq!(result["placement"], on);
        json!([result["counts"], result["edges"]])
    };
    assert_eq!(histogram(&["--bins", "2^2"]), json!([[2, 0, 1, 2], [-2.0, -1.0, 0.0, 1.0, 2.0]]));
    let ranged = histogram(&["--range", "-15e-1", "-.5", "--bins", "2"]);
    assert_eq!(ranged, json!([[1, 0], [-1.5, -1.0, -0.5]]));
}

fn check_sorting(on: &str) {
    let sandbox = Sandbox::new();
    // In C order this is [[3, -1, 3], [0, 7, -1]].
    sandbox.write_npy_in_order("x.npy", &[2, 3], true, &[3_i16, 0, -1, 7, 3, -1]);
    let sort = |options: &[&str]| {
        let result = sandbox.json(&[&["sort", "x.npy", "--on", on], options].concat());
        assert_eq!((&result["n"], &result["placement"]), (&json!(6), &json!(on)));
    };
    sort(&["--indices", "-o", "up.npy"]);
    assert_eq!(sandbox.read_npy::<i64>("up.npy").1, [1, 5, 3, 0, 2, 4]);
    sort(&["--indices", "--descending", "-o", "down.npy"]);
    assert_eq!(sandbox.read_npy::<i64>("down.npy").1, [4, 0, 2, 3, 1, 5]);
    sort(&["-o", "x.npy"]);
    assert_eq!(sandbox.read_npy::<i16>("x.npy"), (vec![6], vec![-1, -1, 0, 3, 3, 7]));
}

#[test]
fn a_histogram_has_the_counts_and_edges_of_numpy() {
    check_histograms("cpu");
}

#[test]
fn sorting_is_stable_and_counts_in_c_order() {
    check_sorting("cpu");
}

#[test]
#[ignore = "needs a GPU"]
fn the_algorithms_run_on_the_gpu() {
    check_histograms("gpu");
    check_sorting("gpu");
    Arrays::new().check(&["--on", "gpu"], "cumsum(u) - median(h) => f64 [-4.0, 1.0, 201.0]");
}

#[test]
fn a_histogram_is_drawn_with_bars() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[1001], &[&[0_u8; 1000][..], &[10]].concat());
    let run = sandbox.run(&["histogram", "x.npy", "--bins", "3"]);
    let full = format!("[ 0.0,  3.3)  1000  {}", "█".repeat(50));
    let lines: Vec<_> = run.success().lines().collect();
    assert_eq!(lines, [&full, "[ 3.3,  6.7)     0", "[ 6.7, 10.0]     1  ▏"]);
}

#[test]
fn wrong_bins_and_ranges_are_wrong_usage() {
    let Arrays(sandbox) = Arrays::new();
    let run = |options: &[&str]| sandbox.run(&[&["histogram", "f.npy"], options].concat());
    run(&["--bins", "0"]).assert_fails(2, &["from 1 up"]);
    run(&["--bins", "1e12"]).assert_fails(2, &["16777216"]);
    run(&["--bins", "4", "--range", "2", "1"]).assert_fails(2, &["the lower first"]);
    run(&["--bins", "4", "--range", "-inf", "1"]).assert_fails(2, &["finite"]);
}

#[test]
fn an_empty_array_sorts_to_an_empty_one() {
    let sandbox = Sandbox::new();
    sandbox.write_npy::<f32>("x.npy", &[0, 3], &[]);
    assert_eq!(sandbox.json(&["sort", "x.npy", "-o", "y.npy"])["n"], 0);
    assert_eq!(sandbox.read_npy::<f32>("y.npy"), (vec![0], vec![]));
}

#[test]
fn running_sums_and_quantiles_stand_anywhere_in_an_expression() {
    let table = r#"
        cumsum(u + u) => u64 [0, 10, 154]
        cumsum(b) * i => i64 [-7, 2, 254]
        cumsum(cumsum(f)) => f32 [-1.5, -2.75, 0.0]
        median(index(4)) => f64 1.5
        median(d) => f64 "nan"
        median(abs(f - median(f))) => f32 1.75
        f - quantile(f, 0.75) => f32 [-3.625, -1.875, 1.875]
        percentile(u, 25) => f64 2.5"#;
    let arrays = Arrays::new();
    arrays.check(&[], table);
    arrays.check_fails("quantile(f, 50)", 1, &["from 0 to 1"]);
}

#[test]
fn edges_beyond_the_range_of_f32_are_infinite() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("x.npy", &[2], &[-1.0_f32, 1.0]);
    let result = sandbox.json(&["histogram", "x.npy", "--bins", "2", "--range", "-1e300", "1e300"]);
    assert_eq!(result["edges"], json!(["-inf", 0.0, "inf"]));
    let chart = sandbox.run(&["histogram", "x.npy", "--bins", "1", "--range", "1e299", "1e300"]);
    assert_eq!(chart.success(), "[inf, inf]  0\n");
}
