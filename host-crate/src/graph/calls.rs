//! The algorithms whose operands take some preparing.

use kernels::ops::{Op, cast};
use kernels::surface::Field;

use super::{AnyExpr, Statistic};
use crate::algorithms::histogram::{Bins, Counting};
use crate::algorithms::scan::Combine;
use crate::algorithms::select::Runs;
use crate::algorithms::surface::MarchingCubes;
use crate::{Dtype, Element, Result, with_dtype};

impl<'a> AnyExpr<'a> {
    /// The algorithm that combines `values` over each run of these keys, and its operands.
    pub(crate) fn runs(&self, values: &Self, combine: Combine) -> Result<(Runs, [Self; 2])> {
        let runs = Runs::new(self.dtype, values.dtype, combine)?;
        let [key_type, value_type] = runs.widths();
        Ok((runs, [self.widened(key_type), values.widened(value_type)]))
    }

    /// The counts and the edges.
    pub(crate) fn histogram(&self, bins: Bins<'_>) -> Result<[Self; 2]> {
        let counting = Counting::new(self.dtype, bins)?;
        let (values, operand) = (self.cast(counting.ruler()), self.cast(counting.reads()));
        let extreme = |statistic, in_place_of_nan: f64| {
            let word = with_dtype!(values.dtype, T => cast::<f64, T>(in_place_of_nan).to_word());
            values.without_nan(word).map(|numbers| numbers.reduce(statistic).cast(Dtype::F64))
        };
        let range = match bins {
            Bins::Even(_) => {
                vec![
                    extreme(Statistic::Infimum, f64::INFINITY)?,
                    extreme(Statistic::Supremum, f64::NEG_INFINITY)?,
                ]
            }
            _ => Vec::new(),
        };
        Self::run(counting, &[operand], None, &range).map(pair)
    }

    /// The coordinates of a surface's vertices, and the corners of its triangles. It is closed by a layer
    /// of the least of some values, if there are any.
    pub(crate) fn marching_cubes(
        &self,
        shape: [usize; 3],
        closing: Option<&Self>,
        field: Field,
    ) -> Result<[Self; 2]> {
        let cubes = MarchingCubes::new(self.dtype, shape, closing.is_some(), field);
        let statistic = if field.slope > 0.0 { Statistic::Min } else { Statistic::Max };
        let mut lowest = Vec::new();
        if let Some((inside, closing)) = cubes.some_inside().zip(closing) {
            lowest.push(closing.reduce(statistic));
            if self.dtype.is_float() {
                lowest.push(closing.without_nan(inside)?.reduce(statistic));
            }
        }
        Self::run(cubes, &[], Some(self), &lowest).map(pair)
    }

    /// Floats, with the one that has these bits in place of each NaN.
    fn without_nan(&self, word: u64) -> Result<Self> {
        let is_nan = Self::apply(Op::IsNan, std::slice::from_ref(self))?;
        Self::apply(Op::Select, &[is_nan, Self::word(word, self.dtype), self.clone()])
    }
}

fn pair<'a>(outputs: impl AsRef<[AnyExpr<'a>]>) -> [AnyExpr<'a>; 2] {
    [0, 1].map(|number| outputs.as_ref()[number].clone())
}
