//! `eval` along axes. The expected types, shapes and values are what NumPy 2.4 gives.

use serde_json::{Value, json};

use crate::eval::Arrays;
use crate::support::Sandbox;

pub fn arrays() -> Arrays {
    let sandbox = Sandbox::new();
    sandbox.write_npy("a.npy", &[2, 3], &[3_i16, -1, 4, 1, 5, -9]);
    sandbox.write_npy_in_order("f.npy", &[2, 3], true, &[0.5, -1.0, f32::NAN, 4.0, 2.0, 0.25]);
    sandbox.write_npy("t.npy", &[2, 3, 2], &Vec::from_iter(0..12_u8));
    sandbox.write_npy("k.npy", &[4], &[2_i64, 0, 2, 1]);
    sandbox.write_npy::<f64>("z.npy", &[0, 3], &[]);
    Arrays(sandbox)
}

/// Checks rows of `FORMULA => TYPE SHAPE VALUES`, by way of a file. The values are in C order.
fn check(table: &str) {
    let arrays = arrays();
    for row in table.lines().map(str::trim).filter(|row| !row.is_empty()) {
        let (formula, expected) = row.split_once(" => ").unwrap();
        let (dtype, rest) = expected.split_once(' ').unwrap();
        let parts = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let parts: Vec<_> = parts.map(Result::unwrap).collect();
        let written: Value =
            serde_json::from_str(arrays.run(formula, &["-o", "_.npy"]).success()).unwrap();
        let read = arrays.0.json(&["eval", "x.ravel()", "x=_.npy"]);
        let found = [&read["dtype"], written.get("shape").unwrap_or(&json!([])), &read["values"]]
            .map(Value::clone);
        assert_eq!(found, [json!(dtype), parts[0].clone(), parts[1].clone()], "{formula}");
    }
}

#[test]
fn reductions_take_axes_and_keywords() {
    let table = r#"
        a.sum(axis=0) => i64 [3] [4, 4, -5]
        np.sum(t, (0, -1), keepdims=True) => u64 [1, 3, 1] [14, 22, 30]
        a.prod(1) => i64 [2] [-12, -45]
        t.sum(axis=1, dtype=np.uint8)[0] => u8 [2] [6, 9]
        a.sum(0, where=a > 0, initial=10) => i64 [3] [14, 15, 14]
        f.mean(axis=0) => f32 [3] [-0.25, "nan", 1.125]
        a.var(axis=0, ddof=1) => f64 [3] [2.0, 18.0, 84.5]
        a.std(0) => f64 [3] [1.0, 3.0, 6.5]
        np.amax(a, 1) => i16 [2] [4, 5]
        a.min(axis=-1, keepdims=True) => i16 [2, 1] [-1, -9]
        np.max(t, (1, 2)) => u8 [2] [5, 11]
        f.argmax(axis=1) => i64 [2] [1, 1]
        (a > 3).any(axis=0) => bool [3] [false, true, true]
        np.count_nonzero(t, axis=(0, 1)) => i64 [2] [5, 6]
        z.sum(axis=0) => f64 [3] [0.0, 0.0, 0.0]
        z.sum(axis=1) => f64 [0] []
        z.max(axis=0, initial=2) => f64 [3] [2.0, 2.0, 2.0]
        np.nanmean(f, axis=1)[0] => f32 [] [1.25]
        np.nansum(f, axis=0) => f32 [3] [-0.5, 4.0, 2.25]
        np.nanargmax(f, axis=1) => i64 [2] [2, 1]
        np.average(a, axis=1, weights=[1, 1, 2]) => f64 [2] [2.5, -3.0]
        (a - a.mean(axis=0)) / a.std(axis=0) => f64 [2, 3] [1.0, -1.0, 1.0, -1.0, 1.0, -1.0]"#;
    check(table);
}

