//! `eval`. Expected values and types are those of NumPy 2, except where a test says otherwise.

use std::fs;

use breakeven::volume::{Geometry, Grid, Order};
use breakeven::{Element, io};
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A folder with a few short arrays, each in a file called after its name.
pub struct Arrays(pub Sandbox);

impl Arrays {
    pub fn new() -> Self {
        let arrays = Self(Sandbox::new());
        arrays.add("b", &[true, false, true]);
        arrays.add("u", &[0_u8, 5, 200]);
        arrays.add("i", &[-7_i8, 2, 127]);
        arrays.add("h", &[-300_i16, 4, 9]);
        arrays.add("l", &[-1, i64::MAX, i64::MAX - 1]);
        arrays.add("q", &[u64::MAX, 1 << 63, (1 << 63) - 2]);
        arrays.add("f", &[-1.5_f32, 0.25, 4.0]);
        arrays.add("d", &[f64::NAN, f64::NEG_INFINITY, 2.5]);
        arrays
    }

    pub fn add<T: Element>(&self, name: &str, values: &[T]) {
        self.0.write_npy(&format!("{name}.npy"), &[values.len()], values);
    }

    /// The arguments that evaluate `formula` with every file of a one-letter name in it.
    fn arguments(&self, formula: &str) -> Vec<String> {
        let words: Vec<_> = formula.split(|c: char| !c.is_alphanumeric()).collect();
        let files = self.0.files().into_iter().filter(|file| words.contains(&&file[..1]));
        let bindings = files.map(|file| format!("{}={file}", &file[..1]));
        ["eval".into(), formula.into(), "--json".into()].into_iter().chain(bindings).collect()
    }

    pub fn run(&self, formula: &str, options: &[&str]) -> crate::support::Run {
        let arguments = self.arguments(formula);
        let arguments = arguments.iter().map(String::as_str).chain(options.iter().copied());
        self.0.run(&arguments.collect::<Vec<_>>())
    }

    /// Checks rows of `FORMULA => TYPE JSON`.
    #[track_caller]
    pub fn check(&self, options: &[&str], table: &str) {
        for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
            let (formula, expected) = row.split_once(" => ").unwrap();
            let (dtype, values) = expected.split_once(' ').unwrap();
            let result: Value = serde_json::from_str(self.run(formula, options).success()).unwrap();
            let found = result.get("value").unwrap_or(&result["values"]);
            let values: Value = serde_json::from_str(values).unwrap();
            assert_eq!((&result["dtype"], found), (&json!(dtype), &values), "{formula}");
        }
    }

    #[track_caller]
    pub fn check_fails(&self, formula: &str, status: i32, words: &[&str]) {
        self.run(formula, &[]).assert_fails(status, words);
    }
}

#[test]
fn types_are_promoted_as_in_numpy() {
    let table = "
        u + i => i16 [-7, 7, 327]
        u + 100 => u8 [100, 105, 44]
        u + 2*50 => u8 [100, 105, 44]
        u + int64(100) => i64 [100, 105, 300]
        u * 0.5 => f64 [0.0, 2.5, 100.0]
        u / -400 => f64 [-0.0, -0.0125, -0.5]
        b + 1 => i64 [2, 1, 2]
        b + b => bool [true, false, true]
        b * True => bool [true, false, true]
        b << b => i8 [2, 0, 2]
        b ** 2 => i8 [1, 0, 1]
        h * f => f32 [450.0, 1.0, 36.0]
        int32(h) * f => f64 [450.0, 1.0, 36.0]
        f * 2.0 => f32 [-3.0, 0.5, 8.0]
        f * sqrt(4) => f64 [-3.0, 0.5, 8.0]
        0*l + 0*q => f64 [0.0, 0.0, 0.0]
        sqrt(u * b * 2) => f32 [0.0, 0.0, 12.0]
        atan2(uint16(0), abs(h)) => f32 [0.0, 0.0, 0.0]
        where(b, u, 7) => u8 [0, 7, 200]
        where(u, 1, 0.5) => f64 [0.5, 1.0, 1.0]
        clip(u, -1, 100) => u8 [0, 5, 100]
        clip(7, u, 100) => i64 [7, 7, 100]
        round(b) => f32 [1.0, 0.0, 1.0]
        floor(i) => i8 [-7, 2, 127]
        h.astype(np.uint8) => u8 [212, 4, 9]";
    Arrays::new().check(&[], table);
}

