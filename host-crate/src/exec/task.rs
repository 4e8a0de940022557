//! One stage with its arrays, and what it leaves.

use std::sync::Arc;

use kernels::ops::fold::FoldKind;
use smallvec::SmallVec;

use crate::algorithms::{Algorithm, Operands, Outputs};
use crate::graph::{AnyExpr, Fused, Fusion, Kind, Length, only_scalars};
use crate::memory::{Array, ArrayMut, Buffer, Extent, Queue, Summary};
use crate::program::Pass;
use crate::{Error, Result};

/// Where a caller wants an output.
pub(crate) enum Destination<'a> {
    Existing(ArrayMut<'a>),
    /// A new array, which can become a `Vec`.
    Host,
    /// A new array, which can become a `DeviceVec`.
    Device,
}

/// Where an output goes.
#[derive(Clone)]
pub(super) enum Home<'a> {
    /// An array that may be written.
    Existing(Array<'a>),
    Host,
    Device,
    /// A new array on whichever side the plan says.
    Anywhere,
}

impl<'a> From<Destination<'a>> for Home<'a> {
    fn from(destination: Destination<'a>) -> Self {
        match destination {
            Destination::Existing(array) => Self::Existing(array.clone()),
            Destination::Host => Self::Host,
            Destination::Device => Self::Device,
        }
    }
}

/// A value and its target. If it has an `update`, the nodes with that number stand for the
/// target's old elements.
pub(crate) struct Store<'a> {
    pub target: ArrayMut<'a>,
    pub values: AnyExpr<'a>,
    pub update: Option<u64>,
}

/// An algorithm with operands that it has accepted, and a home for each output.
pub(crate) struct Task<'t, 'a> {
    pub(super) algorithm: &'t dyn Algorithm,
    /// Its outputs are there only during an attempt.
    pub(super) operands: Operands<'a>,
    pub(super) outputs: Outputs,
    pub(super) homes: Vec<Home<'a>>,
    /// Whether the GPU got ready in time to take part in the latest attempt, which the CPU began.
    pub(super) gpu_has_joined: bool,
}

impl<'t, 'a> Task<'t, 'a> {
    /// An algorithm on expressions, and perhaps a table, whose outputs are new arrays on the host.
    pub fn new(
        algorithm: &'t dyn Algorithm,
        values: &[&AnyExpr<'a>],
        table: Option<Array<'a>>,
    ) -> Result<Self> {
        let mut fusion = Fusion::whole();
        values.iter().try_for_each(|value| fusion.result(value.node(), value.dtype()))?;
        // SAFETY: the expressions borrow their inputs for `'a`.
        let pass = unsafe { bind(fusion.finish(algorithm.stores_values()), &[]) }?;
        Self::of(algorithm, Operands { pass, table, ..Operands::default() })
    }

    /// An algorithm on the values of `stores`, whose outputs go to their targets, in a pass that
    /// also has these folds.
    pub fn storing(
        algorithm: &'t dyn Algorithm,
        stores: &'t [Store<'a>],
        folds: &[(AnyExpr<'a>, FoldKind)],
    ) -> Result<Self> {
        let mut fusion = Fusion::whole();
        stores
            .iter()
            .try_for_each(|store| fusion.result(store.values.node(), store.values.dtype()))?;
        folds.iter().try_for_each(|(words, fold)| fusion.fold(words.node(), *fold))?;
        // SAFETY: the expressions borrow their inputs for `'a`.
        let pass = unsafe { bind(fusion.finish(algorithm.stores_values()), stores) }?;
        let homes = stores.iter().map(|store| Home::Existing(store.target.clone()));
        Self::of(algorithm, Operands { pass, ..Operands::default() })?.with_homes(homes)
    }

    #[inline]
    pub(super) fn of(algorithm: &'t dyn Algorithm, operands: Operands<'a>) -> Result<Self> {
        let outputs = algorithm.outputs(&operands.inputs())?;
        let homes = outputs.iter().map(|_| Home::Host).collect();
        Ok(Self { algorithm, operands, outputs, homes, gpu_has_joined: false })
    }

    /// The same task, whose first outputs go to `destinations`.
    pub fn to(self, destinations: impl IntoIterator<Item = Destination<'a>>) -> Result<Self> {
        self.with_homes(destinations.into_iter().map(Home::from))
    }

    #[inline]
    pub(super) fn with_homes(mut self, homes: impl Iterator<Item = Home<'a>>) -> Result<Self> {
        for (number, home) in homes.enumerate() {
            let (dtype, extent) = self.outputs[number];
            if let Home::Existing(array) = &home {
                assert_eq!(array.dtype, dtype, "a target has its output's type");
                let needed = match extent {
                    Extent::Selected | Extent::Rejected => array.len,
                    Extent::PerElement | Extent::Table | Extent::Fixed(_) => self.room(extent),
                    _ => unreachable!("counters and appended outputs are always new"),
                };
                if array.len != needed {
                    return Err(Error::LengthMismatch(array.len, needed));
                }
            }
            self.homes[number] = home;
        }
        Ok(self)
    }

    /// The number of elements in its pass.
    pub fn len(&self) -> usize {
        self.operands.pass.len
    }

    /// The elements that a new output needs room for.
    pub(super) fn room(&self, extent: Extent) -> usize {
        match extent {
            Extent::PerElement | Extent::Selected | Extent::Rejected => self.len(),
            Extent::Counters(len) | Extent::Fixed(len) => len,
            Extent::Table => self.operands.table.as_ref().map_or(0, |table| table.len),
            Extent::Appended(_) => 0,
        }
    }

    /// Whether an output is cut into the same chunks as the inputs.
    pub(super) fn is_swept(&self, output: usize) -> bool {
        let (_, extent) = self.outputs[output];
        self.algorithm.access().is_one_sweep()
            && (extent == Extent::PerElement || extent.is_counted())
    }

    pub(super) fn reads(&self) -> impl Iterator<Item = &Array<'a>> {
        let pass = &self.operands.pass;
        pass.inputs.iter().chain(&pass.viewed).chain(&self.operands.table)
    }

    /// Whether it reads the device's memory, or has to write to it.
    pub(super) fn has_device_data(&self) -> bool {
        let is_on_device = |home: &Home<'_>| match home {
            Home::Existing(array) => array.is_on_device(),
            home => matches!(home, Home::Device),
        };
        self.reads().any(Array::is_on_device) || self.homes.iter().any(is_on_device)
    }
}

