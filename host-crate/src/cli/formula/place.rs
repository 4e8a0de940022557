//! Where the elements of a result lie among the voxels of the volume that it came from.

use std::array::from_fn;
use std::rc::Rc;

use breakeven::Tensor;
use breakeven::volume::{Geometry, Grid};

/// A volume's axes in space come before this one.
const FRAMES: usize = 3;

/// All the volumes of a formula share a grid, so their places can be compared by indices alone.
#[derive(Clone)]
pub struct Place {
    geometry: Rc<Geometry>,
    /// The volume's index of the first element.
    start: [i64; FRAMES + 1],
    /// For each axis, the volume's axis that it runs along, and its step. One of length 1 runs along none.
    axes: Vec<Option<(usize, i64)>>,
}

impl Place {
    pub fn of(grid: &Grid) -> Option<Self> {
        let own = |(axis, &len)| (axis <= FRAMES && len != 1).then_some((axis, 1));
        let axes = grid.shape().iter().enumerate().map(own).collect();
        Some(Self { geometry: grid.geometry()?.clone().into(), start: [0; _], axes })
    }

    /// The geometry of an array that lies here, if its axes in space are still its first.
    pub fn geometry(&self, shape: &[usize]) -> Option<Geometry> {
        if !self.is_volume(shape) {
            return None;
        }
        let along = |axis: usize| self.axes.get(axis).copied().flatten();
        let mut spare = (0..FRAMES)
            .filter(|&own| (0..FRAMES).all(|axis| along(axis).is_none_or(|it| it.0 != own)));
        let axes =
            from_fn(|axis| along(axis).or_else(|| Some((spare.next()?, 1))).unwrap_or((axis, 1)));
        let geometry = self.geometry.subsampled(from_fn(|axis| self.start[axis]), axes).ok()?;
        Some(match along(FRAMES) {
            Some((_, step)) => geometry.with_frames(self.start[FRAMES], step),
            None => geometry,
        })
    }

    fn is_volume(&self, shape: &[usize]) -> bool {
        let mut axes = shape.iter().enumerate();
        axes.all(|(axis, &len)| len == 1 || self.is_in_space(axis) == (axis < FRAMES))
    }

    pub fn is_in_space(&self, axis: usize) -> bool {
        self.axes[axis].is_some_and(|(own, _)| own < FRAMES)
    }

    /// The place of a view, which is found by taking it of each axis's indices.
    pub fn viewed<'a>(
        &self,
        shape: &[usize],
        view: &impl Fn(&Tensor<'a>) -> Tensor<'a>,
    ) -> Option<Self> {
        let ndim = view(&Tensor::full(shape, false)).ndim();
        let mut viewed = Self { axes: vec![None; ndim], ..self.clone() };
        for (axis, along) in self.axes.iter().enumerate() {
            let &Some((own, step)) = along else { continue };
            let indices = (axis + 1..shape.len())
                .fold(Tensor::arange(shape[axis]), |it, _| it.expand_dims(-1));
            let seen = Some(view(&indices.broadcast_to(shape)))
                .filter(|seen| seen.is_view_of(&indices))?;
            viewed.start[own] += seen.offset().ok()? as i64 * step;
            let strides = seen.shape().ok()?.iter().zip(seen.strides().ok()?).enumerate();
            let moving = strides.filter(|&(_, (&len, &stride))| len != 1 && stride != 0);
            for (count, (axis, (_, &stride))) in moving.enumerate() {
                // The axis has been split, or this is a diagonal.
                if count > 0 || viewed.axes[axis].replace((own, step * stride as i64)).is_some() {
                    return None;
                }
            }
        }
        Some(viewed)
    }

    /// The place of a reduction, unless that is across space.
    pub fn reduced(&self, axes: &[usize], keepdims: bool) -> Option<Self> {
        let left = self.axes.iter().enumerate().filter_map(|(axis, &along)| {
            if axes.contains(&axis) { keepdims.then_some(None) } else { Some(along) }
        });
        let is_kept = !axes.iter().any(|&axis| self.is_in_space(axis));
        is_kept.then(|| Self { axes: left.collect(), ..self.clone() })
    }

    /// The place of the same array with so many elements before each axis.
    pub fn padded(&self, widths: &[[usize; 2]]) -> Self {
        let mut padded = self.clone();
        for (axis, &[before, after]) in widths.iter().enumerate() {
            let is_spare =
                axis < FRAMES && padded.axes.iter().flatten().all(|&(own, _)| own != axis);
            if is_spare && before + after > 0 {
                padded.axes[axis].get_or_insert((axis, 1));
            }
            if let Some((own, step)) = padded.axes[axis] {
                padded.start[own] -= before as i64 * step;
            }
        }
        padded
    }

    /// The place of a result of `shape` from arrays that are broadcast to it, unless they disagree.
    pub fn shared<'p>(places: impl Iterator<Item = &'p Self>, shape: &[usize]) -> Option<Self> {
        let widen = |place: &Self| {
            let new = std::iter::repeat_n(None, shape.len() - place.axes.len());
            Self { axes: new.chain(place.axes.iter().copied()).collect(), ..place.clone() }
        };
        let mut places: Vec<_> = places.map(widen).collect();
        // A slice that is repeated across space has no say.
        if places.iter().any(|place| place.is_volume(shape)) {
            places.retain(|place| place.is_volume(shape));
        }
        let first = places.first()?;
        let in_space =
            |place: &Self, axis: usize| place.axes[axis].filter(|_| place.is_in_space(axis));
        let agrees = |other: &Self| {
            first.start[..FRAMES] == other.start[..FRAMES]
                && (0..shape.len()).all(|axis| in_space(first, axis) == in_space(other, axis))
        };
        let has_frames = |place: &&Self| place.axes.iter().flatten().any(|&(own, _)| own == FRAMES);
        places.iter().all(agrees).then(|| places.iter().find(has_frames).unwrap_or(first).clone())
    }
}
