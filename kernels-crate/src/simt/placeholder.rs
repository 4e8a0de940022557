//! Placeholders: comments in the PTX that the host's linker replaces with code.
//!
//! A *kernel template* has placeholders where an expression is loaded, computed and stored (see
//! [`fused`](crate::fused)). The linker puts the bodies of *inlined functions* there, which
//! [`take`] their operands and [`give`] their results through placeholders of their own, so that no
//! call is left. A placeholder is a line `// placeholder NAME ARGUMENTS`, and so is valid PTX.
//!
//! A value of up to 32 bits passes in a 32-bit register, and a wider one in a 64-bit register.

use super::memory::GROUP;
use crate::element::Element;

/// Defines the inlined function `$name`, whose body `$body` takes and gives through placeholders.
#[doc(hidden)]
#[macro_export]
macro_rules! inlined_function {
    ($name:expr, $body:expr) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn inlined() {
                // SAFETY: the linker inlines this body with the operands that it takes.
                unsafe { $body() }
            }
        };
    };
}

/// The next operand of an inlined function.
///
/// # Safety
/// Called before any branch of the function, once for each operand, in order.
#[inline(always)]
pub unsafe fn take<T: Element>() -> T {
    // SAFETY: the linker sets the register.
    unsafe {
        if size_of::<T>() == 8 {
            let wide: u64;
            ptx!("// placeholder take {}", out(reg64) wide, options(nostack));
            T::from_word(wide)
        } else {
            let narrow: u32;
            ptx!("// placeholder take {}", out(reg32) narrow, options(nostack));
            T::from_word(narrow.into())
        }
    }
}

/// The next four operands of an inlined function.
///
/// # Safety
/// As for [`take`].
#[inline(always)]
pub(crate) unsafe fn take_group<T: Element>() -> [T; GROUP] {
    // SAFETY: the caller's contract.
    unsafe { [take(), take(), take(), take()] }
}

/// Hands over the results `FIRST..FIRST + 4` of an inlined function. Spare ones are ignored.
#[inline(always)]
pub fn give<const FIRST: usize, T: Element>(results: [T; 4]) {
    let [a, b, c, d] = results.map(T::to_word);
    // SAFETY: the linker only reads the registers.
    unsafe {
        if size_of::<T>() == 8 {
            ptx!(
                "// placeholder give {} {} {} {} {}",
                const FIRST,
                in(reg64) a, in(reg64) b, in(reg64) c, in(reg64) d,
                options(nostack),
            )
        } else {
            ptx!(
                "// placeholder give {} {} {} {} {}",
                const FIRST,
                in(reg32) a as u32, in(reg32) b as u32, in(reg32) c as u32, in(reg32) d as u32,
                options(nostack),
            )
        }
    }
}

