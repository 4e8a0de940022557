//! Gives each value of a block room that no living value has.

use std::cell::Cell;
use std::slice;

use smallvec::{SmallVec, smallvec};

use super::{Action, BLOCK, Evaluator};
use crate::cpu::steps::Steps;
use crate::cpu::vectorized;
use crate::memory::host;
use crate::parallel::floor_power_of_two;
use crate::program::{Step, Value};
use crate::{Dtype, Element, with_dtype};

/// A block may grow until its values take this much of the first cache.
const BLOCK_BYTES: usize = 8 << 10;

/// Room for [`BLOCK`] elements of any type. The extra line spreads the buffers over the cache's sets,
/// and lets a loop end with a whole vector.
#[derive(Clone)]
#[repr(C, align(64))]
struct Buffer([u64; BLOCK + host::LINE / 8]);

thread_local! {
    /// The buffers of this thread's latest evaluator, for the next.
    static SPARE: Cell<Vec<Buffer>> = const { Cell::new(Vec::new()) };
}

pub(super) struct Buffers(Vec<Buffer>);

impl Buffers {
    pub fn spare() -> Self {
        Self(SPARE.take())
    }

    pub fn contain(&self, place: *const u8) -> bool {
        self.0.as_ptr_range().contains(&place.cast())
    }
}

impl Drop for Buffers {
    fn drop(&mut self) {
        const MOST_SPARE: usize = 64;
        if self.0.len() <= MOST_SPARE {
            let _ = SPARE.try_with(|spare| spare.set(std::mem::take(&mut self.0)));
        }
    }
}

impl Evaluator<'_> {
    /// Gives room to each of `values`, which are in order, and fills the scalars'. None has elements
    /// of more than `widest` bytes.
    pub(super) fn assign_buffers(
        &mut self,
        steps: &Steps<'_>,
        values: &[Value],
        widest: usize,
        may_grow: bool,
    ) {
        let (pass, program) = (self.pass, &self.pass.program);
        let mut last_use: SmallVec<[usize; 16]> = smallvec![0; self.places.len()];
        for (number, step) in steps.iter() {
            step.reads().for_each(|operand| last_use[operand.index()] = number);
        }
        steps.kept().for_each(|value| last_use[value.index()] = usize::MAX);

        // For each buffer, the last step that uses it.
        let mut busy_until = SmallVec::<[usize; 16]>::new();
        let mut assigned = SmallVec::<[usize; 16]>::new();
        let mut scalars = SmallVec::<[((u64, Dtype), usize); 4]>::new();
        for &value in values {
            // Equal scalars share a buffer: a long loop has hundreds, which would fill the cache.
            if let Step::Scalar(number, dtype) = program.steps[value.step()] {
                let scalar = (pass.scalars[usize::from(number)], dtype);
                if let Some(&(_, buffer)) = scalars.iter().find(|(other, _)| *other == scalar) {
                    assigned.push(buffer);
                    continue;
                }
                scalars.push((scalar, busy_until.len()));
            }
            // Scalars are filled once, and updated inputs before any step: theirs are never shared.
            let own = match program.steps[value.step()] {
                Step::Input(input, _) => pass.updated.contains(&input.into()),
                ref step => matches!(step, Step::Scalar(..)),
            };
            let until = if own { usize::MAX } else { last_use[value.index()].max(value.step()) };
            let free = busy_until.iter().position(|&until| !own && until < value.step());
            assigned.push(free.unwrap_or(busy_until.len()));
            match free {
                Some(buffer) => busy_until[buffer] = until,
                None => busy_until.push(until),
            }
        }

        if may_grow {
            // Narrow values always get as many bytes as those of `f32`. What is fetched ahead gets no more,
            // since it arrives best a few cache lines at a time.
            let fitting = BLOCK_BYTES / (BLOCK * widest * busy_until.len().max(1));
            let fitting = if self.distant.is_empty() { fitting } else { 1 };
            self.longest *= floor_power_of_two(fitting.max(size_of::<f32>() / widest));
        }

        // A long block takes several buffers.
        let (buffers, each) = (&mut self.buffers.0, (self.longest * widest).div_ceil(8 * BLOCK));
        if buffers.len() < busy_until.len() * each {
            buffers.resize(busy_until.len() * each, Buffer([0; _]));
        }
        let first = buffers.as_mut_ptr();
        for (&value, &buffer) in values.iter().zip(&assigned) {
            self.places[value.index()] = first.wrapping_add(buffer * each).cast();
        }
        for action in &mut self.actions {
            if let Action::View { value, buffer, .. }
            | Action::Choose { to: value, buffer: Some(buffer), .. } = action
            {
                *buffer = self.places[value.index()];
            }
        }
        for &((word, dtype), buffer) in &scalars {
            let (place, len) = (first.wrapping_add(buffer * each), pass.len.min(self.longest));
            // SAFETY: the buffers exist, and have room for a block.
            with_dtype!(dtype, T => fill(unsafe { slice::from_raw_parts_mut(place.cast(), len) }, T::from_word(word)));
        }
    }
}

fn fill<T: Element>(buffer: &mut [T], scalar: T) {
    vectorized(
        #[inline(always)]
        || buffer.fill(scalar),
    );
}
