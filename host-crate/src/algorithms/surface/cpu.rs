//! Marching cubes on all cores: the passes of [`kernels::surface`], a tile at a time.

use std::ops::Range;

use kernels::surface::{Contour, EDGES, Numbering, Signs, TILE_GROUPS, TILE_WORDS};
use rayon::prelude::*;

use super::check_size;
use super::samples::Samples;
use crate::algorithms::Cpu;
use crate::cpu::vectorized;
use crate::memory::{Array, host};
use crate::{Result, with_dtype};

/// The fewest tiles that are worth a thread's attention.
const TASK_TILES: usize = 8;

/// Appends the mesh of `contour`, whose lattice has cells and holds `samples`.
pub fn extract(cx: &dyn Cpu, contour: &Contour, samples: &Array<'_>) -> Result<()> {
    with_dtype!(contour.dtype, T => {
        // SAFETY: the array borrows or owns its elements.
        let samples = unsafe { &*samples.elements::<T>() };
        crate::parallel::in_pool(|| march(cx, contour, &samples))
    })
}

fn march(cx: &dyn Cpu, contour: &Contour, samples: &dyn Samples) -> Result<()> {
    let lattice = contour.lattice;
    let mut words = host::zeros(lattice.tiles() * TILE_WORDS)?;
    by_tile(&mut words, TILE_WORDS)
        .for_each(|(tile, words)| samples.classify(contour, tile, words));
    let signs = Signs { lattice, first_tile: 0, words: &words };

    let mut groups = host::zeros(lattice.tiles() * TILE_GROUPS * 2)?;
    let groups = groups.as_chunks_mut().0;
    let mut tiles: Vec<_> = by_tile(groups, TILE_GROUPS)
        .map(|(tile, groups)| count(&signs, tile, groups))
        .chain([[0, 0]])
        .collect();
    Numbering::accumulate(&mut tiles, [0, 0]);
    let numbering = Numbering { first_tile: 0, tiles: &tiles, groups };

    let [vertices, triangles] = tiles[lattice.tiles()];
    check_size(vertices)?;
    // SAFETY: the new elements are used only here, and their outputs have these types.
    let (vertices, triangles) = unsafe {
        (
            (*cx.extend(0, 3 * vertices as usize)?.elements::<f32>()).as_chunks_mut().0,
            (*cx.extend(1, 3 * triangles as usize)?.elements::<u32>()).as_chunks_mut().0,
        )
    };
    shares(vertices, tiles.iter().map(|start| start[0]))
        .for_each(|(tile, vertices)| place(contour, samples, &signs, tile, vertices));
    let mirrored = contour.field.determinant() < 0.0;
    shares(triangles, tiles.iter().map(|start| start[1]))
        .for_each(|(tile, triangles)| join(&signs, &numbering, mirrored, tile, triangles));
    Ok(())
}

/// Writes each group's start in `tile`, and returns the tile's counts.
fn count(signs: &Signs<'_>, tile: usize, starts: &mut [[u16; 2]]) -> [u64; 2] {
    let mut total = [0, 0];
    vectorized(
        #[inline(always)]
        || {
            for (group, start) in groups_of(tile).zip(starts) {
                *start = total;
                let [vertices, triangles] = signs.count(group);
                total = [total[0] + vertices, total[1] + triangles];
            }
        },
    );
    total.map(u64::from)
}

/// Writes the vertices of `tile`.
fn place(
    &Contour { lattice, field, .. }: &Contour,
    samples: &dyn Samples,
    signs: &Signs<'_>,
    tile: usize,
    vertices: &mut [[f32; 3]],
) {
    vectorized(
        #[inline(always)]
        || {
            let mut edges = Vec::with_capacity(vertices.len());
            for group in groups_of(tile) {
                signs.edges(group, |edge| edges.push(edge));
            }
            // The samples have left the cache. A loop that only reads them has many misses in
            // flight at once.
            let ends: Vec<_> = edges.iter().map(|&edge| lattice.ends(edge)).collect();
            let values = samples.values(&field, ends.as_flattened());
            for ((vertex, edge), &ends) in vertices.iter_mut().zip(edges).zip(values.as_chunks().0)
            {
                *vertex = field.vertex(edge, ends);
            }
        },
    );
}

/// Writes the triangles of `tile`.
fn join(
    signs: &Signs<'_>,
    numbering: &Numbering<'_>,
    mirrored: bool,
    tile: usize,
    triangles: &mut [[u32; 3]],
) {
    vectorized(
        #[inline(always)]
        || {
            let (mut written, mut scratch) = (0, [0; EDGES]);
            for group in groups_of(tile) {
                signs.triangles(group, numbering, mirrored, &mut scratch, |triangle| {
                    triangles[written] = triangle;
                    written += 1;
                });
            }
        },
    );
}

fn groups_of(tile: usize) -> Range<usize> {
    tile * TILE_GROUPS..(tile + 1) * TILE_GROUPS
}

/// Each tile with its `each` entries of `table`.
fn by_tile<T: Send>(
    table: &mut [T],
    each: usize,
) -> impl IndexedParallelIterator<Item = (usize, &mut [T])> {
    table.par_chunks_mut(each).enumerate().with_min_len(TASK_TILES)
}

/// Each tile that has any of `items`, with its share. `starts` ends with the number of items.
fn shares<T: Send>(
    mut items: &mut [T],
    starts: impl Iterator<Item = u64> + Clone,
) -> impl ParallelIterator<Item = (usize, &mut [T])> {
    let lengths = starts.clone().zip(starts.skip(1)).map(|(start, end)| (end - start) as usize);
    let shares: Vec<_> = (lengths.enumerate().filter(|&(_, len)| len > 0))
        .map(|(tile, len)| (tile, items.split_off_mut(..len).expect("the items were counted")))
        .collect();
    shares.into_par_iter().with_min_len(TASK_TILES)
}
