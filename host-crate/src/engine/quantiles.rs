//! Order statistics.

use super::Engine;
use super::output::{Call, erased};
use crate::algorithms::quantiles::{Quantiles, Wanted};
use crate::expr::IntoExpr;
use crate::graph::Statistic;
use crate::{Element, Result};

/// Order statistics. They are exact, and nothing is sorted: a radix select counts one digit in each
/// pass over the data, of which 32-bit elements need three. Data larger than the GPU's memory is
/// streamed.
impl Engine {
    /// The elements that sorting would put at the indices `ranks`. NaNs come last.
    ///
    /// # Errors
    /// A rank is not below the number of elements, or there are more than 2^21 ranks.
    pub fn nth_smallest<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        ranks: &[usize],
    ) -> Result<Vec<T>> {
        self.one(order_statistics(values, Wanted::Ranks(ranks.to_vec())))
    }

    /// The quantile at each of `fractions`, interpolated linearly between the two nearest elements
    /// as `numpy.quantile` does by default. If any element is NaN, so is every quantile.
    ///
    /// ```
    /// # use breakeven::{Engine, input};
    /// let quartiles = Engine::new().quantiles(input(&[40, 10, 30, 20]), &[0.25, 0.5, 0.75])?;
    /// assert_eq!(quartiles, [17.5, 25.0, 32.5]);
    /// # Ok::<(), breakeven::Error>(())
    /// ```
    ///
    /// # Errors
    /// There are no elements, a fraction is not between 0 and 1, or there are more than 2^20.
    pub fn quantiles<'a, T: Element>(
        &self,
        values: impl IntoExpr<'a, T>,
        fractions: &[f64],
    ) -> Result<Vec<f64>> {
        self.one(order_statistics(values, Wanted::Fractions(fractions.to_vec())))
    }

    /// The middle element, or the mean of the middle two; NaN if any element is.
    ///
    /// # Errors
    /// There are no elements.
    pub fn median<'a, T: Element>(&self, values: impl IntoExpr<'a, T>) -> Result<f64> {
        self.one(order_statistics(values, Wanted::Median)).map(|median: Vec<f64>| median[0])
    }
}

fn order_statistics<'a, T: Element>(
    values: impl IntoExpr<'a, T>,
    wanted: Wanted,
) -> Call<'a, Quantiles, 1> {
    Call(Quantiles { dtype: T::DTYPE, wanted }, [Statistic::Max.words(&erased(values))], None)
}