const OPERATORS: &str = r#"
    i // 2 => i8 [-4, 1, 63]
    i % -3 => i8 [-1, -1, -2]
    i // 0 => i8 [0, 0, 0]
    f // -1 => f32 [1.0, -1.0, -4.0]
    f % 1 => f32 [0.5, 0.25, 0.0]
    fmod(f, 1) => f32 [-0.5, 0.25, 0.0]
    -i**2 => i8 [-49, -4, -1]
    2**u => u8 [1, 32, 0]
    d**0.5 => f64 ["nan", "nan", 1.5811388300841898]
    i >> 9 => i8 [-1, 0, 0]
    ~u & 15 | 64 ^ 1 => u8 [79, 75, 71]
    round(d) => f64 ["nan", "-inf", 2.0]
    maximum(d, f) => f64 ["nan", 0.25, 4.0]
    fma(f, f, 1) => f32 [3.25, 1.0625, 17.0]
    1*isnan(d) + 2*isinf(d) + 4*isfinite(d) => i64 [1, 2, 4]
    logical_and(u, 300) => bool [false, true, true]
    f - mean(3*f) => f32 [-4.25, -2.5, 1.25]
    (i - min(i)) // size(i) => i8 [0, 3, -41]"#;

#[test]
fn operators_and_functions_mean_what_they_do_in_numpy() {
    Arrays::new().check(&[], OPERATORS);
}

#[test]
#[ignore = "needs a GPU"]
fn operators_and_functions_mean_the_same_on_the_gpu() {
    let arrays = Arrays::new();
    let formula = "sum(where(l < q, i // 2, f % 1 + d**0 - mean(u)))";
    let on = |placement| serde_json::from_str(arrays.run(formula, &["--on", placement]).success());
    let (gpu, cpu): (Value, Value) = (on("gpu").unwrap(), on("cpu").unwrap());
    assert_eq!((&gpu["value"], &gpu["placement"]), (&cpu["value"], &json!("gpu")));
}

const ELEMENTARY: &str = r#"
    sign(i) => i8 [-1, 1, 1]
    sign(u) => u8 [0, 1, 1]
    sign(d) => f64 ["nan", -1.0, 1.0]
    signbit(h) => bool [true, false, false]
    copysign(u, f) => f32 [-0.0, 5.0, 200.0]
    (nextafter(f, 0) - f) * 2**26 => f32 [8.0, -1.0, -16.0]
    reciprocal(f32(2 ** index(3))) => f32 [1.0, 0.5, 0.25]
    reciprocal(l) => i64 [-1, 0, 0]
    cbrt(f * f * f) => f32 [-1.5, 0.25, 4.0]
    hypot(3 * h, 4 * h) => f32 [1500.0, 20.0, 45.0]
    exp2(h) => f32 [0.0, 16.0, 512.0]
    log2(f) => f32 ["nan", -2.0, 2.0]
    log10(10 ** index(4)) => f64 [0.0, 1.0, 2.0, 3.0]
    log1p(1e-20) => f64 1e-20
    expm1(1e-20) => f64 1e-20
    logaddexp(d, 1000) => f64 ["nan", 1000.0, 1000.0]
    erfc(100 * f) => f32 [2.0, 0.0, 0.0]
    asin(b) + arcsin(b) == pi => bool [true, false, true]
    acos(b) + arccos(b) == pi => bool [false, true, false]
    2 * (atan(b) + arctan(b)) == pi => bool [true, false, true]
    round(1000 * sinh(f)) => f32 [-2129.0, 253.0, 27290.0]
    round(1000 * cosh(f)) => f32 [2352.0, 1031.0, 27308.0]
    round(500 * (asinh(f) + arcsinh(f))) => f32 [-1195.0, 247.0, 2095.0]
    round(500 * (acosh(f) + arccosh(f))) => f32 ["nan", "nan", 2063.0]
    round(500 * (atanh(f) + arctanh(f))) => f32 ["nan", 255.0, "nan"]"#;

#[test]
fn elementary_functions_have_the_names_and_types_of_numpy() {
    Arrays::new().check(&[], ELEMENTARY);
}

#[test]
#[ignore = "needs a GPU"]
fn elementary_functions_give_the_same_on_the_gpu() {
    Arrays::new().check(&["--on", "gpu"], ELEMENTARY);
}

#[test]
fn comparisons_with_integers_are_exact() {
    let table = "
        u >= 0.5 => bool [false, true, true]
        u <= 256 => bool [true, true, true]
        -1 < u => bool [true, true, true]
        l == 2**63 - 1 => bool [false, true, false]
        l < q => bool [true, true, false]
        q == l => bool [false, false, true]
        f32(0.1) + 0*f == 0.1 => bool [true, true, true]
        d != d => bool [true, false, false]
        2**64 - 1 => u64 18446744073709551615
        -7 // 2 + 2**-1 => f64 -3.5";
    Arrays::new().check(&[], table);
}

