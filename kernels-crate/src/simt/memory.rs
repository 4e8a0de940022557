//! Device memory: wide accesses, and prefetching.

use crate::element::Element;

/// Elements that one thread loads or stores at once.
pub const GROUP: usize = 4;

macro_rules! aligned {
    ($($name:ident = $bytes:literal),*) => {$(
        #[derive(Clone, Copy)]
        #[repr(C, align($bytes))]
        struct $name<T, const N: usize = GROUP>([T; N]);
    )*};
}
aligned!(Align4 = 4, Align8 = 8, Align16 = 16);

/// The alignment that [`load_group`] and [`store_group`] need for elements of `size` bytes.
pub const fn group_alignment(size: usize) -> usize {
    if size < 4 { GROUP * size } else { 16 }
}

/// Loads a group with as few instructions as its width allows. The size of `T` is a power of two.
///
/// # Safety
/// `first` points to [`GROUP`] readable elements, aligned to [`group_alignment`].
#[inline(always)]
pub unsafe fn load_group<T: Copy>(first: *const T) -> [T; GROUP] {
    const { assert!(size_of::<T>().is_power_of_two(), "a group must fill its aligned bytes") };
    // SAFETY: the caller's contract; each wrapper has the group's size.
    unsafe {
        match size_of::<T>() {
            1 => first.cast::<Align4<T>>().read().0,
            2 => first.cast::<Align8<T>>().read().0,
            _ => first.cast::<Align16<T>>().read().0,
        }
    }
}

/// Stores a group with as few instructions as its width allows. The size of `T` is a power of two.
///
/// # Safety
/// `first` points to [`GROUP`] writable elements, aligned to [`group_alignment`].
#[inline(always)]
pub unsafe fn store_group<T: Copy>(first: *mut T, group: [T; GROUP]) {
    const { assert!(size_of::<T>().is_power_of_two(), "a group must fill its aligned bytes") };
    // SAFETY: the caller's contract; each wrapper has the group's size.
    unsafe {
        match size_of::<T>() {
            1 => first.cast::<Align4<T>>().write(Align4(group)),
            2 => first.cast::<Align8<T>>().write(Align8(group)),
            _ => first.cast::<Align16<T>>().write(Align16(group)),
        }
    }
}

/// Loads two elements of 4 or 8 bytes with one instruction.
///
/// # Safety
/// They are readable, and aligned to their size together.
#[inline(always)]
pub(crate) unsafe fn load_pair<T: Copy>(first: *const T) -> [T; 2] {
    // SAFETY: the caller's contract; each wrapper has the pair's size.
    unsafe {
        match size_of::<T>() {
            4 => first.cast::<Align8<T, 2>>().read().0,
            _ => first.cast::<Align16<T, 2>>().read().0,
        }
    }
}

/// Stores two elements of 4 or 8 bytes with one instruction.
///
/// # Safety
/// They are writable, and aligned to their size together.
#[inline(always)]
pub(crate) unsafe fn store_pair<T: Copy>(first: *mut T, pair: [T; 2]) {
    // SAFETY: the caller's contract; each wrapper has the pair's size.
    unsafe {
        match size_of::<T>() {
            4 => first.cast::<Align8<T, 2>>().write(Align8(pair)),
            _ => first.cast::<Align16<T, 2>>().write(Align16(pair)),
        }
    }
}

/// Stores the first `count` elements of a group, one by one. The compiler would merge plain stores with a
/// [`store_group`] on another branch, and cut that up.
///
/// # Safety
/// `first` has room for them, in device memory.
#[inline(always)]
pub(crate) unsafe fn store_some<T: Element>(first: *mut T, group: [T; GROUP], count: usize) {
    for (lane, element) in group.into_iter().enumerate() {
        if lane < count {
            // SAFETY: the caller's contract.
            unsafe { store_scattered(first.add(lane), element) };
        }
    }
}

/// Starts bringing what `pointer` points to into the cache that the whole device shares.
///
/// # Safety
/// `pointer` is to device or pinned memory.
#[inline(always)]
pub unsafe fn prefetch<T>(pointer: *const T) {
    // SAFETY: the caller's contract.
    unsafe { ptx!("prefetch.global.L2 [{}];", in(reg64) pointer, options(nostack)) }
}

/// The same pointer, marked for the compiler as one into device memory.
///
/// A pointer inside a kernel's argument could be to any kind of memory, and each access through
/// it would have to find out which.
///
/// # Safety
/// `pointer` is to device or pinned memory, not to shared memory or the stack.
#[inline(always)]
pub(crate) unsafe fn global<T>(pointer: *mut T) -> *mut T {
    let marked: *mut T;
    // SAFETY: converts an address there and back.
    unsafe {
        ptx!(
            "cvta.to.global.u64 {0}, {1}; cvta.global.u64 {0}, {0};",
            out(reg64) marked,
            in(reg64) pointer,
            options(pure, readonly, nostack),
        )
    };
    #[cfg(target_arch = "nvptx64")]
    // SAFETY: the caller's contract.
    unsafe {
        core::hint::assert_unchecked(super::is_global(marked.cast()))
    };
    marked
}

/// Counts an arrival at `counter`, and tells whether it is the last of `expected`.
///
/// The last to arrive sees what the others wrote before they did, and leaves the counter at zero
/// for the next launch.
///
/// # Safety
/// `counter` is in device memory, and was zero before the first arrival.
#[inline(always)]
pub(crate) unsafe fn arrives_last(counter: *mut u32, expected: u32) -> bool {
    let earlier: u32;
    // SAFETY: the caller's contract.
    unsafe {
        ptx!(
            "atom.acq_rel.gpu.global.inc.u32 {}, [{}], {};",
            out(reg32) earlier,
            in(reg64) counter,
            in(reg32) expected - 1,
            options(nostack),
        )
    };
    earlier == expected - 1
}

/// Stores an element in device memory.
///
/// The compiler loses track of what [`global`] told it when an address is
/// made from an index that was itself loaded.
///
/// # Safety
/// `target` is writable, aligned and in device memory.
#[inline(always)]
pub(crate) unsafe fn store_scattered<T: Element>(target: *mut T, element: T) {
    macro_rules! store {
        ($type:ident in $register:ident, $word:expr) => {
            ptx!(
                concat!("st.global.", stringify!($type), " [{}], {};"),
                in(reg64) target,
                in($register) $word,
                options(nostack),
            )
        };
    }
    let word = element.to_word();
    // SAFETY: the caller's contract.
    unsafe {
        match size_of::<T>() {
            1 => store!(u8 in reg32, word as u32),
            2 => store!(u16 in reg32, word as u32),
            4 => store!(u32 in reg32, word as u32),
            _ => store!(u64 in reg64, word),
        }
    }
}

/// Stores the low `size` bytes of a word in device memory: 1, 2, 4 or 8, or else none.
///
/// # Safety
/// As for [`store_scattered`], with an element of that size.
#[inline(always)]
pub(crate) unsafe fn store_low_bytes(target: *mut u8, size: usize, word: u64) {
    // SAFETY: the caller's contract.
    unsafe {
        match size {
            8 => store_scattered(target.cast(), word),
            4 => store_scattered(target.cast(), word as u32),
            2 => store_scattered(target.cast(), word as u16),
            1 => store_scattered(target, word as u8),
            _ => {}
        }
    }
}
