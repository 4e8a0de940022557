//! Level 1: a function on elements as a step in expressions.

#![forbid(unsafe_code)]

use breakeven::bench::{Case, Checked, Harness, Way};
use breakeven::own::Function;
use breakeven::{Engine, Expr, Order, Result, function, index, input, random};
use own_kernels::functions::escape;

static ESCAPE: Function<fn(f32, f32, u32) -> u32> = function!(escape).cost(1000);

const LIMIT: u32 = 256;

/// The points of a picture of the whole set, row by row. No memory holds them.
fn points(width: usize, height: usize) -> [Expr<'static, f32>; 2] {
    let pixel = index(width * height);
    let (column, row) =
        ((&pixel % width as u64).cast::<f32>(), (&pixel / width as u64).cast::<f32>());
    [column * (3.0 / width as f32) - 2.25, row * (2.5 / (height - 1) as f32) - 1.25]
}

/// Draws the set and measures its area, wherever the engine finds that quickest.
pub fn draw(engine: &Engine) -> Result<()> {
    let [x, y] = points(72, 21);
    for row in engine.eval(ESCAPE.call(x, y, LIMIT))?.chunks(72) {
        let shade = |steps: &u32| char::from(b"  .:-=+*#"[steps.ilog2() as usize]);
        println!("{}", row.iter().map(shade).collect::<String>());
    }
    // The points, the function, the comparison and the mean are one pass.
    let [x, y] = points(512, 512);
    let inside = engine.mean(ESCAPE.call(x, y, LIMIT).ge(LIMIT))?;
    println!("The set's area is about {:.2}.", inside * 3.0 * 2.5);
    Ok(())
}

/// Times the same points in two orders. A warp is busy until the last of its threads is done, and
/// neighbouring points escape at about the same step.
pub fn measure_divergence(engine: &Engine, harness: &mut Harness) -> Result<()> {
    let [x, y] = points(2048, 2048);
    let (x, y) = (engine.eval(x)?, engine.eval(y)?);
    let steps: Vec<u32> = x.iter().zip(&y).map(|(&x, &y)| escape(x, y, LIMIT)).collect();
    let case = Case::new("divergence", x.len()).bytes_per_element(8, 4);

    let ordered = engine.eval(index(x.len()))?;
    let shuffled = engine.argsort(random::<u32>(1, x.len()), Order::Ascending)?;
    for (name, order) in [("ordered", ordered), ("shuffled", shuffled)] {
        let (x, y) = (engine.upload(&pick(&x, &order))?, engine.upload(&pick(&y, &order))?);
        let expected = pick(&steps, &order);
        let mut output = Checked::new(
            engine.upload(&expected)?,
            |output| engine.update(output, |steps| steps + 1),
            |output| Ok(engine.download(&*output)? == expected),
        );
        let way = Way::new(name, engine, |engine, output: &mut breakeven::DeviceVec<u32>| {
            engine.eval_into(output, ESCAPE.call(input(&x), input(&y), LIMIT))
        });
        harness.measure(&case, &mut output, way.queued(20))?;
    }
    Ok(())
}

fn pick<T: Copy>(values: &[T], indices: &[u64]) -> Vec<T> {
    indices.iter().map(|&index| values[index as usize]).collect()
}
