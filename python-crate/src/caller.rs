//! The engine that a Python thread computes with, and what it records.

use std::cell::{Cell, RefCell};

use breakeven::plan::Machine;
use breakeven::tensor::{NdArray, Runner};
use breakeven::{Engine, Placement, profile};
use parking_lot::Mutex;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;

use crate::failure::Result;
use crate::nesting::{arrays_in, ours};

/// Only a thread that holds the interpreter's lock takes this one, so it is free at a fork.
static ENGINE: Mutex<Option<Engine>> = Mutex::new(None);

thread_local! {
    static PLACEMENT: Cell<Placement> = const { Cell::new(Placement::Auto) };
    static RECORDING: RefCell<Option<Py<Recording>>> = const { RefCell::new(None) };
    /// What a signal's handler raised during a computation.
    static INTERRUPTION: Cell<Option<PyErr>> = const { Cell::new(None) };
}

fn shared_engine() -> Engine {
    let new = || Engine::builder().long_lived(true).build();
    ENGINE.lock().get_or_insert_with(new).on(PLACEMENT.get())
}

/// Does slow work without the interpreter's lock, until a signal's handler raises an exception.
#[derive(Clone, Copy)]
pub struct Caller<'py>(pub Python<'py>);

impl Runner for Caller<'_> {
    fn placement(&self) -> Placement {
        PLACEMENT.get()
    }

    fn is_watching(&self) -> bool {
        RECORDING.with_borrow(Option::is_some)
    }

    fn run<R: Send>(&self, work: impl FnOnce(&Engine) -> R + Send) -> R {
        let engine = self.engine();
        self.0.detach(|| engine.interruptible(is_interrupted, work))
    }
}

impl Caller<'_> {
    fn engine(self) -> Engine {
        let recording =
            RECORDING.with_borrow(|recording| Some(recording.as_ref()?.clone_ref(self.0)));
        let Some(Recording { engine, on_call }) = recording.as_ref().map(Py::get) else {
            return shared_engine();
        };
        if let Err(error) = on_call.call1(self.0, (profile::mark(),)) {
            INTERRUPTION.set(Some(error));
        }
        engine.on(PLACEMENT.get())
    }
}

fn is_interrupted() -> bool {
    let signalled = || Python::try_attach(|py| py.check_signals().err()).flatten();
    take_interruption().or_else(signalled).map(|error| INTERRUPTION.set(Some(error))).is_some()
}

pub fn take_interruption() -> Option<PyErr> {
    INTERRUPTION.take()
}

/// A profile in the making. `on_call` gets a mark before each call that is not done at once.
#[pyclass(frozen, module = "breakeven._core")]
struct Recording {
    engine: Engine,
    on_call: Py<PyAny>,
}

type Stage = (u64, &'static str, usize, String);
type Transfer = (u64, &'static str, usize);
type Span = (u64, &'static str, f64, f64);

#[pymethods]
impl Recording {
    #[new]
    fn new(on_call: Py<PyAny>) -> Self {
        Self { engine: shared_engine().recording(), on_call }
    }

    /// Waits for the recorded work, and gives its stages, transfers and spans, each with its mark.
    fn finish(&self, py: Python<'_>) -> Result<(Vec<Stage>, Vec<Transfer>, Vec<Span>)> {
        let profile = py.detach(|| self.engine.take_profile())?;
        Ok((
            profile
                .decisions
                .iter()
                .map(|it| (it.mark, it.job, it.len, it.placement.to_string()))
                .collect(),
            profile.transfers.iter().map(|it| (it.mark, it.direction.name(), it.bytes)).collect(),
            profile.spans.iter().map(|it| (it.mark, it.phase.name(), it.start, it.end)).collect(),
        ))
    }
}

/// Has this thread record, or stop, and gives the recording that it had.
#[pyfunction]
fn swap_recording(recording: Option<Py<Recording>>) -> Option<Py<Recording>> {
    RECORDING.replace(recording)
}

/// Sets this thread's placement, and gives the one that it had.
#[pyfunction]
fn swap_placement(name: &str) -> PyResult<String> {
    let all = [Placement::Auto, Placement::Cpu, Placement::Gpu, Placement::Both];
    match all.into_iter().find(|placement| placement.to_string() == name) {
        Some(placement) => Ok(PLACEMENT.replace(placement).to_string()),
        None => Err(PyValueError::new_err(format!(
            "a placement is 'auto', 'cpu', 'gpu' or 'both', not {name:?}"
        ))),
    }
}

/// Starts computing arrays, in lists, tuples and dicts too, and leaves each where it falls.
#[pyfunction]
#[pyo3(signature = (*arrays))]
fn evaluate(arrays: &Bound<'_, PyTuple>) -> Result<()> {
    let all = arrays_in(arrays)?;
    Ok(NdArray::evaluate(
        &Caller(arrays.py()),
        &all.iter().filter_map(ours).collect::<SmallVec<[_; 4]>>(),
    )?)
}

/// Waits for the work that is queued on the GPU.
#[pyfunction]
fn wait(py: Python<'_>) -> Result<()> {
    Ok(Caller(py).run(Engine::wait)?)
}

/// The plan of some arrays as text and as JSON. `gpu` is the name of a card, or the path of a machine profile.
#[pyfunction]
fn explain(
    py: Python<'_>,
    arrays: &Bound<'_, PyAny>,
    gpu: Option<&str>,
) -> Result<(String, String)> {
    let all = arrays_in(arrays)?;
    let arrays: Vec<_> = all.iter().filter_map(ours).collect();
    if arrays.is_empty() {
        return Err(PyTypeError::new_err(
            "`explain` takes Breakeven's arrays; `asarray` makes one",
        )
        .into());
    }
    let plan = Caller(py).run(|engine| {
        // A mistake shows before the second that measuring this machine may take.
        gpu.map(Machine::named).transpose()?;
        let tensors = arrays
            .iter()
            .map(|array| array.to_tensor(engine))
            .collect::<breakeven::Result<Vec<_>>>()?;
        let is_placed =
            engine.placement() == Placement::Auto && arrays.iter().any(|array| array.is_on_gpu());
        let plan = engine
            .on(if is_placed { Placement::Gpu } else { engine.placement() })
            .plan(&tensors.iter().collect::<Vec<_>>())?;
        let for_card =
            |card| engine.machine()?.with_gpu(card).map(|other| plan.for_machine(&other));
        gpu.map_or(Ok(plan.clone()), for_card)
    })?;
    Ok((plan.to_string(), serde_json::to_string(&plan).expect("a plan is plain data")))
}

/// Whether there is a GPU that can be used.
#[pyfunction]
fn has_gpu(py: Python<'_>) -> bool {
    py.detach(Engine::devices)
        .is_ok_and(|all| all.first().is_some_and(|first| first.check_usable().is_ok()))
}

#[pyfunction]
fn before_fork() -> Result<()> {
    let engine = ENGINE.lock().clone();
    Ok(engine.map_or(Ok(()), |engine| engine.prepare_fork())?)
}

/// Threads that are gone may have held the engine's locks, so the child makes another.
#[pyfunction]
fn after_fork() {
    std::mem::forget((ENGINE.lock().take(), RECORDING.take()));
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Recording>()?;
    crate::add_functions!(module: swap_recording swap_placement evaluate wait explain has_gpu before_fork after_fork)
}