macro_rules! row_placeholders {
    ($($(#[$doc:meta])* $name:ident($start:ident $(, $count:ident)?);)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The elements exist, and the row's earlier placeholders have run.
        #[inline(always)]
        pub(crate) unsafe fn $name<const ROW: usize>($start: usize $(, $count: u32)?) {
            // SAFETY: the caller's contract.
            unsafe {
                ptx!(
                    concat!(
                        "// placeholder ", stringify!($name), " {} {}"
                        $(, " {", stringify!($count), "}")?
                    ),
                    const ROW,
                    in(reg64) $start,
                    $($count = in(reg32) $count,)?
                    options(nostack),
                )
            }
        }
    )*};
}

row_placeholders! {
    /// Loads the group at `index` of every input into row `ROW`. The inputs are aligned.
    load(index);
    /// As [`load`], with any alignment, and with zeros after the first `count` elements.
    load_partial(index, count);
    /// Starts bringing the group at `index + ahead` of every input into the device's cache. A
    /// constant `ahead` lets it share the address of a [`load`] at `index`.
    prefetch(index, ahead);
    /// Finds what depends on the index in the job of a row's first element: the elements' own
    /// indices, and the elements of every view.
    locate(position);
    /// Stores a row's results at `index` of every output. The outputs are aligned.
    store(index);
    /// As [`store`], with any alignment, and only for the first `count` elements.
    store_partial(index, count);
    /// Stores at `index` each result that has one element for a line, unless `count` is zero.
    store_line(index, count);
    /// Adds a row's results to this thread's part of every reduction.
    absorb(position);
    /// As [`absorb`], only for the first `count` elements.
    absorb_partial(position, count);
}

/// States how many registers a thread of the template needs with a short expression, where the assembler would
/// allow too few.
#[inline(always)]
pub(crate) fn allow_registers<const COUNT: usize>() {
    // SAFETY: it becomes no code.
    unsafe { ptx!("// placeholder registers {}", const COUNT, options(nostack)) }
}

/// Begins a walk from the job's element `top` in steps of `stride`. A view whose rows fit the stride does its
/// divisions here, and not at each step, and what is the same at every step is computed here.
#[inline(always)]
pub(crate) fn begin_walk(top: usize, stride: usize) {
    // SAFETY: it only sets registers of the linker's.
    unsafe {
        ptx!("// placeholder begin_walk {} {}", in(reg64) top, in(reg64) stride, options(nostack))
    }
}

/// As [`locate`], for the `position` that so many `steps` of the walk reach.
///
/// # Safety
/// As for that, after [`begin_walk`].
#[inline(always)]
pub(crate) unsafe fn locate_on_walk<const ROW: usize>(position: usize, steps: usize) {
    // SAFETY: the caller's contract.
    unsafe {
        ptx!("// placeholder locate_on_walk {} {} {}", const ROW, in(reg64) position, in(reg64) steps, options(nostack))
    }
}

/// Computes the expressions on a row.
///
/// # Safety
/// It has been loaded and located.
#[inline(always)]
pub(crate) unsafe fn compute<const ROW: usize>() {
    // SAFETY: the caller's contract.
    unsafe { ptx!("// placeholder compute {}", const ROW, options(nostack)) }
}

/// Computes the expressions on all rows together, with reductions across the `2^threads_log2`
/// threads that share a line.
///
/// # Safety
/// Every thread of the block calls it, with all of its rows loaded and located.
#[inline(always)]
pub(crate) unsafe fn compute_lines(threads_log2: u32) {
    // SAFETY: the caller's contract.
    unsafe { ptx!("// placeholder compute_lines {}", in(reg32) threads_log2, options(nostack)) }
}

/// [`compute_lines`] in three parts, for expressions that use no total but at their end. This one comes first.
#[inline(always)]
pub(crate) fn begin_lines() {
    // SAFETY: it only sets registers of the linker's.
    unsafe { ptx!("// placeholder begin_lines", options(nostack)) }
}

/// Computes row 0, and adds it to the thread's totals.
///
/// # Safety
/// It has been loaded and located.
#[inline(always)]
pub(crate) unsafe fn absorb_lines() {
    // SAFETY: the caller's contract.
    unsafe { ptx!("// placeholder absorb_lines", options(nostack)) }
}

/// Merges the totals of a line's threads, and computes what follows from them.
///
/// # Safety
/// Every thread of the block calls it, after at least one [`absorb_lines`].
#[inline(always)]
pub(crate) unsafe fn end_lines(threads_log2: u32) {
    // SAFETY: the caller's contract.
    unsafe { ptx!("// placeholder end_lines {}", in(reg32) threads_log2, options(nostack)) }
}

/// Row `ROW` of the result `RESULT` of the expression.
///
/// # Safety
/// The row has been computed, and that result's type has the size of `T`.
#[inline(always)]
pub(crate) unsafe fn values<T: Element, const RESULT: usize, const ROW: usize>() -> [T; GROUP] {
    // SAFETY: the linker sets the registers.
    unsafe {
        if size_of::<T>() == 8 {
            let (a, b, c, d): (u64, u64, u64, u64);
            ptx!(
                "// placeholder values {} {} {} {} {} {}",
                const ROW, const RESULT,
                out(reg64) a, out(reg64) b, out(reg64) c, out(reg64) d,
                options(nostack),
            );
            [a, b, c, d].map(T::from_word)
        } else {
            let (a, b, c, d): (u32, u32, u32, u32);
            ptx!(
                "// placeholder values {} {} {} {} {} {}",
                const ROW, const RESULT,
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                options(nostack),
            );
            [a, b, c, d].map(|word| T::from_word(word.into()))
        }
    }
}

/// Merges every reduction across the launch, each with the inlined function
/// [`finish`](crate::elementwise::finish).
///
/// # Safety
/// As for that function.
#[inline(always)]
pub(crate) unsafe fn finish(tree: *mut u8, results: *mut u8) {
    // SAFETY: the caller's contract.
    unsafe {
        ptx!("// placeholder finish {} {}", in(reg64) tree, in(reg64) results, options(nostack))
    }
}
