//! Elements on a grid, kept as their file stores them.

use std::fmt;

use rayon::prelude::*;

use super::buffer::{Bytes, Elements, Room, numbers_in};
use super::{Grid, Order, Threshold, reorder};
use crate::memory::scratch::{Buffer, Scratch};
use crate::{
    AnyExpr, Dtype, Element, Engine, Error, Expr, Op, Placement, Result, input, with_dtype,
};

/// Elements that are decoded at a time.
const PIECE_LEN: usize = 1 << 18;

/// How one element is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Encoding {
    /// The type of the element once it is decoded.
    pub dtype: Dtype,
    /// Whether an `f32` is stored as a 16-bit float.
    pub half: bool,
    /// Whether the byte order is not this machine's.
    pub swapped: bool,
}

impl Encoding {
    pub fn native(dtype: Dtype) -> Self {
        Self { dtype, half: false, swapped: false }
    }

    pub fn new(dtype: Dtype, big_endian: bool) -> Self {
        let swapped = dtype.size() > 1 && big_endian != cfg!(target_endian = "big");
        Self { swapped, ..Self::native(dtype) }
    }

    /// Bytes in one stored element.
    pub fn width(self) -> usize {
        if self.half { 2 } else { self.dtype.size() }
    }
}

/// What a file's stored numbers mean: `stored * slope + intercept`, in `f64`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scale {
    /// Finite and never 0. If it is negative, larger stored numbers mean smaller values.
    pub slope: f64,
    /// Finite.
    pub intercept: f64,
}

impl Scale {
    /// `None` for a scale that changes nothing, and for a slope of 0 or NaN, by which files say
    /// that they have none.
    pub(crate) fn stated(slope: f64, intercept: f64) -> Option<Self> {
        let intercept = if intercept.is_finite() { intercept } else { 0.0 };
        let scales = slope.is_finite() && slope != 0.0 && (slope, intercept) != (1.0, 0.0);
        scales.then_some(Self { slope, intercept })
    }
}

/// Elements of a type known at run time, on a [`Grid`].
///
/// The elements stay as their file stores them, and where possible in the file. Clones share them.
///
/// ```
/// use breakeven::Engine;
/// use breakeven::volume::{Array, Grid, Order};
///
/// let rows = Array::new(Grid::new(&[2, 3], Order::C)?, vec![1_u8, 2, 3, 4, 5, 6])?;
/// assert_eq!(Engine::new().sum(rows.values().typed::<u8>()?)?, 21);
/// let columns = rows.in_order(Order::Fortran)?;
/// assert_eq!(columns.stored_slice::<u8>(), Some(&[1, 4, 2, 5, 3, 6][..]));
/// # Ok::<(), breakeven::Error>(())
/// ```
#[derive(Clone)]
pub struct Array {
    grid: Grid,
    bytes: Bytes,
    encoding: Encoding,
    pub(crate) scale: Option<Scale>,
    /// The least and the greatest stored number that marks a voxel as outside the image.
    pub(crate) padding: Option<[f64; 2]>,
    pub(crate) warnings: Vec<String>,
}

impl Array {
    /// An array of `elements`, which lie in the grid's order.
    ///
    /// # Errors
    /// If the grid has another number of elements.
    pub fn new<T: Element>(grid: Grid, elements: Vec<T>) -> Result<Self> {
        grid.check_len(elements.len())?;
        Ok(Self::from_bytes(grid, Bytes::new(Elements(elements)), Encoding::native(T::DTYPE)))
    }

