//! Arrays as NumPy has them: names and views share what is assigned to any of them.

use std::cell::RefCell;
use std::rc::Rc;

use anyhow::{Result, ensure};
use breakeven::volume::{Geometry, Grid, Order};
use breakeven::{Dtype, Engine, Tensor};

use super::MAX_ELEMENTS;
use super::place::Place;
use super::syntax::MAX_DEPTH;

type View<'a> = Rc<dyn Fn(&Tensor<'a>) -> Tensor<'a> + 'a>;

/// The file or generator that an array's shape came from.
#[derive(Clone)]
pub struct Origin {
    pub name: Rc<str>,
    /// The order in which all its elements are added up or written, however they lie.
    pub order: Order,
}

#[derive(Clone)]
pub struct Array<'a> {
    base: Rc<RefCell<Tensor<'a>>>,
    /// The steps from the base to this array.
    views: Vec<View<'a>>,
    pub place: Option<Place>,
    /// `None` unless only work on elements has been done since.
    pub origin: Option<Origin>,
    /// Whether this is a single `f64` where NumPy has an `f32`, as the mean of `f32` data is. It keeps
    /// its precision until it meets an array, so that `x - mean(x)` has the type of `x`.
    pub widened: bool,
}

impl<'a> Array<'a> {
    pub fn new(tensor: Tensor<'a>) -> Result<Self> {
        let base = Rc::new(RefCell::new(within_limit(tensor)?));
        Ok(Self { base, views: Vec::new(), place: None, origin: None, widened: false })
    }

    /// The array of a file, whose `elements` lie in the order of its grid.
    pub fn on_grid(elements: Tensor<'a>, grid: &Grid, name: &str, order: Order) -> Result<Self> {
        let tensor = match grid.order() {
            Order::C => elements.reshape(grid.shape()),
            Order::Fortran => {
                elements.reshape(grid.shape().iter().rev().copied().collect::<Vec<_>>()).t()
            }
        };
        Ok(Self { origin: Some(Origin { name: name.into(), order }), ..Self::new(tensor)? }
            .at(Place::of(grid)))
    }

    /// A new array of this one's shape, which lies where this does.
    pub fn like(&self, tensor: Tensor<'a>) -> Result<Self> {
        let widened = self.widened && tensor.dtype()? == Dtype::F64;
        Ok(Self { origin: self.origin.clone(), widened, ..Self::new(tensor)? }
            .at(self.place.clone()))
    }

    pub fn at(self, place: Option<Place>) -> Self {
        Self { place: place.filter(|_| self.ndim() > 0), ..self }
    }

    /// Its elements as they are now.
    pub fn tensor(&self) -> Tensor<'a> {
        self.seen_from(&self.base.borrow())
    }

    /// The same in the type that NumPy has for them.
    pub fn narrowed(&self) -> Tensor<'a> {
        if self.widened { self.tensor().cast(Dtype::F32) } else { self.tensor() }
    }

    pub fn ndim(&self) -> usize {
        self.tensor().ndim()
    }

    /// If it depends on the data, that is computed now.
    pub fn shape(&self, engine: &Engine) -> Result<Vec<usize>> {
        Ok(engine.shape(&self.tensor())?)
    }

    /// Where its voxels lie, if it is still a volume.
    pub fn geometry(&self) -> Option<Geometry> {
        self.place.as_ref()?.geometry(self.tensor().shape().ok()?)
    }

    /// Another view of the same elements.
    pub fn view(&self, view: impl Fn(&Tensor<'a>) -> Tensor<'a> + 'a) -> Result<Self> {
        ensure!(self.views.len() < MAX_DEPTH, "views may be nested at most {MAX_DEPTH} deep");
        let before = self.tensor();
        within_limit(view(&before)).map(drop)?;
        let place = self.place.as_ref().and_then(|place| place.viewed(before.shape().ok()?, &view));
        let mut viewed = Self { origin: None, ..self.clone() };
        viewed.views.push(Rc::new(view));
        let viewed = viewed.at(place);
        if viewed.widened && viewed.ndim() > 0 { Self::new(viewed.narrowed()) } else { Ok(viewed) }
    }

    /// The same for a change of shape, which is a copy if no strides can say it.
    pub fn reshaped(&self, reshape: impl Fn(&Tensor<'a>) -> Tensor<'a> + 'a) -> Result<Self> {
        let viewed = self.view(reshape)?;
        let is_view = viewed.base.borrow().has_view(|base| viewed.seen_from(base));
        if is_view { Ok(viewed) } else { viewed.copy() }
    }

    pub fn copy(&self) -> Result<Self> {
        self.like(self.tensor())
    }

    /// Changes the elements, for every name and view that shares them. The shape and the type must stay.
    pub fn update(&self, change: impl FnOnce(&mut Tensor<'a>)) -> Result<()> {
        let (mut changed, mut base) = (self.tensor(), self.base.borrow().clone());
        change(&mut changed);
        if self.views.is_empty() {
            base = changed;
        } else {
            base.set_through(|base| self.seen_from(base), changed);
        }
        *self.base.borrow_mut() = base.checked()?;
        Ok(())
    }

    fn seen_from(&self, base: &Tensor<'a>) -> Tensor<'a> {
        self.views.iter().fold(base.clone(), |tensor, view| view(&tensor))
    }
}

fn within_limit(tensor: Tensor<'_>) -> Result<Tensor<'_>> {
    let tensor = tensor.checked()?;
    let shape = tensor.shape().unwrap_or_default();
    ensure!(
        shape.iter().product::<usize>() <= MAX_ELEMENTS,
        "an array may have at most {MAX_ELEMENTS} elements, not the shape {shape:?}"
    );
    Ok(tensor)
}
