//! What `eval` has beyond NumPy, what it refuses, and its limits.

use crate::eval_axes::arrays;
use crate::support::Sandbox;

#[test]
fn top_k_gives_values_and_indices() {
    let table = "
        np.top_k(k, 3)[0] => i64 [2, 2, 1]
        np.top_k(k, 3)[1] => i64 [0, 2, 3]
        np.top_k(a, 1, axis=0, mode='smallest')[0][0] => i16 [1, -1, -9]";
    arrays().check(&[], table);
}

#[test]
fn random_numbers_come_from_a_seed_or_a_generator() {
    let table = "
        x = normal(1, 1e5); (abs(x.mean()) < 0.02) & (abs(x.std() - 1) < 0.02) => bool true
        np.unique(integers(1, -1, 2, (30, 30), i8)) => i8 [-1, 0, 1]
        r = np.random.default_rng(3); np.unique(r.integers(2, size=99, endpoint=True)) => i64 [0, 1, 2]
        r = np.random.default_rng(3); all(r.random(a.shape) == random(3, a)) => bool true
        r = np.random.default_rng(3); any(r.random(9) == r.random(9)) => bool false
        round(np.random.default_rng(3).normal(50, 2, size=1e4).mean()) => f64 50.0
        floor(np.random.default_rng(3).uniform(7, 8, 2)) => f64 [7.0, 7.0]";
    arrays().check(&[], table);
}

#[test]
fn a_number_after_min_or_max_is_compared_with_a_warning() {
    let arrays = arrays();
    arrays.check(&[], "k.min(1) => i64 [1, 0, 1, 1]\nnp.max(k, 1) => i64 [2, 1, 2, 1]");
    for (formula, advice) in
        [("a.min(0)", "minimum"), ("np.max(a, 1)", "maximum"), ("max(a, 0)", "maximum")]
    {
        let stderr = arrays.run(formula, &[]).stderr;
        assert!(["warning", "axis=", advice].iter().all(|word| stderr.contains(word)), "{stderr}");
    }
    for formula in ["np.maximum(a, 1)", "max(a, 300)", "a.max(axis=0)", "np.max(a, a)"] {
        assert_eq!(arrays.run(formula, &[]).stderr, "", "{formula}");
    }
}

#[test]
fn without_an_axis_the_place_of_an_extreme_tells_the_zeros_apart() {
    let table = "
        argmin(0.0 * np.array([1, -1])) => i64 1
        argmin(0.0 * np.array([1, -1]), axis=0) => i64 0";
    arrays().check(&[], table);
}

#[test]
fn whole_numbers_are_exact_or_refused() {
    let arrays = arrays();
    let table = "
        (2**126 + 1) % 2 => i64 1
        (-1) ** (2**100 + 1) => i64 -1
        2**200 / 2**199 => f64 2.0
        -2**200 * 0.5**200 => f64 -1.0
        log2(2**200) => f64 200.0";
    arrays.check(&[], table);
    for formula in
        ["(2**130 + 1) % 2", "2**130", "k + 2**130", &format!("1{}1 % 2", "0".repeat(40))]
    {
        arrays.check_fails(formula, 1, &["128 bits"]);
    }
    let run = arrays.0.run(&["eval", "n % 2", &format!("n=1{}1", "0".repeat(40))]);
    run.assert_fails(1, &["128 bits"]);
}

#[test]
fn mistakes_name_the_operation_and_the_shapes() {
    let arrays = arrays();
    for (formula, status, words) in [
        ("a + k", 1, &["add of [2, 3] and [4]"][..]),
        ("a.sum(axis=2)", 1, &["sum of [2, 3]", "no axis 2"]),
        ("a[2]", 1, &["column 2", "[2, 3]", "out of range"]),
        ("a[k]", 1, &["[2, 3]", "out of range"]),
        ("a[0.5]", 1, &["a whole number"]),
        ("a @ a", 1, &["matmul of [2, 3] and [2, 3]"]),
        ("a.reshape(4, -1)", 1, &["reshape of [2, 3]"]),
        ("a += 0.5; a", 1, &["f64", "i16"]),
        ("k += k[:, None]; k", 1, &["[4, 4]", "[4]"]),
        ("v = np.broadcast_to(k, (2, 4)); v[0] = 1; k", 1, &["broadcast"]),
        ("x, y = k; x", 1, &["4 values for 2 names"]),
        ("np.nonzero(a)", 1, &["tuple of 2"]),
        ("np.pad(k, 1, mode='mean')", 1, &["`mode`", "'edge'"]),
        ("np.nanargmax(f[:1], axis=0)", 1, &["only NaNs"]),
        ("a.sum(out=a)", 2, &["column 7", "`out=`"]),
        ("a.sum(0, axis=1)", 2, &["`axis` is given twice"]),
        ("a = 1", 2, &["last statement", "`==`"]),
        ("a + 1 = 2; a", 2, &["can be assigned to"]),
        ("d = d + 1; d", 2, &["column 5", "unknown name `d`"]),
        ("np.nanmedian(f)", 2, &["median(x[~isnan(x)])"]),
    ] {
        arrays.check_fails(formula, status, words);
    }
}

#[test]
fn local_names_neither_double_work_nor_pass_a_limit() {
    let arrays = arrays();
    let repeated = |statement: &str, times| format!("x = k; {}x", statement.repeat(times));
    arrays.check(&[], &format!("{} => i64 [0, 0, 0, 0]", repeated("x = x + x; ", 1000)));
    arrays.check(&[], &format!("{} => i64 [0, 0, 0, 0]", repeated("x = x[::-1] - x; ", 100)));
    for (statement, cause) in [
        ("x = x, x; ", "more than 10000"),
        ("y = concat([x] * 99); ", "more than 10000"),
        ("x = [x]; ", "at most 200 deep"),
        ("x = [0] * 9999 + [0] * 9999; ", "at most 16384 items"),
        ("x = x.T; ", "at most 200 deep"),
        ("x = np.tile(x, 2); ", "at most 17592186044416"),
    ] {
        arrays.check_fails(&repeated(statement, 300), 1, &[cause]);
    }
}

#[test]
fn a_broadcast_is_refused_only_if_it_would_have_to_be_stored() {
    let sandbox = Sandbox::new();
    let table = "x = arange(4e6); x[:, None] + x";
    sandbox.run(&["eval", table]).assert_fails(1, &["[4000000, 4000000]", "needs"]);
    sandbox.run(&["eval", table, "-o", "out.npy"]).assert_fails(1, &["out.npy"]);
    assert_eq!(sandbox.files(), [""; 0]);
    let corner = "x = arange(4e6); (x[:, None] + x)[-1].max()";
    assert_eq!(sandbox.run(&["eval", corner]).success(), "7999998\n");
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_may_have_a_name_that_is_not_utf8() {
    use std::ffi::OsStr;
    use std::os::unix::ffi::OsStrExt;

    let sandbox = arrays().0;
    std::fs::rename(sandbox.path("k.npy"), sandbox.path("").join(OsStr::from_bytes(b"\xff.npy")))
        .unwrap();
    let mut command = sandbox.command(&["eval", "sum(x)"]);
    let run = crate::support::Run::of(command.arg(OsStr::from_bytes(b"x=\xff.npy")));
    assert_eq!(run.success(), "5\n");
}
