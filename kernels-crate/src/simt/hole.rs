//! Holes: comments in the PTX that the host replaces with code before the driver compiles it.
//!
//! A *skeleton* is a kernel with holes where an expression is loaded, computed and stored
//! (see [`fused`](crate::fused)). What fills them is the bodies of *pasted functions*, which
//! [`take`] their operands and [`give`] their results through holes of their own, so that no call
//! is left. A hole is a line `// hole NAME ARGUMENTS`; left unfilled, it is still valid PTX.
//!
//! A value of up to 32 bits passes in a 32-bit register, and a wider one in a 64-bit register.

use super::memory::GROUP;
use crate::element::Element;

/// Defines the pasted function `$name`, whose body `$body` takes and gives through holes.
#[doc(hidden)]
#[macro_export]
macro_rules! pasted_function {
    ($name:expr, $body:expr) => {
        const _: () = {
            #[unsafe(export_name = $name)]
            unsafe extern "C" fn pasted() {
                // SAFETY: the host pastes this body with the operands that it takes.
                unsafe { $body() }
            }
        };
    };
}

/// The next operand of a pasted function.
///
/// # Safety
/// Called before any branch of the function, once for each operand, in order.
#[inline(always)]
pub unsafe fn take<T: Element>() -> T {
    // SAFETY: the host sets the register.
    unsafe {
        if size_of::<T>() == 8 {
            let wide: u64;
            ptx!("// hole take {}", out(reg64) wide, options(nostack));
            T::from_word(wide)
        } else {
            let narrow: u32;
            ptx!("// hole take {}", out(reg32) narrow, options(nostack));
            T::from_word(narrow.into())
        }
    }
}

/// The next four operands of a pasted function.
///
/// # Safety
/// As for [`take`].
#[inline(always)]
pub(crate) unsafe fn take_group<T: Element>() -> [T; GROUP] {
    // SAFETY: the caller's contract.
    unsafe { [take(), take(), take(), take()] }
}

/// Hands over the results `FIRST..FIRST + 4` of a pasted function. The host ignores spare ones.
#[inline(always)]
pub fn give<const FIRST: usize, T: Element>(results: [T; 4]) {
    let [a, b, c, d] = results.map(T::to_word);
    // SAFETY: the host only reads the registers.
    unsafe {
        if size_of::<T>() == 8 {
            ptx!(
                "// hole give {} {} {} {} {}",
                const FIRST,
                in(reg64) a, in(reg64) b, in(reg64) c, in(reg64) d,
                options(nostack),
            )
        } else {
            ptx!(
                "// hole give {} {} {} {} {}",
                const FIRST,
                in(reg32) a as u32, in(reg32) b as u32, in(reg32) c as u32, in(reg32) d as u32,
                options(nostack),
            )
        }
    }
}

macro_rules! row_holes {
    ($($(#[$doc:meta])* $name:ident($start:ident $(, $count:ident)?);)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// The elements exist, and the row's earlier holes have run.
        #[inline(always)]
        pub(crate) unsafe fn $name<const ROW: usize>($start: usize $(, $count: u32)?) {
            // SAFETY: the caller's contract.
            unsafe {
                ptx!(
                    concat!("// hole ", stringify!($name), " {} {}" $(, " {", stringify!($count), "}")?),
                    const ROW,
                    in(reg64) $start,
                    $($count = in(reg32) $count,)?
                    options(nostack),
                )
            }
        }
    )*};
}

row_holes! {
    /// Loads the group at `index` of every input into row `ROW`. The inputs are aligned.
    load(index);
    /// As [`load`], with any alignment, and with zeros after the first `count` elements.
    load_ragged(index, count);
    /// Starts bringing the group at `index + ahead` of every input into the device's cache. A
    /// constant `ahead` lets it share the address of a [`load`] at `index`.
    prefetch(index, ahead);
    /// Computes the expressions on a row whose first element has the index `position` in the job.
    compute(position);
    /// Stores a row's results at `index` of every output. The outputs are aligned.
    store(index);
    /// As [`store`], with any alignment, and only for the first `count` elements.
    store_ragged(index, count);
    /// Adds a row's results to this thread's part of every reduction.
    absorb(position);
    /// As [`absorb`], only for the first `count` elements.
    absorb_ragged(position, count);
}

/// Row `ROW` of the result `RESULT` of the expression.
///
/// # Safety
/// The row has been computed, and that result's type has the size of `T`.
#[inline(always)]
pub(crate) unsafe fn values<T: Element, const RESULT: usize, const ROW: usize>() -> [T; GROUP] {
    // SAFETY: the host sets the registers.
    unsafe {
        if size_of::<T>() == 8 {
            let (a, b, c, d): (u64, u64, u64, u64);
            ptx!(
                "// hole values {} {} {} {} {} {}",
                const ROW, const RESULT,
                out(reg64) a, out(reg64) b, out(reg64) c, out(reg64) d,
                options(nostack),
            );
            [a, b, c, d].map(T::from_word)
        } else {
            let (a, b, c, d): (u32, u32, u32, u32);
            ptx!(
                "// hole values {} {} {} {} {} {}",
                const ROW, const RESULT,
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d,
                options(nostack),
            );
            [a, b, c, d].map(|word| T::from_word(word.into()))
        }
    }
}

/// Merges every reduction across the launch, each with the pasted function
/// [`finish`](crate::elementwise::finish).
///
/// # Safety
/// As for that function.
#[inline(always)]
pub(crate) unsafe fn finish(tree: *mut u8, results: *mut u8) {
    // SAFETY: the caller's contract.
    unsafe { ptx!("// hole finish {} {}", in(reg64) tree, in(reg64) results, options(nostack)) }
}