/// Sums, means and dot products have 64 bits here, whatever NumPy gives.
#[test]
fn reductions_give_one_value() {
    let table = r#"
        sum(u + u) => u64 154
        sum(b) => i64 2
        f.sum() => f64 2.75
        sum(d) => f64 "nan"
        mean(h - 1) => f64 -96.66666666666667
        var(index(5)) => f64 2.0
        std(index(2) * 6) => f64 3.0
        max(q) => u64 18446744073709551615
        argmin(i) + 10*argmax(h) => i64 20
        count(u) - count(f > 1) => i64 1
        any(u > 199) & ~all(u) => bool true
        dot(u, u) => u64 40025
        dot(f, h) => f64 487.0
        sum(3) => i64 3
        sum(index(0)) => i64 0
        sum(index(1e5)) => i64 4999950000
        mean(f32(index(2e7) >= 0)) => f64 1.0"#;
    Arrays::new().check(&[], table);
}

#[test]
fn random_numbers_follow_their_seed() {
    let table = "
        abs(mean(random(1, 1e5)) - 0.5) < 0.01 => bool true
        all(random(1, f, f32) == random(1, 3, float32)) => bool true
        any(random(1, 9) == random(2, 9)) => bool false";
    Arrays::new().check(&[], table);
}

#[test]
fn mistakes_point_at_their_column() {
    let arrays = Arrays::new();
    let shown = "error: column 9: expected a number, a name or `(`\n  sin(f + )\n          ^\n";
    arrays.check_fails("sin(f + )", 2, &[shown]);
    arrays.check_fails("1 + sqr(f)", 2, &["column 5", "did you mean `sqrt`?"]);
    arrays.check_fails("hypot(f)", 2, &["write hypot(a, b)"]);
    arrays.check_fails("f + phase", 2, &["column 5", "add phase=FILE"]);
    arrays.check_fails("clip(f, 1)", 2, &["clip(x, low, high)"]);
    arrays.check_fails("cast(f, 3)", 2, &["column 9", "expected a type"]);
    arrays.check_fails(&"(".repeat(5000), 2, &["column 201", "200 deep"]);
    arrays.check_fails("u + 256", 1, &["column 3", "256 does not fit in u8"]);
    arrays.check_fails("f ^ 2", 1, &["`**`"]);
    arrays.check_fails("b - b", 1, &["bools cannot be subtracted"]);
    arrays.check_fails("i ** -1", 1, &["negative"]);
    arrays.check_fails("max(index(0))", 1, &["column 1", "no elements"]);
    arrays.check_fails("index(2**60)", 1, &["at most"]);

    let run = |arguments: &[&str]| arrays.0.run(&[&["eval"], arguments].concat());
    run(&["sum(phases)", "phase=f.npy"]).assert_fails(2, &["did you mean `phase`?"]);
    run(&["x", "f.npy"]).assert_fails(2, &["NAME=FILE"]);
    run(&["x", "x=1", "x=2"]).assert_fails(2, &["`x` is given two values"]);
    run(&["x", "x=absent.npy"]).assert_fails(1, &["absent.npy"]);
}

#[test]
fn the_longest_and_deepest_expressions_work() {
    let longest = format!("h{}", "+h".repeat(8191));
    let deepest = format!("{}f{}", "(1+".repeat(200), ")".repeat(200));
    let table =
        format!("{longest} => i16 [-32768, -32768, 8192]\n{deepest} => f32 [198.5, 200.25, 204.0]");
    Arrays::new().check(&[], &table);
}

#[test]
fn operations_and_generated_elements_are_limited() {
    let sandbox = Sandbox::new();
    let eval = |expression: &str| sandbox.run(&["eval", expression]);
    // Each term adds about 190 operations.
    let negations = |terms| {
        let terms = (0..terms).map(|term| format!("{}(index(2)+{term})", "-".repeat(189)));
        format!("max({})", terms.collect::<Vec<_>>().join("+"))
    };
    assert_eq!(eval(&negations(50)).success(), "-1225\n");
    eval(&negations(53)).assert_fails(1, &["more than 10000"]);

    for source in ["index(", "random(1, "] {
        assert_eq!(eval(&format!("size({source}2**44))")).success(), "17592186044416\n");
        eval(&format!("size({source}2**44 + 1))")).assert_fails(1, &["at most 17592186044416"]);
    }
}

