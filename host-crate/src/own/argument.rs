//! What a whole kernel takes, and what may be passed for it.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::driver::DeviceBlock;
use crate::memory::{Array, DeviceSlice, DeviceSliceMut, DeviceVec, Queue, Source, Target};
use crate::{Element, Engine, Result, Tensor};

/// The type of a kernel's parameter.
///
/// | Parameter | Argument |
/// |---|---|
/// | `*const T` | `&DeviceVec<T>`, a [`DeviceSlice`], `&Tensor`, or a device address |
/// | `*mut T` | `&mut DeviceVec<T>`, a [`DeviceSliceMut`], or a device address |
/// | `&[T]`, of a Rust kernel | `&DeviceVec<T>`, a [`DeviceSlice`] or `&Tensor` |
/// | An [`Element`], `usize`, `isize` or [`ByValue`] | A value of that type |
///
/// A [`Tensor`] of `T`s is computed into device memory, in row-major order. [`Tensor::from_device_vec`]
/// takes a kernel's output back.
pub trait Parameter: Copy + Sealed {}

/// What can be passed for the parameter `P`; see [`Parameter`].
pub trait Argument<P: Parameter> {
    #[doc(hidden)]
    fn pass(self, passed: &mut Passed, queue: QueueRef<'_>) -> Result<()>;
}

/// A tuple of up to twelve [`Parameter`]s.
pub trait Parameters: Sealed {
    #[doc(hidden)]
    const SIZES: &'static [usize];
}

/// A tuple with an [`Argument`] for each of the parameters `P`.
pub trait Arguments<P: Parameters> {
    #[doc(hidden)]
    fn pass_all(self, passed: &mut Passed, queue: QueueRef<'_>) -> Result<()>;
}

/// A `repr(C)` structure that a kernel takes by value.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ByValue<T>(pub T);

pub trait Sealed {}

/// The stream that arrays are claimed for. Other crates cannot name it, and so cannot implement
/// the traits that take it.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "users never hold one")]
pub struct QueueRef<'q>(&'q Queue, &'q Engine);

/// The bytes of an argument, which may include padding.
type Value = SmallVec<[MaybeUninit<u64>; 2]>;

/// The arguments of one launch.
#[derive(Default)]
#[expect(missing_debug_implementations, reason = "users never hold one")]
pub struct Passed {
    values: SmallVec<[Value; 8]>,
    /// The memory of each array, and whether it is written.
    pub(super) blocks: SmallVec<[(Arc<DeviceBlock>, bool); 4]>,
}

impl Passed {
    /// Takes `arguments`, and claims their arrays for `engine`'s stream.
    pub(super) fn of<P: Parameters>(arguments: impl Arguments<P>, engine: &Engine) -> Result<Self> {
        let mut passed = Self::default();
        arguments.pass_all(&mut passed, QueueRef(engine.queue()?, engine))?;
        Ok(passed)
    }

    /// A pointer to each value, as the driver wants them.
    pub(super) fn pointers(&self) -> SmallVec<[*const c_void; 8]> {
        self.values.iter().map(|value| value.as_ptr().cast()).collect()
    }

    fn push<V: Copy>(&mut self, value: V) {
        let mut words: Value = smallvec![MaybeUninit::uninit(); size_of::<V>().div_ceil(8)];
        // SAFETY: the words have room for it.
        unsafe { ptr::write_unaligned(words.as_mut_ptr().cast(), value) };
        self.values.push(words);
    }

    fn claim(&mut self, array: &Array<'_>, writes: bool, queue: QueueRef<'_>) -> Result<u64> {
        self.blocks.extend(array.device_block().map(|(block, _)| (block.clone(), writes)));
        queue.0.claim(array, writes)
    }
}

macro_rules! plain_parameters {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        impl<$($generics)*> Sealed for $type {}
        impl<$($generics)*> Parameter for $type {}
        impl<$($generics)*> Argument<$type> for $type {
            fn pass(self, passed: &mut Passed, _: QueueRef<'_>) -> Result<()> {
                passed.push(self);
                Ok(())
            }
        }
    )*};
}

