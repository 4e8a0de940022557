//! How a kernel reads an array through a view: from a position to coordinates, to an offset, to a load.
//!
//! The linker strings these functions together, an axis at a time. Each works on a whole group, and
//! the assembler drops the lanes that nothing uses. An offset may lie outside its array, where a view
//! is padded or the pass has ended, and then nothing is read.

#![cfg_attr(not(ptx_module = "ops"), allow(dead_code))]

use core::array::from_fn;

use crate::element::Element;
use crate::simt::memory::{self, GROUP};
use crate::simt::placeholder::{give, take, take_group};

/// A divisor, as the product and the shift that divide by it any number whose top bit is clear.
#[derive(Clone, Copy, Debug)]
pub struct Divisor {
    /// `2^(bits - 1 + shift) / divisor`, rounded up.
    pub factor: u64,
    /// The divisor's logarithm, rounded up.
    pub shift: u32,
}

impl Divisor {
    /// For numbers of so many `bits`, of which `divisor` is one, and not zero.
    pub fn new(divisor: u64, bits: u32) -> Self {
        let shift = divisor.next_power_of_two().ilog2();
        Self { factor: (1_u128 << (bits - 1 + shift)).div_ceil(divisor.into()) as u64, shift }
    }

    #[inline(always)]
    fn divide<I: Element>(self, number: I) -> u64 {
        let doubled = I::from_word(number.to_word() << 1).to_word();
        match size_of::<I>() {
            4 => (((doubled * self.factor) >> 32) as u32).wrapping_shr(self.shift).into(),
            _ => (((u128::from(doubled) * u128::from(self.factor)) >> 64) as u64)
                .wrapping_shr(self.shift),
        }
    }
}

/// `a * b + c`, wrapping.
#[inline(always)]
fn multiply_add<I: Element>(a: u64, b: u64, c: u64) -> I {
    I::from_word(a.wrapping_mul(b).wrapping_add(c))
}

/// Takes the position of a group's first element, and gives that of each.
#[inline(always)]
unsafe fn lanes<I: Element>() {
    // SAFETY: the linker passes this operand.
    let first = unsafe { take::<u64>() };
    give::<0, I>(from_fn(|lane| I::from_word(first + lane as u64)));
}

/// Takes an axis's length, its [`Divisor`] and positions. Gives the positions along the slower axes,
/// and the coordinates along this one. If `TOGETHER`, the positions are neighbours in one line.
#[inline(always)]
unsafe fn split<I: Element, const TOGETHER: bool>() {
    // SAFETY: the linker passes these operands.
    let (len, factor, shift, positions) =
        unsafe { (take::<I>(), take::<I>(), take::<u32>(), take_group::<I>()) };
    let divisor = Divisor { factor: factor.to_word(), shift };
    let slower: [u64; GROUP] =
        from_fn(|lane| divisor.divide(positions[if TOGETHER { 0 } else { lane }]));
    let back = len.to_word().wrapping_neg();
    give::<0, I>(slower.map(I::from_word));
    give::<4, I>(from_fn(|lane| multiply_add(slower[lane], back, positions[lane].to_word())));
}

/// Takes a stride, coordinates and offsets, and gives the offsets that many strides on.
#[inline(always)]
unsafe fn advance<I: Element>() {
    // SAFETY: the linker passes these operands.
    let (stride, steps, offsets) = unsafe { (take::<I>(), take_group::<I>(), take_group::<I>()) };
    give::<0, I>(from_fn(|lane| {
        multiply_add(steps[lane].to_word(), stride.to_word(), offsets[lane].to_word())
    }));
}

/// Takes the start and the length of a range, coordinates and truths. Gives which are true and in it.
#[inline(always)]
unsafe fn within<I: Element>() {
    // SAFETY: the linker passes these operands.
    let (start, len, coordinates, earlier) =
        unsafe { (take::<I>(), take::<I>(), take_group::<I>(), take_group::<bool>()) };
    let from_start = coordinates.map(|at| I::from_word(at.to_word().wrapping_sub(start.to_word())));
    give::<0, bool>(from_fn(|lane| earlier[lane] & (from_start[lane] < len)));
}

/// An array, and where a group's elements are in it.
struct Reach<T, I> {
    array: *const T,
    len: I,
    offsets: [I; GROUP],
}

