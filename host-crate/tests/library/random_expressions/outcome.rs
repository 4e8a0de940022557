//! What a job gave, and what it should have.

use breakeven::Dtype;

use super::case::{Case, Reduction};
use super::reference::Number::{self, Float, Integer};
use super::reference::{cast, wrap};

/// In the order of the case's stores and reductions.
pub struct Outcome {
    pub stored: Vec<Vec<Number>>,
    pub reduced: Vec<Number>,
}

impl Outcome {
    /// `steps` holds the values of every node.
    pub fn assert_follows_from(&self, case: &Case, steps: &[Vec<Number>]) {
        self.assert_stored(case.stores.iter().map(|store| &steps[store.node]), case, "fused");
        for (&(reduction, node), &result) in case.reductions.iter().zip(&self.reduced) {
            let right = is_reduction(reduction, &steps[node], case.nodes[node].dtype, result);
            assert!(right, "{reduction:?} of node {node} gave {result:?} in {case}");
        }
    }

    pub fn assert_same(&self, expected: &Self, case: &Case, way: &str) {
        self.assert_stored(expected.stored.iter(), case, way);
        assert_eq!(self.reduced, expected.reduced, "{way}, in {case}");
    }

    fn assert_stored<'a>(
        &self,
        expected: impl Iterator<Item = &'a Vec<Number>>,
        case: &Case,
        way: &str,
    ) {
        for ((found, expected), store) in self.stored.iter().zip(expected).zip(&case.stores) {
            if let Some(i) = (0..case.len).find(|&i| found[i] != expected[i]) {
                let (node, found, expected) = (store.node, found[i], expected[i]);
                panic!("{way}, node {node} is {found:?} at {i}, not {expected:?}, in {case}");
            }
        }
    }
}

fn is_reduction(reduction: Reduction, values: &[Number], dtype: Dtype, result: Number) -> bool {
    let reals: Vec<f64> = values.iter().map(|&value| cast(value, Dtype::F64).float()).collect();
    let (len, total) = (values.len() as f64, reals.iter().sum::<f64>());
    let magnitude = reals.iter().map(|real| real.abs()).sum::<f64>();
    let count = reals.iter().filter(|&&real| real != 0.0).count();
    // Near overflow, the order of the additions decides between a number, infinity and NaN.
    let is_near = |expected: f64, scale: f64| match magnitude {
        ..1e150 => (result.float() - expected).abs() <= 1e-6 * scale + f64::MIN_POSITIVE,
        _ => !magnitude.is_nan() || result.float().is_nan(),
    };
    let first_extreme = |beats: std::cmp::Ordering| {
        let order = |a, b| match a {
            Integer(a) => a.cmp(&Number::integer(b)),
            Float(a) => a.total_cmp(&b.float()),
        };
        let best = (0..values.len())
            .reduce(|best, i| if order(values[i], values[best]) == beats { i } else { best });
        reals.iter().position(|real| real.is_nan()).or(best).unwrap()
    };
    let [least, greatest] =
        [std::cmp::Ordering::Less, std::cmp::Ordering::Greater].map(first_extreme);
    match reduction {
        Reduction::Sum if dtype.is_float() => is_near(total, magnitude),
        Reduction::Sum => {
            let wide = if dtype.is_signed() { Dtype::I64 } else { Dtype::U64 };
            result == Integer(wrap(values.iter().map(|value| value.integer()).sum(), wide))
        }
        Reduction::Mean => is_near(total / len, magnitude / len),
        Reduction::Variance => {
            let mean = total / len;
            let variance = reals.iter().map(|real| (real - mean).powi(2)).sum::<f64>() / len;
            // The second term allows for the rounding of the mean, here as well as there.
            is_near(variance, variance + 1e-14 * mean * mean)
        }
        Reduction::Min => result == values[least],
        Reduction::Max => result == values[greatest],
        Reduction::Argmin => result == Integer(least as i128),
        Reduction::Argmax => result == Integer(greatest as i128),
        Reduction::Count => result == Integer(count as i128),
        Reduction::Any => result == Integer((count > 0).into()),
        Reduction::All => result == Integer((count == values.len()).into()),
    }
}