#[test]
fn scans_and_sorts_work_along_an_axis() {
    let table = r#"
        np.cumsum(a, axis=1) => i64 [2, 3] [3, 2, 6, 1, 6, -3]
        np.cumprod(a, 0) => i64 [2, 3] [3, -1, 4, 3, -5, -36]
        a.T.cumsum() => i64 [6] [3, 4, 3, 8, 12, 3]
        np.maximum.accumulate(a, axis=1) => i16 [2, 3] [3, 3, 4, 1, 5, 5]
        np.sort(f) => f32 [2, 3] [0.5, 2.0, "nan", -1.0, 0.25, 4.0]
        np.sort(a, axis=None) => i16 [6] [-9, -1, 1, 3, 4, 5]
        np.argsort(a, axis=0, kind='stable') => i64 [2, 3] [1, 0, 1, 0, 1, 0]
        a.sort(); a => i16 [2, 3] [-1, 3, 4, -9, 1, 5]
        np.median(f, axis=0) => f32 [3] [-0.25, "nan", 1.125]
        np.median(f[1]) => f32 [] [0.25]
        np.quantile(f[1], 0.75) => f32 [] [2.125]
        np.percentile(a, [25, 50], axis=1) => f64 [2, 2] [1.0, -4.0, 3.0, 1.0]"#;
    check(table);
}

#[test]
fn views_and_indices_pick_as_in_numpy() {
    let table = r#"
        a[::-1, 1:] => i16 [2, 2] [5, -9, -1, 4]
        t[..., None, 1][1] => u8 [3, 1] [7, 9, 11]
        a[:, 5:] => i16 [2, 0] []
        f.T[::2] => f32 [2, 2] [0.5, -1.0, 2.0, 0.25]
        f.reshape(-1, 2) => f32 [3, 2] [0.5, "nan", 2.0, -1.0, 4.0, 0.25]
        t.transpose(2, 0, 1)[1] => u8 [2, 3] [1, 3, 5, 7, 9, 11]
        a.ravel(order='F') => i16 [6] [3, 1, -1, 5, 4, -9]
        np.flip(a).diagonal(1) => i16 [2] [5, 3]
        np.array(t.shape[::-1] + (t.ndim, len(t))) => i64 [5] [2, 3, 2, 3, 2]
        a[a > 0] => i16 [4] [3, 4, 1, 5]
        t[:, [True, False, True], 0] => u8 [2, 2] [0, 4, 6, 10]
        a[[1, 0, 1], [-1, 0, 0]] => i16 [3] [-9, 3, 1]
        t[[0, 1], :, [1, 0]] => u8 [2, 3] [1, 3, 5, 6, 8, 10]
        a[a > 4] * k => i64 [4] [10, 0, 10, 5]
        a[[]] => i16 [0, 3] []
        np.take_along_axis(a, np.argsort(a), 1) => i16 [2, 3] [-1, 3, 4, -9, 1, 5]
        np.take(a, [7, -7], mode='wrap') => i16 [2] [-1, -9]
        np.argwhere(a < 0) => i64 [2, 2] [0, 1, 1, 2]"#;
    check(table);
}

#[test]
fn assignments_reach_every_name_and_view() {
    let table = "
        d = a[1:] - a[:-1]; np.max(d, axis=0) => i16 [3] [-2, 6, -13]
        k[1:] += k[:-1]; k => i64 [4] [2, 2, 2, 3]
        a[a < 0] = 0; a => i16 [2, 3] [3, 0, 4, 1, 5, 0]
        k[[0, 0, 3]] = [7, 8, 9]; k => i64 [4] [8, 0, 2, 9]
        v = a.T[::2]; v[0] = 0; a => i16 [2, 3] [0, -1, 4, 0, 5, -9]
        v = a[0]; a *= 2; v => i16 [3] [6, -2, 8]
        v = a.reshape(-1); v[4] = 0; a => i16 [2, 3] [3, -1, 4, 1, 0, -9]
        v = f.reshape(-1); v[0] = 0; f[0, 0] => f32 [] [0.5]
        c = k; c += 1; k => i64 [4] [3, 1, 3, 2]
        c = k.copy(); c += 1; k => i64 [4] [2, 0, 2, 1]
        c = k[0]; k[0] = 5; c => i64 [] [2]
        k[0], k[1] = k[1], k[0]; k => i64 [4] [0, 2, 2, 1]
        m, n = a; m * n => i16 [3] [3, -5, -36]
        s = np.zeros(3); np.add.at(s, k, [1, 2, 4, 8]); s => f64 [3] [2.0, 8.0, 5.0]
        e = k + 1; e[1] * np.e => f64 [] [2.718281828459045]";
    check(table);
}