impl<T: Element, I: Element> Reach<T, I> {
    /// # Safety
    /// The linker passes an array in device memory, its length and the offsets.
    #[inline(always)]
    unsafe fn take() -> Self {
        // SAFETY: the caller's contract.
        unsafe {
            Self {
                array: memory::global(take::<u64>() as *mut T),
                len: take(),
                offsets: take_group(),
            }
        }
    }

    #[inline(always)]
    fn read(&self, offset: I) -> T {
        if offset < self.len {
            // SAFETY: the element exists.
            unsafe { self.array.add(offset.to_word() as usize).read() }
        } else {
            T::default()
        }
    }
}

/// Loads elements that lie anywhere.
#[inline(always)]
unsafe fn load_each<T: Element, I: Element>() {
    // SAFETY: the linker passes the operands.
    let reach = unsafe { Reach::<T, I>::take() };
    give::<0, T>(from_fn(|lane| reach.read(reach.offsets[lane])));
}

/// Loads the one element that a whole group has.
#[inline(always)]
unsafe fn load_same<T: Element, I: Element>() {
    // SAFETY: the linker passes the operands.
    let reach = unsafe { Reach::<T, I>::take() };
    give::<0, T>([reach.read(reach.offsets[0]); GROUP]);
}

/// Loads neighbours at once. With no branch in it, a thread can have many such loads in flight.
#[inline(always)]
unsafe fn load_aligned<T: Element, I: Element>() {
    // SAFETY: the linker passes the operands. The array and the offset are aligned to a whole group, so
    // a group whose first element exists lies within one page.
    give::<0, T>(unsafe {
        let Reach { array, len, offsets: [first, ..] } = Reach::<T, I>::take();
        if first < len {
            memory::load_group(array.add(first.to_word() as usize))
        } else {
            [T::default(); GROUP]
        }
    });
}

/// Loads neighbours one by one, from one address. It has no branch either.
#[inline(always)]
unsafe fn load_run<T: Element, I: Element>() {
    // SAFETY: the linker passes the operands.
    let Reach { array, len, offsets: [start, ..] } = unsafe { Reach::<T, I>::take() };
    // A run may start just before its array.
    let signed = if size_of::<I>() == 4 {
        start.to_word() as i32 as isize
    } else {
        start.to_word() as isize
    };
    give::<0, T>(from_fn(|lane| {
        match I::from_word(start.to_word().wrapping_add(lane as u64)) < len {
            // SAFETY: the element exists.
            true => unsafe { array.wrapping_offset(signed).wrapping_add(lane).read() },
            false => T::default(),
        }
    }));
}

#[cfg(ptx_module = "ops")]
const _: () = {
    macro_rules! loads {
        ($index:ident: $($size:literal $type:ty),*) => {$(
            crate::inlined_function!(concat!("load_each_", $size, "_", stringify!($index)), load_each::<$type, $index>);
            crate::inlined_function!(concat!("load_same_", $size, "_", stringify!($index)), load_same::<$type, $index>);
            crate::inlined_function!(concat!("load_aligned_", $size, "_", stringify!($index)), load_aligned::<$type, $index>);
            crate::inlined_function!(concat!("load_run_", $size, "_", stringify!($index)), load_run::<$type, $index>);
        )*};
    }
    macro_rules! for_each_index {
        ($($index:ident)*) => {$(
            crate::inlined_function!(concat!("lanes_", stringify!($index)), lanes::<$index>);
            crate::inlined_function!(concat!("split_", stringify!($index)), split::<$index, false>);
            crate::inlined_function!(concat!("split_together_", stringify!($index)), split::<$index, true>);
            crate::inlined_function!(concat!("advance_", stringify!($index)), advance::<$index>);
            crate::inlined_function!(concat!("within_", stringify!($index)), within::<$index>);
            loads!($index: 1 u8, 2 u16, 4 u32, 8 u64);
        )*};
    }
    for_each_index!(u32 u64);
};

#[test]
fn a_divisor_divides_numbers_around_its_multiples() {
    fn check<I: Element>(bits: u32) {
        let most = (1 << (bits - 1)) - 1;
        for divisor in [1, 2, 3, 7, 510, 4096, 65_537, most / 3, most / 2 + 2, most] {
            let last = most / divisor * divisor;
            for number in [0, divisor - 1, divisor, last - 1, last, most] {
                let quotient = Divisor::new(divisor, bits).divide(I::from_word(number));
                assert_eq!(quotient, number / divisor, "{number} / {divisor}");
            }
        }
    }
    check::<u32>(32);
    check::<u64>(64);
}
