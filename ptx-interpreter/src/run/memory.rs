//! All that a launch can address, and the checks on each access.

use std::ops::Range;
use std::ptr;

use crate::alu::Scalar;
use crate::code::{Access, Code, Mask, Row, Update, WARP_SIZE, lanes, low_bits};
use crate::layout::{DYNAMIC_SHARED, Globals, Layout, window};
use crate::syntax::{Space, Type};
use crate::{Fault, FaultKind, GARBAGE, Launch};

/// An allocation or a variable. No access may span two.
#[derive(Clone, Copy)]
struct Region {
    space: Space,
    /// Its generic address.
    start: u64,
    bytes: u64,
    host: *mut u8,
    /// The distance between two threads' copies of a local variable.
    stride: usize,
}

impl Region {
    fn holds(&self, address: u64, bytes: u64) -> bool {
        let offset = address.wrapping_sub(self.start);
        offset < self.bytes && bytes <= self.bytes - offset
    }
}

pub struct Memory {
    /// In order of address.
    regions: Vec<Region>,
    /// What the regions that are not global point into.
    shared: Vec<u8>,
    _local: Vec<u8>,
    _parameters: Vec<u8>,
    changes: u64,
}

impl Memory {
    /// # Safety
    /// `globals` and `allocations` outlive it, on the terms of [`Kernel::run`](crate::Kernel::run),
    /// and the launch's parameters have the sizes of the code's.
    pub unsafe fn new(
        code: &Code,
        globals: &Globals,
        launch: &Launch,
        allocations: impl IntoIterator<Item = Range<usize>>,
    ) -> Self {
        let (threads, dynamic) =
            (launch.block.iter().product::<u32>(), launch.dynamic_shared_bytes);
        let mut shared = vec![GARBAGE; code.shared.bytes + dynamic as usize];
        let mut local = vec![GARBAGE; code.local.bytes * threads as usize];
        let mut parameters = launch.parameters.concat();

        let mut regions = vec![Region {
            space: Space::Shared,
            start: window(Space::Shared) + DYNAMIC_SHARED,
            bytes: dynamic.into(),
            host: shared.as_mut_ptr().wrapping_add(code.shared.bytes),
            stride: 0,
        }];
        let mut add = |space, layout: &Layout, host: *mut u8, stride| {
            regions.extend(layout.variables.iter().map(|variable| Region {
                space,
                start: window(space) + variable.address,
                bytes: variable.bytes as u64,
                host: host.wrapping_add(variable.offset),
                stride,
            }));
        };
        add(Space::Global, &globals.layout, globals.bytes.as_ptr().cast_mut().cast(), 0);
        add(Space::Shared, &code.shared, shared.as_mut_ptr(), 0);
        add(Space::Local, &code.local, local.as_mut_ptr(), code.local.bytes);
        add(Space::Param, &code.parameters, parameters.as_mut_ptr(), 0);
        regions.extend(allocations.into_iter().map(|range| Region {
            space: Space::Global,
            start: range.start as u64,
            bytes: range.len() as u64,
            host: ptr::with_exposed_provenance_mut(range.start),
            stride: 0,
        }));
        regions.sort_by_key(|region| region.start);
        Self { regions, shared, _local: local, _parameters: parameters, changes: 0 }
    }

    pub fn start_block(&mut self) {
        // SAFETY: these are the vector's bytes. A slice of them would void the regions' pointers.
        unsafe { self.shared.as_mut_ptr().write_bytes(GARBAGE, self.shared.len()) };
    }

    /// A count that grows whenever memory may have changed.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// Checks the address of each active lane.
    #[inline(always)]
    pub fn locate(
        &mut self,
        access: Access,
        bases: &Row,
        active: Mask,
        first_thread: usize,
    ) -> Result<Places<'_>, Fault> {
        let offset = access.offset.wrapping_add(access.space.map_or(0, window));
        let (bytes, base_mask) = (u64::from(access.bytes), low_bits(access.base_bits));
        let mut hosts = [ptr::null_mut(); WARP_SIZE];
        // Most often a warp stays within one region.
        let mut region = Region { bytes: 0, ..self.regions[0] };
        for lane in lanes(active) {
            let (address, thread) =
                ((bases[lane] & base_mask).wrapping_add(offset), first_thread + lane);
            if !region.holds(address, bytes) || address & (bytes - 1) != 0 {
                region = self.find(access, address, thread)?;
            }
            let within = (address - region.start) as usize;
            hosts[lane] = region.host.wrapping_add(thread * region.stride + within);
        }
        Ok(Places { hosts, active, access, changes: &mut self.changes })
    }

    fn find(&self, access: Access, address: u64, thread: usize) -> Result<Region, Fault> {
        let below = &self.regions[..self.regions.partition_point(|it| it.start <= address)];
        let nearest = below.last().filter(|it| access.space.is_none_or(|space| space == it.space));
        let bytes = u64::from(access.bytes);
        match nearest {
            Some(region) if region.holds(address, bytes) && address.is_multiple_of(bytes) => {
                Ok(*region)
            }
            _ => Err(bad_access(access, address, nearest, thread)),
        }
    }
}