#[test]
fn arrays_are_built_and_joined() {
    let table = "
        np.arange(1, 2, 0.25) => f64 [4] [1.0, 1.25, 1.5, 1.75]
        np.linspace(0, 1, 5) => f64 [5] [0.0, 0.25, 0.5, 0.75, 1.0]
        np.eye(2, 3, k=1, dtype=np.int8) => i8 [2, 3] [0, 1, 0, 0, 0, 1]
        np.full((2, 1), 7) => i64 [2, 1] [7, 7]
        np.array([[1, 2], [3, 4.5]]) => f64 [2, 2] [1.0, 2.0, 3.0, 4.5]
        np.meshgrid(k[:2], [7, 8, 9])[0] => i64 [3, 2] [2, 0, 2, 0, 2, 0]
        np.meshgrid(k[:2], [7, 8, 9], indexing='ij')[1] => i64 [2, 3] [7, 8, 9, 7, 8, 9]
        np.concatenate([a, f[1:]]) => f32 [3, 3] [3.0, -1.0, 4.0, 1.0, 5.0, -9.0, -1.0, 4.0, 0.25]
        np.stack([k, -k], axis=1) => i64 [4, 2] [2, -2, 0, 0, 2, -2, 1, -1]
        np.roll(a, -1, axis=1) => i16 [2, 3] [-1, 4, 3, 5, -9, 1]
        np.pad(k, (3, 1), mode='reflect') => i64 [8] [1, 2, 0, 2, 0, 2, 1, 2]
        np.pad(a, ((1, 0), (0, 1)), constant_values=7) => i16 [3, 4] [7, 7, 7, 7, 3, -1, 4, 7, 1, 5, -9, 7]
        np.tile(k[:2], (2, 2)) => i64 [2, 4] [2, 0, 2, 0, 2, 0, 2, 0]
        np.repeat(k, k) => i64 [5] [2, 2, 2, 2, 1]
        np.triu(a, 1) => i16 [2, 3] [0, -1, 4, 0, 0, -9]
        np.diff(k, prepend=0) => i64 [4] [2, -2, 2, -1]";
    check(table);
}

#[test]
fn counts_and_products_are_those_of_numpy() {
    let table = "
        np.bincount(k, minlength=4) => i64 [4] [1, 1, 2, 0]
        np.bincount(k, weights=k + 0.5) / np.bincount(k) => f64 [3] [0.5, 1.5, 2.5]
        np.histogram(a, bins=2, range=(0, 6))[0] => i64 [2] [1, 3]
        np.histogram(k, [0, 1, 2], weights=k * 1.5)[0] => f64 [2] [0.0, 7.5]
        u, n = np.unique(k, return_counts=True); u * n => i64 [3] [0, 1, 4]
        np.unique(k, return_index=True)[1] => i64 [3] [1, 3, 0]
        np.unique(t // 5, return_inverse=True)[1][1] => i64 [3, 2] [1, 1, 1, 1, 2, 2]
        np.searchsorted([0, 2, 2], k, side='right') => i64 [4] [3, 1, 3, 1]
        np.isin(a, k) => bool [2, 3] [false, false, false, true, false, false]
        a @ a.T => i16 [2, 2] [26, -38, -38, 107]
        a @ t => i16 [2, 2, 2] [14, 20, -26, -29, 50, 56, -44, -47]
        a @ [1, 2, 3] => i64 [2] [13, -16]
        k @ k => i64 [] [9]
        np.outer(k[:2], a[0]) => i64 [2, 3] [6, -2, 8, 0, 0, 0]
        np.tensordot(a, t, axes=2) => i16 [2] [-30, -27]";
    check(table);
}
