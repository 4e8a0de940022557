//! Loops of stencils that are large enough for the CPU to run several steps at a time.

use breakeven::{Engine, Placement, Tensor, s};

use crate::support::engine;

fn noise(len: usize) -> Vec<f64> {
    (0..len).map(|index| (index * 2_654_435_761 % 1009) as f64).collect()
}

fn grids_diffuse(engine: &Engine) {
    for (rows, columns, steps) in [(400, 411, 9), (40, 4099, 6), (45_000, 3, 70)] {
        let (start, source) = (noise(rows * columns), noise(columns - 2));
        let mut u = Tensor::from_vec(start.clone(), [rows, columns]).unwrap();
        let heating = Tensor::from_vec(source.clone(), [columns - 2]).unwrap();
        let (mut expected, mut midway) = (start, None);
        for step in 0..steps {
            let sum = u.index(s![..-2, 1..-1]) + u.index(s![2.., 2..]) + u.index(s![1..-1, ..-2]);
            u.set(s![1..-1, 1..-1], 0.3 * sum + &heating);
            let old = expected.clone();
            for (row, column) in
                (1..rows - 1).flat_map(|row| (1..columns - 1).map(move |column| (row, column)))
            {
                let at = row * columns + column;
                let sum = old[at - columns] + old[at + columns + 1] + old[at - 1];
                expected[at] = 0.3 * sum + source[column - 1];
            }
            if step == 2 {
                midway = Some((u.clone(), expected.clone()));
            }
        }
        // A step that is read again at the end must not be overwritten.
        let (early, early_expected) = midway.unwrap();
        expected.iter_mut().zip(early_expected).for_each(|(late, early)| *late -= early);
        assert!(engine.to_vec::<f64>(&(u - early)).unwrap() == expected, "{rows} by {columns}");
    }
}

fn lines_shrink_and_wrap(engine: &Engine) {
    let mut expected = noise(140_001);
    let mut u = Tensor::from_vec(expected.clone(), [expected.len()]).unwrap();
    for step in 0..12 {
        let old = expected.clone();
        if step % 5 == 4 {
            u = u.index(s![700..]) - u.index(s![..-700]);
            expected = old[700..].iter().zip(&old).map(|(late, early)| late - early).collect();
        } else if step == 7 {
            u = u.roll(1, 0) + u.flip(0);
            expected.rotate_right(1);
            expected.iter_mut().zip(old.iter().rev()).for_each(|(sum, other)| *sum += other);
        } else {
            u.set(s![1..-600], 0.5 * (u.index(s![..-601]) + u.index(s![601..])));
            (1..old.len() - 600).for_each(|at| expected[at] = 0.5 * (old[at - 1] + old[at + 600]));
        }
    }
    assert!(engine.to_vec::<f64>(&u).unwrap() == expected);
}

#[test]
fn on_the_cpu() {
    grids_diffuse(&engine(Placement::Cpu));
    lines_shrink_and_wrap(&engine(Placement::Cpu));
}

#[test]
#[ignore = "needs a GPU"]
fn on_the_gpu() {
    for placement in [Placement::Gpu, Placement::Both, Placement::Auto] {
        grids_diffuse(&engine(placement));
        lines_shrink_and_wrap(&engine(placement));
    }
}