#[cold]
fn bad_access(access: Access, address: u64, nearest: Option<&Region>, thread: usize) -> Fault {
    let space = access.space.map_or("generic".into(), |it| format!("{it:?}").to_lowercase());
    let written = address.wrapping_sub(access.space.map_or(0, window));
    let (kind, verdict) = match nearest {
        Some(region) if region.holds(address, access.bytes.into()) => {
            (FaultKind::MisalignedAddress, "misaligned".to_owned())
        }
        Some(&Region { start, bytes, .. }) => (
            FaultKind::IllegalAddress,
            format!("out of bounds: {} bytes into an array of {bytes}", address - start),
        ),
        None => (FaultKind::IllegalAddress, "out of bounds".to_owned()),
    };
    let what = format!("reaches {} bytes at {space} address {written:#x}", access.bytes);
    Fault::new(kind, format!("thread {thread} {what}, which is {verdict}"))
}

/// Where each active lane's access lies on the host. All of its bytes are inside one region.
pub struct Places<'m> {
    hosts: [*mut u8; WARP_SIZE],
    active: Mask,
    access: Access,
    changes: &'m mut u64,
}

/// Calls a method with the integer type that has the width and the sign of the access's elements.
macro_rules! with_element {
    ($places:ident.$method:ident($($argument:expr),*)) => {
        match $places.access.element {
            Type { bits: 8, is_signed: false } => $places.$method::<u8>($($argument),*),
            Type { bits: 8, is_signed: true } => $places.$method::<i8>($($argument),*),
            Type { bits: 16, is_signed: false } => $places.$method::<u16>($($argument),*),
            Type { bits: 16, is_signed: true } => $places.$method::<i16>($($argument),*),
            Type { bits: 32, is_signed: false } => $places.$method::<u32>($($argument),*),
            Type { bits: 32, is_signed: true } => $places.$method::<i32>($($argument),*),
            _ => $places.$method::<u64>($($argument),*),
        }
    };
}

impl Places<'_> {
    /// Reads the element of this number, in each lane's vector.
    pub fn load(&self, element: usize, row: &mut Row) {
        with_element!(self.load_as(element, row));
    }

    pub fn store(&mut self, element: usize, row: &Row) {
        *self.changes += 1;
        with_element!(self.store_as(element, row));
    }

    /// Updates each lane's word in turn, and returns what it held.
    pub fn update(&mut self, update: Update, operands: [&Row; 2]) -> Row {
        with_element!(self.update_as(update, operands))
    }

    fn elements<T>(&self, element: usize) -> impl Iterator<Item = (usize, *mut T)> {
        assert!((element + 1) * size_of::<T>() <= self.access.bytes as usize);
        lanes(self.active)
            .map(move |lane| (lane, self.hosts[lane].cast::<T>().wrapping_add(element)))
    }

    fn load_as<T: Scalar>(&self, element: usize, row: &mut Row) {
        for (lane, host) in self.elements::<T>(element) {
            // SAFETY: the element is inside a region, and any bits are an integer.
            row[lane] = unsafe { host.read_unaligned() }.to_word();
        }
    }

    fn store_as<T: Scalar>(&self, element: usize, row: &Row) {
        for (lane, host) in self.elements::<T>(element) {
            // SAFETY: the element is inside a region.
            unsafe { host.write_unaligned(T::from_word(row[lane])) };
        }
    }

    fn update_as<T: Scalar>(&mut self, update: Update, operands: [&Row; 2]) -> Row {
        let (mut old, mut has_changed) = ([0; WARP_SIZE], false);
        for (lane, host) in self.elements::<T>(0) {
            // SAFETY: the word is inside a region, and any bits are an integer.
            old[lane] = unsafe { host.read_unaligned() }.to_word();
            let new = update(old[lane], operands.map(|row| row[lane]));
            // SAFETY: likewise.
            unsafe { host.write_unaligned(T::from_word(new)) };
            has_changed |= new != old[lane];
        }
        *self.changes += u64::from(has_changed);
        old
    }
}
