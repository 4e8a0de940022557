//! Vector instructions, chosen when the program runs.

use crate::program::Width;

/// Runs `work` compiled for the widest vectors that this processor has.
///
/// Only code inlined into it gains: mark the closure, and what it calls, `#[inline(always)]`.
#[inline(always)]
pub fn vectorized<R>(work: impl FnOnce() -> R) -> R {
    with_width(Width::Widest, work)
}

/// As [`std::array::from_fn`], which is not always inlined, and then gains nothing from being [`vectorized`].
#[inline(always)]
pub fn unrolled<T: Copy + Default, const N: usize>(element: impl Fn(usize) -> T) -> [T; N] {
    let mut elements = [T::default(); N];
    for (index, place) in elements.iter_mut().enumerate() {
        *place = element(index);
    }
    elements
}

/// Stores the change of each element, by a [`vectorized`] loop.
pub fn convert<F: Copy, T>(from: &[F], to: &mut [T], change: impl Fn(F) -> T) {
    vectorized(
        #[inline(always)]
        move || {
            for (to, &from) in to.iter_mut().zip(from) {
                *to = change(from);
            }
        },
    );
}

/// Whether the widest vectors are at least AVX2's.
pub fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return !matches!(*x86::LEVEL, x86::Level::Baseline);
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether they are AVX-512's, of which there are also twice as many.
pub fn has_wide_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return matches!(*x86::LEVEL, x86::Level::Avx512);
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Whether Intel made this processor.
pub fn is_intel() -> bool {
    #[cfg(target_arch = "x86_64")]
    return *x86::IS_INTEL;
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// As [`vectorized`], with a limit.
#[inline(always)]
pub fn with_width<R>(_width: Width, work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    match (_width, &*x86::LEVEL) {
        (_, x86::Level::Baseline) => {}
        // SAFETY: the processor has every feature that the function enables.
        (Width::Widest, x86::Level::Avx512) => return unsafe { x86::with_avx512(work) },
        // SAFETY: likewise; AVX-512 implies the rest.
        _ => return unsafe { x86::with_avx2(work) },
    }
    work()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::sync::LazyLock;

    pub static IS_INTEL: LazyLock<bool> =
        LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu");

    pub enum Level {
        Avx512,
        Avx2,
        Baseline,
    }

    macro_rules! levels {
        ($($level:ident, $function:ident: [$($feature:tt)*];)*) => {
            pub static LEVEL: LazyLock<Level> = LazyLock::new(|| {
                $(if $(is_x86_feature_detected!($feature))&&* {
                    return Level::$level;
                })*
                Level::Baseline
            });

            $(
                $(#[target_feature(enable = $feature)])*
                pub fn $function<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
            )*
        };
    }

    levels! {
        Avx512, with_avx512: ["avx512f" "avx512bw" "avx512dq" "avx512vl" "bmi1" "bmi2" "lzcnt" "popcnt"];
        Avx2, with_avx2: ["avx2" "fma" "bmi1" "bmi2" "lzcnt" "popcnt"];
    }
}
