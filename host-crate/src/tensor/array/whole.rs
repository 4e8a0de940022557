//! Reductions of all of a cached array, in one pass with no schedule.

use kernels::ops::cast;

use super::few::Few;
use super::{CACHED_BYTES, LineOp, NdArray, Runner, Scalar, is_eager};
use crate::cpu::direct::first_truth;
use crate::exec::fold_constants;
use crate::graph::{AnyExpr, Statistic};
use crate::memory::window::Window;
use crate::tensor::Layout;
use crate::tensor::promotion::{mean_of, sum_of};
use crate::{Dtype, Op, parallel, with_dtype};

/// So many elements are looked at before a search is set up.
const GLANCE: usize = 32;

/// A search of so many `bool`s is over before other threads are of much help.
const SEARCHED_ALONE: usize = 4 << 20;

impl NdArray {
    /// What a [`Tensor`](crate::Tensor)'s reduction gives, if the elements lie side by side at rest.
    pub(super) fn reduce_now(&self, runner: &impl Runner, op: LineOp) -> Option<Scalar> {
        let (layout, own) = (self.known_layout()?, self.dtype());
        if let Some(truth) = self.settled_at_once(runner, op) {
            return Some(Scalar::from_bits(Dtype::Bool, truth.into()));
        }
        if let Some(place) = self.first_truth(runner, op) {
            return Some(Scalar::from_bits(Dtype::I64, place as u64));
        }
        let is_cached = (1..=CACHED_BYTES / own.size()).contains(&layout.len());
        (is_cached && layout.is_contiguous() && !self.is_on_gpu() && is_eager(runner))
            .then_some(())?;
        let (statistic, dtype) = match op {
            LineOp::Sum => (Statistic::Sum, sum_of(own)),
            LineOp::CountNonzero if own == Dtype::Bool => (Statistic::Sum, Dtype::I64),
            LineOp::Mean => (Statistic::Mean, mean_of(own)),
            LineOp::Min => (Statistic::Min, own),
            LineOp::Max => (Statistic::Max, own),
            LineOp::ArgMin => (Statistic::ArgMin, Dtype::I64),
            LineOp::ArgMax => (Statistic::ArgMax, Dtype::I64),
            LineOp::Any => (Statistic::Any, Dtype::Bool),
            LineOp::All => (Statistic::All, Dtype::Bool),
            _ => return None,
        };
        let (buffer, _) = self.base.state.try_lock()?.rest()?.lease(layout.place().reach());
        let prepare = |elements: AnyExpr<'static>| match op {
            // The two zeros tie.
            LineOp::ArgMin | LineOp::ArgMax if own.is_float() => {
                AnyExpr::apply(Op::Add, &[elements, AnyExpr::word(0, own)])
            }
            _ => Ok(elements),
        };
        let total = runner.run(|engine| engine.executor.reduce_on_cpu(&buffer, statistic, prepare));
        let total = fold_constants(total.ok()?.cast(dtype));
        Some(Scalar::from_bits(dtype, total.as_word()?))
    }

    /// `argmax` or `argmin` of a mask of any size, if the search stops before all threads could have read it.
    fn first_truth(&self, runner: &impl Runner, op: LineOp) -> Option<usize> {
        let sought =
            matches!(op, LineOp::ArgMax | LineOp::ArgMin).then_some(op == LineOp::ArgMax)?;
        let all = self.known_layout().filter(|_| self.dtype() == Dtype::Bool)?.len();
        let len = (all / parallel::threads()).max(SEARCHED_ALONE).min(all);
        let place = self.look_at_first(runner, len, |window| first_truth(window, sought))?;
        place.or((len == all && len > 0).then_some(0))
    }

    /// `any` or `all` of an array of any size, if one of its first elements settles that.
    fn settled_at_once(&self, runner: &impl Runner, op: LineOp) -> Option<bool> {
        let sought = matches!(op, LineOp::Any | LineOp::All).then_some(op == LineOp::Any)?;
        let mut truths = Few::new();
        self.look_at_first(runner, GLANCE, |window| {
            with_dtype!(self.dtype(), T => window.read(&mut truths, cast::<T, bool>));
        })?;
        truths.contains(&sought).then_some(sought)
    }

    /// Shows `look` up to `len` elements from the start, if they lie side by side at rest.
    #[inline]
    fn look_at_first<R>(
        &self,
        runner: &impl Runner,
        len: usize,
        look: impl FnOnce(&Window<'_>) -> R,
    ) -> Option<R> {
        let layout = self.known_layout().filter(|layout| layout.is_contiguous())?;
        (!self.is_on_gpu() && is_eager(runner)).then_some(())?;
        let first = Layout::strided(layout.offset(), [(layout.len().min(len), 1)]);
        Some(look(&self.base.state.try_lock()?.rest()?.window(first.place())?))
    }
}
