//! What arrays that are written in place need of the executor: memory of their own, and copies.

use std::sync::Arc;

use super::running::{Allotment, Site};
use super::{Executor, Task};
use crate::algorithms::elementwise::Elementwise;
use crate::driver::DeviceBlock;
use crate::graph::{AnyExpr, Statistic};
use crate::memory::{Array, Buffer, Lease, Mutable, Owner};
use crate::{Dtype, Element, Result, graph, with_dtype};

impl Executor {
    /// A buffer's elements as `dtype` on one side. They are copied unless they lie there, and are the
    /// buffer's alone.
    pub fn mutable(&self, buffer: &Arc<Buffer>, dtype: Dtype, on_device: bool) -> Result<Mutable> {
        let len = buffer.len()?;
        if let Some(adopted) = Mutable::adopt(buffer, dtype, on_device) {
            return Ok(adopted);
        }
        let copy = self.copy_on(&Self::elements(buffer, on_device, len), on_device)?;
        Ok(Mutable::of(copy.reinterpret(dtype)))
    }

    /// Another library's elements on this executor's GPU, once all that it has queued has run.
    ///
    /// # Safety
    /// While `owner` lives, `address` is that of `len` aligned elements there.
    pub unsafe fn foreign(
        &self,
        address: u64,
        len: usize,
        dtype: Dtype,
        owner: Owner,
    ) -> Result<Mutable> {
        // SAFETY: the caller's contract.
        unsafe {
            let block = self.foreign_block((address, len * dtype.size()), owner)?;
            Ok(Mutable::on_device(&block, len, dtype))
        }
    }

    /// The same for so many bytes at an address.
    ///
    /// # Safety
    /// As for [`DeviceBlock::foreign`].
    pub unsafe fn foreign_block(
        &self,
        place: (u64, usize),
        owner: Owner,
    ) -> Result<Arc<DeviceBlock>> {
        let context = &self.queue()?.device.context;
        context.synchronize()?;
        // SAFETY: the caller's contract.
        Ok(unsafe { DeviceBlock::foreign(context, place, owner) })
    }

    /// Gives an array all the elements of a buffer, and tells whether it could: no lease may be in the way.
    pub fn overwrite(&self, target: &mut Mutable, buffer: &Buffer) -> Result<bool> {
        if target.leases(0..usize::MAX).next().is_some() {
            return Ok(false);
        }
        let target = target.array();
        let source = Self::elements(buffer, target.is_on_device(), buffer.len()?);
        // SAFETY: the target is borrowed mutably, and no buffer looks at it.
        unsafe { self.copy(target, &source) }.map(|()| true)
    }

    /// The bits of one element of a buffer, wherever it lies.
    pub fn word_at(&self, buffer: &Buffer, offset: usize) -> Result<u64> {
        let element = Self::elements(buffer, false, buffer.len()?).part(offset..offset + 1);
        with_dtype!(element.dtype, T => Ok(self.vec_of::<T>(element)?[0].to_word()))
    }

    /// A statistic of what `prepare` makes of a buffer on the host, as a constant.
    pub fn reduce_on_cpu(
        &self,
        buffer: &Buffer,
        statistic: Statistic,
        prepare: impl FnOnce(AnyExpr<'static>) -> Result<AnyExpr<'static>>,
    ) -> Result<AnyExpr<'static>> {
        let elements = prepare(AnyExpr::input(Self::elements(buffer, false, buffer.room)))?;
        let dtype = statistic.dtype(elements.dtype());
        let fold = statistic.fold(dtype);
        let algorithm =
            Elementwise { folds: [fold].into_iter().collect(), sought: statistic.sought() };
        let mut task = Task::storing(&algorithm, &[], &[(statistic.words(&elements), fold)])?;
        let outcome = self.attempt(&mut task, Site::Cpu, Allotment::default())?;
        let word = statistic.result(dtype, outcome.summary.get()?.as_chunks().0[0], buffer.room)?;
        Ok(AnyExpr::word(word, dtype))
    }

    /// Moves whatever still needs leased elements to a copy of them.
    pub fn revoke(&self, lease: &Lease) -> Result<()> {
        lease.revoke(|array| self.copy_on(array, array.is_on_device()))
    }

    /// The address of an array's first element, for another library. All work on the GPU is over by then.
    pub fn address_of(&self, array: &Array<'_>) -> Result<usize> {
        match array.host_address() {
            Some(address) => Ok(address.expose_provenance()),
            None => {
                let address = self.queue()?.claim(array, true)?;
                self.wait_for_all().map(|()| address as usize)
            }
        }
    }

    /// Waits for all work on its GPU, other libraries' too.
    pub fn wait_for_all(&self) -> Result<()> {
        self.queue()?.device.context.synchronize()
    }

    pub fn back_up_residents(&self) -> Result<()> {
        self.shared.residents.back_up()
    }

    /// Has a profile put what follows down to the present place in the thread's program.
    pub fn mark_now(&self) {
        self.recorder().inspect(|recorder| recorder.set_mark(graph::tick()));
    }

    fn elements(buffer: &Buffer, prefers_device: bool, len: usize) -> Array<'static> {
        let [on_host, on_device] = buffer.copies();
        let copy = if prefers_device { on_device.or(on_host) } else { on_host.or(on_device) };
        // SAFETY: only tensors that borrow nothing meet a `Mutable`.
        unsafe { copy.expect("a buffer has a copy").attach() }.truncated(len)
    }

    fn copy_on(&self, array: &Array<'_>, on_device: bool) -> Result<Array<'static>> {
        if on_device { self.with_room(|| self.device_copy(array)) } else { self.host_copy(array) }
    }
}
