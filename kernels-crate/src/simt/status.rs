//! Status words: device memory through which running blocks tell each other of their tiles.
//!
//! Every access is indivisible and reaches the memory that the whole device shares, so polling
//! sees what another block stores. None orders any other access, so a status must fit in its word.

/// A word that is loaded or stored indivisibly: `u32` or `u64`.
///
/// # Safety
/// Each method needs `address` to be aligned and in device memory, and every access to it that
/// may happen at the same time to be atomic or one of these.
pub trait StatusWord: Copy {
    /// Reads the word.
    unsafe fn load_relaxed(address: *const Self) -> Self;
    /// Writes the word.
    unsafe fn store_relaxed(address: *mut Self, word: Self);
}

macro_rules! status_words {
    ($($type:ident in $register:ident),*) => {$(
        impl StatusWord for $type {
            #[inline(always)]
            unsafe fn load_relaxed(address: *const Self) -> Self {
                let word;
                // SAFETY: the caller's contract.
                unsafe {
                    ptx!(
                        concat!("ld.relaxed.gpu.global.", stringify!($type), " {}, [{}];"),
                        out($register) word,
                        in(reg64) address,
                        options(nostack),
                    )
                };
                word
            }

            #[inline(always)]
            unsafe fn store_relaxed(address: *mut Self, word: Self) {
                // SAFETY: the caller's contract.
                unsafe {
                    ptx!(
                        concat!("st.relaxed.gpu.global.", stringify!($type), " [{}], {};"),
                        in(reg64) address,
                        in($register) word,
                        options(nostack),
                    )
                }
            }
        }
    )*};
}
status_words!(u32 in reg32, u64 in reg64);