#[test]
fn an_output_may_replace_an_input() {
    let Arrays(sandbox) = Arrays::new();
    let before = sandbox.files();
    let result = sandbox.json(&["eval", "-k*a + b", "k=-2", "a=f.npy", "b=h.npy", "-o", "f.npy"]);
    assert_eq!(result, json!({ "shape": [3], "dtype": "f32", "placement": "cpu" }));
    assert_eq!(sandbox.read_npy::<f32>("f.npy"), (vec![3], vec![-303.0, 4.5, 17.0]));
    assert_eq!(sandbox.files(), before);
}

#[test]
fn different_shapes_are_refused_and_the_output_is_kept() {
    let sandbox = Sandbox::new();
    sandbox.write_npy("wide.npy", &[2, 3], &[0_u8; 6]);
    sandbox.write_npy("tall.npy", &[3, 2], &[0_u8; 6]);
    fs::write(sandbox.path("out.npy"), "precious").unwrap();
    let run = sandbox.run(&["eval", "a + 2*b", "a=wide.npy", "b=tall.npy", "-o", "out.npy"]);
    run.assert_fails(1, &["`a` and `b`", "[2, 3]", "[3, 2]"]);
    assert_eq!(fs::read(sandbox.path("out.npy")).unwrap(), b"precious");
}

#[test]
fn c_and_fortran_order_mean_the_same() {
    let arrays = Arrays(Sandbox::new());
    arrays.0.write_npy("c.npy", &[2, 3], &[1_u8, 9, 3, 4, 5, 6]);
    arrays.0.write_npy_in_order("f.npy", &[2, 3], true, &[1_i32, 4, 9, 5, 3, 6]);
    arrays.check(&[], "all(c == f) => bool true\nargmax(f) => i64 1\nsum(f*index(f)) => i64 77");
    arrays.run("10*f + c", &["-o", "out.npy"]).success();
    assert_eq!(arrays.0.read_npy::<i32>("out.npy"), (vec![2, 3], vec![11, 99, 33, 44, 55, 66]));
    arrays.check_fails("dot(c, f)", 1, &["[2, 3] and [2, 3]"]);
}

#[test]
fn a_single_value_is_an_array_of_no_axes() {
    let Arrays(sandbox) = Arrays::new();
    assert_eq!(sandbox.run(&["eval", "max(x)", "x=h.npy", "-o", "k.npy"]).success(), "9\n");
    assert_eq!(sandbox.read_npy::<i16>("k.npy"), (vec![], vec![9]));
    let run = sandbox.run(&["eval", "x * k", "x=u.npy", "k=k.npy"]);
    assert_eq!(run.success(), "i16 of shape [3]: [0, 45, 1800]\n");
}

#[test]
fn volumes_must_share_a_grid_which_the_result_keeps() {
    let sandbox = Sandbox::new();
    let grid = |shape: &[usize], x| {
        let affine = [[2., 0., 0., x], [0., 3., 0., 0.], [0., 0., 4., 0.], [0., 0., 0., 1.]];
        Grid::new(shape, Order::Fortran).unwrap().with_geometry(Geometry::new(affine).unwrap())
    };
    io::write(sandbox.path("a.nii"), &grid(&[2, 2, 1], 5.0), &[1_i16, 2, 3, 4]).unwrap();
    io::write(sandbox.path("b.nrrd"), &grid(&[2, 2, 1], 6.0), &[1_i16, 2, 3, 4]).unwrap();
    let series = [0_u8, 0, 0, 0, 10, 20, 30, 40];
    io::write(sandbox.path("s.nii"), &grid(&[2, 2, 1, 2], 5.0), &series).unwrap();
    sandbox.write_npy("m.npy", &[2, 2, 1], &[1_i16, 0, 1, 1]);

    for expression in ["a - b", "mean(a) - mean(b)"] {
        let run = sandbox.run(&["eval", expression, "a=a.nii", "b=b.nrrd"]);
        run.assert_fails(1, &["`a` and `b`", "different grids"]);
    }
    assert_eq!(sandbox.json(&["eval", "sum(s) - sum(a)", "a=a.nii", "s=s.nii"])["value"], 90.0);

    let inputs = ["m=m.npy", "a=a.nii", "s=s.nii", "--frame", "1", "-o", "out.nii.gz"];
    sandbox.run(&[&["eval", "m * (a + s)"], &inputs[..]].concat()).success();
    let result = io::read(sandbox.path("out.nii.gz")).unwrap();
    assert_eq!(result.stored_slice::<i16>().unwrap(), [11, 22, 0, 44]);
    let affine = |grid: &Grid| grid.geometry().unwrap().affine();
    assert_eq!(affine(result.grid()), affine(&grid(&[2, 2, 1], 5.0)));
}