plain_parameters! {
    [] bool; [] u8; [] i8; [] u16; [] i16; [] u32; [] i32; [] u64; [] i64; [] f32; [] f64;
    [] usize; [] isize;
    [T] *const T;
    [T] *mut T;
    [T: Copy] ByValue<T>;
}

impl<T: Element> Sealed for &[T] {}
impl<T: Element> Parameter for &[T] {}

macro_rules! array_arguments {
    ($($array:ty => $parameter:ty: $Role:ident, $writes:literal, $value:expr;)*) => {$(
        impl<T: Element> Argument<$parameter> for $array {
            fn pass(self, passed: &mut Passed, queue: QueueRef<'_>) -> Result<()> {
                let array = &$Role::from(self).array;
                let address = passed.claim(array, $writes, queue)?;
                passed.push($value(address, array.len));
                Ok(())
            }
        }
    )*};
}

array_arguments! {
    &DeviceVec<T> => *const T: Source, false, pointer;
    DeviceSlice<'_, T> => *const T: Source, false, pointer;
    &DeviceVec<T> => &[T]: Source, false, slice;
    DeviceSlice<'_, T> => &[T]: Source, false, slice;
    &mut DeviceVec<T> => *mut T: Target, true, pointer;
    DeviceSliceMut<'_, T> => *mut T: Target, true, pointer;
}

macro_rules! tensor_arguments {
    ($($parameter:ty),*) => {$(
        impl<T: Element> Argument<$parameter> for &Tensor<'_> {
            fn pass(self, passed: &mut Passed, queue: QueueRef<'_>) -> Result<()> {
                Argument::<$parameter>::pass(&queue.1.to_device::<T>(self)?, passed, queue)
            }
        }
    )*};
}
tensor_arguments!(*const T, &[T]);

fn pointer(address: u64, _: usize) -> u64 {
    address
}

/// As the compiler that built the kernel lays a slice out.
fn slice(address: u64, len: usize) -> *const [u8] {
    ptr::slice_from_raw_parts(address as *const u8, len)
}

macro_rules! tuples {
    (@one $($position:tt $P:ident $A:ident)*) => {
        impl<$($P: Parameter),*> Sealed for ($($P,)*) {}

        impl<$($P: Parameter),*> Parameters for ($($P,)*) {
            const SIZES: &'static [usize] = &[$(size_of::<$P>()),*];
        }

        impl<$($P: Parameter, $A: Argument<$P>),*> Arguments<($($P,)*)> for ($($A,)*) {
            fn pass_all(self, _passed: &mut Passed, _queue: QueueRef<'_>) -> Result<()> {
                $(self.$position.pass(_passed, _queue)?;)*
                Ok(())
            }
        }
    };
    ([$($done:tt)*] $($position:tt $P:ident $A:ident $(, $($rest:tt)*)?)?) => {
        tuples!(@one $($done)*);
        tuples!(@more [$($done)*] $($position $P $A; $($($rest)*)?)?);
    };
    (@more [$($done:tt)*]) => {};
    (@more [$($done:tt)*] $position:tt $P:ident $A:ident; $($rest:tt)*) => {
        tuples!([$($done)* $position $P $A] $($rest)*);
    };
}
tuples!([] 0 P0 A0, 1 P1 A1, 2 P2 A2, 3 P3 A3, 4 P4 A4, 5 P5 A5, 6 P6 A6, 7 P7 A7, 8 P8 A8, 9 P9 A9,
    10 P10 A10, 11 P11 A11);

/// Addresses, for kernels that take them inside a structure, and for other CUDA libraries.
///
/// Work that is queued next on `engine`'s stream may use the address. Work on any other stream
/// starts after [`Engine::wait`], and has ended before the vector is used again or dropped.
/// Each call fails if `engine` uses another GPU, or has lost its own.
impl<T: Element> DeviceVec<T> {
    /// Where its first element lies in the GPU's memory, for work that only reads.
    pub fn device_address(&self, engine: &Engine) -> Result<*const T> {
        engine.queue()?.read(self)
    }

    /// Where its first element lies in the GPU's memory, for work that writes.
    pub fn device_address_mut(&mut self, engine: &Engine) -> Result<*mut T> {
        engine.queue()?.write(self)
    }
}