    /// An array of zeros that `fill` then writes. It lies in a scratch file if it is large.
    ///
    /// # Errors
    /// If there is no room for it, or `fill` fails.
    pub fn filled<T: Element>(
        grid: Grid,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Self> {
        let buffer = Buffer::zeroed(grid.len() * size_of::<T>()).map_err(no_room)?;
        let mut room = Room::new(buffer);
        fill(room.as_mut_slice())?;
        Ok(Self::from_bytes(grid, Bytes::new(room.into_buffer()), Encoding::native(T::DTYPE)))
    }

    /// `bytes` must fill the grid, and be aligned.
    pub(crate) fn from_bytes(grid: Grid, bytes: Bytes, encoding: Encoding) -> Self {
        assert_eq!(bytes.len(), grid.len() * encoding.width());
        Self { grid, bytes, encoding, scale: None, padding: None, warnings: Vec::new() }
    }

    /// The shape, order and geometry.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// The type of the values: `f64` if there is a [`scale`](Self::scale), and else the stored type.
    pub fn dtype(&self) -> Dtype {
        if self.scale.is_some() { Dtype::F64 } else { self.stored_dtype() }
    }

    /// The type of the elements before any scaling. 16-bit floats count as `f32`.
    pub fn stored_dtype(&self) -> Dtype {
        self.encoding.dtype
    }

    /// The file's slope and intercept, unless they change nothing.
    pub fn scale(&self) -> Option<Scale> {
        self.scale
    }

    /// What was odd about the file, though not enough to refuse it.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The values, in the grid's order. They are decoded and scaled within whatever pass uses
    /// them, so only the stored bytes are ever moved.
    pub fn values(&self) -> AnyExpr<'_> {
        let stored = self.stored_values();
        let Some(Scale { slope, intercept }) = self.scale else { return stored };
        (Expr::<f64>::new(stored.cast(Dtype::F64)) * slope + intercept).into()
    }

