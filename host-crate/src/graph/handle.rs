//! A node that a user holds, and may ask for again.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::{AnyExpr, Node};
use crate::Dtype;

/// Once its node has been evaluated, it holds the value instead, which frees all that the node was
/// computed from. Clones share that.
#[derive(Clone)]
pub(crate) struct Handle<'a> {
    held: Arc<Mutex<Held>>,
    dtype: Dtype,
    inputs: PhantomData<&'a ()>,
}

struct Held(Arc<Node>);

impl Held {
    fn new(node: Arc<Node>) -> Self {
        node.handles.fetch_add(1, Relaxed);
        Self(node)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.handles.fetch_sub(1, Relaxed);
    }
}

impl<'a> Handle<'a> {
    pub fn new(AnyExpr { node, dtype, inputs }: AnyExpr<'a>) -> Self {
        Self { held: Arc::new(Mutex::new(Held::new(node))), dtype, inputs }
    }

    /// Whether one is a clone of the other.
    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.held, &other.held)
    }

    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// Its value if that is known, and otherwise its node.
    pub fn get(&self) -> AnyExpr<'a> {
        let mut held = self.held.lock();
        if let Some(value) = held.0.cache().get().cloned() {
            *held = Held::new(value);
        }
        AnyExpr { node: held.0.clone(), dtype: self.dtype, inputs: self.inputs }
    }
}
