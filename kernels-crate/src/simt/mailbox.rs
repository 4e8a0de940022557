//! Words of device memory through which running blocks pass messages to each other.
//!
//! Every access is indivisible and reaches the memory that the whole device shares, so polling
//! sees what another block stores. A message that fits in a word needs only the relaxed forms.

/// A word that is loaded or stored indivisibly: `u32` or `u64`.
///
/// # Safety
/// Each method needs `mailbox` to be aligned and in device memory, and every access to it that
/// may happen at the same time to be atomic or one of these.
#[expect(clippy::missing_safety_doc, reason = "the methods share the contract above")]
pub trait Mail: Copy {
    /// Reads the word, in no order with this thread's other accesses.
    unsafe fn load_relaxed(mailbox: *const Self) -> Self;
    /// Reads the word; later accesses see all that came before its release.
    unsafe fn load_acquire(mailbox: *const Self) -> Self;
    /// Writes the word, in no order with this thread's other accesses.
    unsafe fn store_relaxed(mailbox: *mut Self, word: Self);
    /// Writes the word after all of this thread's earlier accesses.
    unsafe fn store_release(mailbox: *mut Self, word: Self);
}

macro_rules! mail {
    ($($type:ident in $register:ident),*) => {$(
        impl Mail for $type {
            mail!(@load load_relaxed, "relaxed", $type, $register);
            mail!(@load load_acquire, "acquire", $type, $register);
            mail!(@store store_relaxed, "relaxed", $type, $register);
            mail!(@store store_release, "release", $type, $register);
        }
    )*};
    (@load $name:ident, $order:literal, $type:ident, $register:ident) => {
        #[inline(always)]
        unsafe fn $name(mailbox: *const Self) -> Self {
            let word;
            // SAFETY: the caller's contract.
            unsafe {
                ptx!(
                    concat!("ld.", $order, ".gpu.global.", stringify!($type), " {}, [{}];"),
                    out($register) word,
                    in(reg64) mailbox,
                    options(nostack),
                )
            };
            word
        }
    };
    (@store $name:ident, $order:literal, $type:ident, $register:ident) => {
        #[inline(always)]
        unsafe fn $name(mailbox: *mut Self, word: Self) {
            // SAFETY: the caller's contract.
            unsafe {
                ptx!(
                    concat!("st.", $order, ".gpu.global.", stringify!($type), " [{}], {};"),
                    in(reg64) mailbox,
                    in($register) word,
                    options(nostack),
                )
            }
        }
    };
}
mail!(u32 in reg32, u64 in reg64);

/// Suspends the thread for between none and twice `nanoseconds`, so that it polls less often.
#[inline(always)]
pub fn sleep(nanoseconds: u32) {
    // SAFETY: sleeping touches no memory.
    unsafe { ptx!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) }
}