    /// Whether each value is padding, if the file declares any. A CT scanner pads the corners that
    /// lie outside its round field of view.
    pub fn is_padding(&self) -> Option<Expr<'_, bool>> {
        let [least, greatest] = self.padding?;
        Some(Threshold::Between(least.into(), greatest.into()).mask(&self.stored_values()))
    }

    /// The values before any scaling.
    pub(crate) fn stored_values(&self) -> AnyExpr<'_> {
        let Encoding { dtype, half, swapped } = self.encoding;
        match (dtype, half, swapped) {
            // A file's bools may be any byte.
            (Dtype::Bool, ..) => self.words::<u8>().ne(0_u8).into(),
            (_, true, _) => Expr::apply::<f32, 1>(Op::HalfToFloat, [self.words::<u16>()]).into(),
            (.., false) => with_dtype!(dtype, T => input(numbers_in::<T>(&self.bytes)).into()),
            (.., true) => {
                let words: AnyExpr = match dtype.size() {
                    2 => self.words::<u16>().into(),
                    4 => self.words::<u32>().into(),
                    _ => self.words::<u64>().into(),
                };
                words.reinterpret(dtype).expect("the words are as wide as the elements")
            }
        }
    }

    /// The bits of each element, in this machine's byte order.
    fn words<T: Element>(&self) -> Expr<'_, T> {
        let words = input(numbers_in::<T>(&self.bytes));
        if self.encoding.swapped { Expr::apply(Op::SwapBytes, [words]) } else { words }
    }

    /// The elements before any scaling, if they lie in memory as numbers of type `T`. Bools, 16-bit
    /// floats and numbers of the other byte order do not.
    pub fn stored_slice<T: Element>(&self) -> Option<&[T]> {
        let plain = self.encoding == Encoding::native(T::DTYPE) && T::DTYPE != Dtype::Bool;
        plain.then(|| numbers_in(&self.bytes))
    }

    /// The same values, as numbers that [`stored_slice`](Self::stored_slice) can give. Bools become
    /// `u8`. Elements that have to change go to a scratch file, unless they are few.
    ///
    /// # Errors
    /// If there is no room for that file.
    pub fn decoded(&self) -> Result<Self> {
        let is_bool = self.stored_dtype() == Dtype::Bool;
        let encoding = Encoding::native(if is_bool { Dtype::U8 } else { self.stored_dtype() });
        let are_bits = |bytes: &[u8]| bytes.iter().fold(0, |all, byte| all | byte) <= 1;
        if self.encoding == encoding
            || is_bool
                && crate::parallel::in_pool(|| self.bytes.par_chunks(PIECE_LEN).all(are_bits))
        {
            return Ok(Self { encoding, ..self.clone() });
        }
        let (engine, len) = (Engine::new().on(Placement::Cpu), self.grid.len());
        let decode = |start: usize| {
            let piece =
                self.view(Grid::new(&[PIECE_LEN.min(len - start)], Order::C)?, start, &[1])?;
            let values = piece.stored_values().cast(encoding.dtype);
            with_dtype!(encoding.dtype, T => {
                engine.eval(values.typed::<T>()?).map(|elements| Bytes::new(Elements(elements)))
            })
        };
        let bytes = if len <= PIECE_LEN {
            decode(0)?
        } else {
            let mut scratch = Scratch::new().map_err(no_room)?;
            for start in (0..len).step_by(PIECE_LEN) {
                scratch.append(&decode(start)?).map_err(no_room)?;
            }
            Bytes::new(scratch.into_buffer().map_err(no_room)?)
        };
        Ok(Self { bytes, encoding, ..self.clone() })
    }

    /// One volume of an array with more than three axes: `[i, j, k, index]`. Frames on further axes
    /// are counted with the fourth fastest. Any other array is its own frame 0.
    ///
    /// # Errors
    /// If there is no such frame, or it has to be copied and there is no room for that.
    pub fn frame(&self, index: usize) -> Result<Self> {
        let (shape, frames) = (self.grid.shape(), self.grid.frames());
        if index >= frames {
            return Err(Error::Invalid(format!(
                "there is no frame {index}: the shape {shape:?} has {frames}, counted from 0"
            )));
        }
        let (strides, spatial) = (self.grid.strides(), shape.len().min(3));
        let (mut start, mut rest) = (0, index);
        for (len, stride) in shape.iter().zip(&strides).skip(spatial) {
            start += rest % len * stride;
            rest /= len;
        }
        let grid = Grid::new(&shape[..spatial], self.grid.order())?;
        self.view(grid.with_geometry(self.grid.geometry().cloned()), start, &strides[..spatial])
    }

    /// The same array with its elements in `order`. They are copied only if they have to move.
    ///
    /// # Errors
    /// If there is no room for the copy.
    pub fn in_order(&self, order: Order) -> Result<Self> {
        self.view(self.grid.clone().with_order(order), 0, &self.grid.strides())
    }

    /// The array on `grid` whose first element is at `start`, with neighbours `strides` apart.
    pub(crate) fn view(&self, grid: Grid, start: usize, strides: &[usize]) -> Result<Self> {
        let width = self.encoding.width();
        let rest = self.bytes.skip(start * width);
        let bytes = if grid.has_strides(strides) {
            rest.slice(0..grid.len() * width)
        } else {
            Bytes::new(reorder::gather(&rest, width, strides, &grid).map_err(no_room)?)
        };
        Ok(Self { grid, bytes, ..self.clone() })
    }

    /// As [`view`](Self::view) from the first element, but with some axes in space reversed.
    pub(super) fn mirrored_view(
        &self,
        grid: Grid,
        strides: &[usize],
        reversed: [bool; 3],
    ) -> Result<Self> {
        let width = self.encoding.width();
        let mut buffer = reorder::gather(&self.bytes, width, strides, &grid).map_err(no_room)?;
        for axis in (0..3).filter(|&axis| reversed[axis]) {
            reorder::reverse(&mut buffer, grid.shape()[axis], grid.strides()[axis] * width);
        }
        Ok(Self { grid, bytes: Bytes::new(buffer), ..self.clone() })
    }
}

fn no_room(error: std::io::Error) -> Error {
    Error::Io(format!("cannot hold the array: {error}"))
}

impl fmt::Debug for Array {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (formatter.debug_struct("Array").field("grid", &self.grid))
            .field("stored_dtype", &self.stored_dtype())
            .field("scale", &self.scale)
            .finish_non_exhaustive()
    }
}
