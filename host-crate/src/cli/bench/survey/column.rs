//! Arrays on the host whose type is known at run time, so that each check is written once.

use breakeven::{Dtype, Element, Engine, Result, Tensor, with_dtype};

pub trait Column: Sync {
    fn dtype(&self) -> Dtype;

    fn len(&self) -> usize;

    /// An element's bits, with zeros above them.
    fn word(&self, index: usize) -> u64;

    /// A copy for `engine` to work on, after as many zeros as `offset` says.
    fn to_tensor(&self, engine: &Engine, on_device: bool, offset: usize)
    -> Result<Tensor<'static>>;

    /// An integer element. The greatest `u64`s wrap.
    fn integer(&self, index: usize) -> i64 {
        let spare = if self.dtype().is_signed() { 64 - 8 * self.dtype().size() } else { 0 };
        (self.word(index) << spare) as i64 >> spare
    }

    fn number(&self, index: usize) -> f64 {
        match self.dtype() {
            Dtype::F32 => f32::from_bits(self.word(index) as u32).into(),
            Dtype::F64 => f64::from_bits(self.word(index)),
            Dtype::U64 => self.word(index) as f64,
            _ => self.integer(index) as f64,
        }
    }

    /// A number that is ordered as the elements are, with NaNs equal and last. No float is negative.
    fn key(&self, index: usize) -> u64 {
        match self.dtype() {
            Dtype::F32 | Dtype::F64 if self.number(index).is_nan() => u64::MAX,
            dtype if dtype.is_signed() => self.integer(index) as u64 ^ 1 << 63,
            _ => self.word(index),
        }
    }

    fn is_nan(&self, index: usize) -> bool {
        self.dtype().is_float() && self.number(index).is_nan()
    }
}

impl<T: Element> Column for Vec<T> {
    fn dtype(&self) -> Dtype {
        T::DTYPE
    }

    fn len(&self) -> usize {
        self.len()
    }

    fn word(&self, index: usize) -> u64 {
        self[index].to_word()
    }

    fn to_tensor(
        &self,
        engine: &Engine,
        on_device: bool,
        offset: usize,
    ) -> Result<Tensor<'static>> {
        let shape = [offset + self.len()];
        let padded = || [&vec![T::default(); offset][..], self].concat();
        match (on_device, offset) {
            (false, _) => Tensor::from_vec(padded(), shape),
            (true, 0) => Tensor::from_device_vec(engine.upload(self)?, shape),
            (true, _) => Tensor::from_device_vec(engine.upload(&padded())?, shape),
        }
    }
}

pub fn download(engine: &Engine, tensor: &Tensor<'_>) -> Result<Box<dyn Column>> {
    Ok(with_dtype!(tensor.dtype()?, T => Box::new(engine.to_vec::<T>(tensor)?)))
}
