//! Level 2: whole kernels, launched one by one and as a graph.

use breakeven::bench::{Case, Checked, Harness, Way};
use breakeven::own::{Kernel, Shape};
use breakeven::{DeviceVec, Engine, Result, include_ptx, input, random};
use own_kernels::stencil::THREADS;

const PTX: &str = include_ptx!();

/// The parameters that both kernels declare.
type Stencil = Kernel<(&'static [f32], *mut f32)>;

/// Smoothings in a measured sequence: an even number, so that it ends in the array it began in.
const STEPS: usize = 100;

fn shape(len: usize) -> Shape {
    Shape::new(len.div_ceil(THREADS), THREADS)
}

/// What `smooth` computes.
fn smooth_on_cpu(values: &[f32]) -> Vec<f32> {
    let padded = [&[0.0], values, &[0.0]].concat();
    padded.windows(3).map(|near| 0.25 * (near[0] + near[2]) + 0.5 * near[1]).collect()
}

/// Smooths noise and finds its steepest rise, on a stream of its own, between two expressions.
pub fn show(engine: &Engine) -> Result<()> {
    let smooth: Stencil = engine.load_kernel(PTX, "smooth")?;
    let steepest: Stencil = engine.load_kernel(PTX, "steepest")?;
    let len = 100_001;
    let noise = engine.eval_on_device(random::<f32>(1, len))?;
    let mut smoothed = engine.upload(&vec![0.0; len])?;
    let mut rises = engine.upload(&vec![0.0; len.div_ceil(THREADS)])?;

    let stream = engine.with_new_stream()?;
    // SAFETY: `smoothed` is as long as `noise`, and `rises` has an element for each block.
    unsafe {
        smooth.launch(&stream, shape(len), (&noise, &mut smoothed))?;
        steepest.launch(&stream, shape(len), (&smoothed, &mut rises))?;
    }
    let rise = engine.max(input(&rises))?;

    let expected = smooth_on_cpu(&engine.download(&noise)?);
    assert_eq!(rise, expected.windows(2).map(|pair| pair[1] - pair[0]).fold(0.0, f32::max));
    println!("Smoothed noise rises by at most {rise:.3} from one element to the next.");
    Ok(())
}

/// Times a sequence of launches made one by one, and the same replayed as a graph.
pub fn measure_graph(engine: &Engine, harness: &mut Harness) -> Result<()> {
    let smooth: Stencil = engine.load_kernel(PTX, "smooth")?;
    for len in [1 << 12, 1 << 22] {
        let noise = engine.eval(random::<f32>(2, len))?;
        let expected = (0..STEPS).fold(noise.clone(), |values, _| smooth_on_cpu(&values));
        let (mut a, mut b) = (engine.upload(&noise)?, engine.upload(&noise)?);

        let mut graph = engine.capture(|graph| {
            (0..STEPS / 2).try_for_each(|_| {
                graph.launch(&smooth, shape(len), (&a, &mut b))?;
                graph.launch(&smooth, shape(len), (&b, &mut a))
            })
        })?;
        // SAFETY: the arrays have one length, and no other thread has them.
        let replayed = Way::new("graph", engine, |engine, _| unsafe { graph.replay(engine) });
        let one_by_one = Way::new("launches", engine, |engine, a: &mut DeviceVec<f32>| {
            // SAFETY: the arrays have one length.
            (0..STEPS / 2).try_for_each(|_| unsafe {
                smooth.launch(engine, shape(len), (&*a, &mut b))?;
                smooth.launch(engine, shape(len), (&b, &mut *a))
            })
        });

        let case = Case::new("100 smoothings", len).bytes_per_element(4 * STEPS, 4 * STEPS);
        let mut output =
            Checked::new(a, |a| engine.copy(a, &noise), |a| Ok(engine.download(&*a)? == expected));
        harness.measure(&case, &mut output, one_by_one)?;
        harness.measure(&case, &mut output, replayed)?;
    }
    Ok(())
}

/// Launches `smooth` with blocks of a size that its assertion rejects.
pub fn panic_in_a_kernel(engine: &Engine) -> Result<()> {
    let smooth: Stencil = engine.load_kernel(PTX, "smooth")?;
    let (from, mut to) = (engine.upload(&[1.0])?, engine.upload(&[0.0])?);
    // SAFETY: the arrays have one length.
    unsafe { smooth.launch(engine, Shape::new(1, THREADS / 2), (&from, &mut to)) }?;
    engine.wait()
}
