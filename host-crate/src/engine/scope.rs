//! The engine that a thread's tensors use when nobody names one.

use std::cell::RefCell;
use std::sync::LazyLock;

use super::Engine;

thread_local!(static CURRENT: RefCell<Option<Engine>> = const { RefCell::new(None) });

impl Engine {
    /// Runs `work` with this as the thread's engine.
    ///
    /// A loop on [`Tensor`](crate::Tensor)s is evaluated every few thousand steps without being
    /// asked, so that its graph stays small. The thread's engine does that. Outside any scope it is
    /// one that the whole process shares, with the default options.
    ///
    /// Inside a scope, a loop of stencils on large device arrays also starts to run while it is built.
    pub fn scope<R>(&self, work: impl FnOnce(&Self) -> R) -> R {
        struct Outer(Option<Engine>);
        impl Drop for Outer {
            fn drop(&mut self) {
                CURRENT.set(self.0.take());
            }
        }
        let _outer = Outer(CURRENT.replace(Some(self.clone())));
        work(self)
    }

    pub(crate) fn in_scope() -> Option<Self> {
        CURRENT.with_borrow(Option::clone)
    }

    pub(crate) fn current() -> Self {
        static SHARED: LazyLock<Engine> = LazyLock::new(Engine::new);
        Self::in_scope().unwrap_or_else(|| SHARED.clone())
    }
}
