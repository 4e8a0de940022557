//! Tensors with several axes: views, assignments, and work along an axis.

mod building;
mod dense;
mod errors;
mod indexing;
mod layouts;
mod ndarrays;
mod places;
mod products;
mod random;
mod reductions;
mod sorting;
mod stencils;