/// The pass of a fused expression, whose arrays must fit with each other and with the targets.
///
/// # Safety
/// The arrays behind its inputs are borrowed for `'a`.
#[inline]
unsafe fn bind<'a>(fused: Fused<'_>, stores: &[Store<'a>]) -> Result<Pass<'a>> {
    let mut pass = Pass { program: fused.program, ..Pass::default() };
    assert!(fused.mappings.is_empty(), "only a tensor has views");
    for (input, _) in fused.inputs {
        pass.inputs.push(match &input.kind {
            // SAFETY: the caller's contract.
            Kind::Array(array) => unsafe { array.attach() },
            kind => {
                let is_its_own = |store: &&Store<'_>| matches!(kind, Kind::Old(old) if store.update == Some(*old));
                pass.updated.push(pass.inputs.len());
                stores.iter().find(is_its_own).ok_or_else(old_elements_elsewhere)?.target.clone()
            }
        });
    }
    pass.scalars.extend(fused.scalars.iter().map(|scalar| match scalar.kind {
        Kind::Scalar(word) => word,
        _ => unreachable!("an expression's only single values are constants"),
    }));

    let arrays = || stores.iter().map(|store| &*store.target).chain(&pass.inputs);
    if let Some(first) = arrays().find(|array| array.batch_lens().is_some()) {
        let pairs = arrays().filter(|other| other.identity() != first.identity());
        let unlike = pairs.filter(|other| !first.is_cut_like(other));
        for (first, other) in unlike.filter_map(|other| first.batch_lens().zip(other.batch_lens()))
        {
            first.zip(other).try_for_each(|(first, other)| agree(first, other))?;
        }
    }
    let mut lens =
        arrays().map(|array| array.len).chain(fused.indices.into_iter().map(Length::most));
    let len =
        lens.next().or(pass.program.steps.is_empty().then_some(0)).ok_or_else(only_scalars)?;
    lens.try_for_each(|other| agree(len, other))?;
    drop(lens);
    pass.len = len;
    Ok(pass)
}

pub(super) fn agree(len: usize, other: usize) -> Result<()> {
    if len == other { Ok(()) } else { Err(Error::LengthMismatch(len, other)) }
}

pub(super) fn old_elements_elsewhere() -> Error {
    Error::Invalid("the old elements of an update serve only in its own job".into())
}

/// What a task leaves. Work on device data alone may still be queued.
pub(crate) struct Outcome<'a> {
    /// Each has all of its room.
    pub(super) arrays: Vec<Array<'a>>,
    pub(super) outputs: Outputs,
    pub summary: Summary,
    /// The number of elements in the pass.
    pub len: usize,
}

impl<'a> Outcome<'a> {
    /// The extent and the room of each output.
    pub fn rooms(&self) -> impl Iterator<Item = (Extent, usize)> {
        self.outputs.iter().zip(&self.arrays).map(|(&(_, extent), array)| (extent, array.len))
    }

    /// The outputs, as far as they are filled. It waits if it needs the summary for that.
    pub fn into_arrays(self) -> Result<Vec<Array<'a>>> {
        let filled = |(array, (_, extent)): (Array<'a>, _)| {
            self.summary.filled(extent, self.len, array.len).map(|len| array.truncated(len))
        };
        self.arrays.into_iter().zip(self.outputs).map(filled).collect()
    }

    /// The outputs, without waiting. `queue` made those that are on the device.
    pub(super) fn into_buffers(
        self,
        queue: Option<&Queue>,
    ) -> (Arc<Summary>, SmallVec<[Buffer; 2]>) {
        let summary = Arc::new(self.summary);
        let buffer = |(array, (_, extent)): (Array<'a>, _)| {
            let queue = queue.filter(|_| array.is_on_device()).cloned();
            Buffer::output(array.detach(), queue, (summary.clone(), extent, self.len))
        };
        let buffers = self.arrays.into_iter().zip(self.outputs).map(buffer).collect();
        (summary, buffers)
    }
}
