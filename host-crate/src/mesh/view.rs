//! A shaded picture of a mesh.

use std::iter::repeat;

use super::Mesh;
use crate::Result;
use crate::memory::host;
use crate::picture::Picture;
use crate::vector::{cross, dot, unit};

/// Pixels along each side of the picture.
const SIDE: usize = 768;

/// Samples along each side. A pixel is the mean of two by two, which smooths outlines.
const SAMPLES: usize = 2 * SIDE;

/// The share of the picture's side that the mesh fills.
const FILL: f64 = 0.92;

/// The direction of the viewer in RAS: in front of the subject, to their left and a little above.
const EYE: [f64; 3] = [-0.5, 1.0, 0.35];

/// The direction of the light as the viewer has it: right, up and toward them.
const LIGHT: [f64; 3] = [-0.35, 0.45, 0.82];

const BACKGROUND: [u8; 3] = [24, 28, 36];
const OUTSIDE: [f64; 3] = [241.0, 222.0, 190.0];

/// The back of a triangle shows only where a surface is open.
const INSIDE: [f64; 3] = [110.0, 160.0, 220.0];

impl Mesh {
    /// A shaded view from the front, a little from the left and above, taking the vertices as RAS.
    ///
    /// The outside is ivory. The inside, which shows where the surface is open, is blue.
    ///
    /// # Panics
    /// Memory is short, for which [`try_preview`](Self::try_preview) gives an error.
    pub fn preview(&self) -> Picture {
        self.try_preview().unwrap_or_else(|error| panic!("{error}"))
    }

    /// The same picture, which takes 20 MiB to draw, and 12 bytes for each vertex.
    ///
    /// # Errors
    /// That cannot be had.
    pub fn try_preview(&self) -> Result<Picture> {
        let camera = Camera::framing(self);
        let normals = self.vertex_normals()?;
        let mut canvas =
            host::collected(SAMPLES * SAMPLES, repeat((f32::NEG_INFINITY, BACKGROUND)))?;
        for triangle in self.triangles() {
            let corners = triangle.map(|vertex| camera.project(self.point(vertex)));
            rasterize(corners, |sample, weights, faces_viewer| {
                let nearness = dot(weights, corners.map(|corner| corner[2])) as f32;
                if nearness > canvas[sample].0 {
                    let normal = [0, 1, 2].map(|axis| {
                        dot(weights, triangle.map(|vertex| normals[vertex as usize][axis].into()))
                    });
                    canvas[sample] = (nearness, lit(camera.turn(unit(normal)), faces_viewer));
                }
            });
        }
        drop(normals);
        Ok(Picture::from_fn(SIDE, SIDE, |column, row| {
            let first = 2 * (row * SAMPLES + column);
            let samples = [0, 1, SAMPLES, SAMPLES + 1].map(|offset| canvas[first + offset].1);
            [0, 1, 2].map(|channel| {
                (samples.iter().map(|colour| u16::from(colour[channel])).sum::<u16>() / 4) as u8
            })
        }))
    }

    /// For each vertex, the sum of its triangles' directions.
    fn vertex_normals(&self) -> Result<Vec<[f32; 3]>> {
        let mut normals = host::collected(self.vertices().len(), repeat([0.0; 3]))?;
        for &triangle in self.triangles() {
            let normal = unit(self.normal(triangle));
            for vertex in triangle {
                let sum = &mut normals[vertex as usize];
                *sum = [0, 1, 2].map(|axis| sum[axis] + normal[axis] as f32);
            }
        }
        Ok(normals)
    }
}

fn lit(normal: [f64; 3], faces_viewer: bool) -> [u8; 3] {
    let (colour, side) = if faces_viewer { (OUTSIDE, 1.0) } else { (INSIDE, -1.0) };
    let brightness = 0.2 + 0.8 * (side * dot(normal, LIGHT)).max(0.0);
    colour.map(|channel| (channel * brightness) as u8)
}

/// A parallel projection.
struct Camera {
    /// The viewer's right, up and back, in the mesh's coordinates.
    axes: [[f64; 3]; 3],
    /// The middle of the mesh along those axes.
    middle: [f64; 3],
    /// Samples for each unit of length.
    scale: f64,
}

impl Camera {
    fn framing(mesh: &Mesh) -> Self {
        let back = unit(EYE);
        let right = unit(cross([0.0, 0.0, 1.0], back));
        let axes = [right, cross(back, right), back];
        let bounds = axes.map(|axis| {
            let along = mesh.vertices().iter().map(|vertex| dot(axis, vertex.map(f64::from)));
            along.fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)))
        });
        let [width, height, _] = bounds.map(|(low, high)| high - low);
        let middle = bounds.map(|(low, high)| low.midpoint(high));
        Self { axes, middle, scale: FILL * SAMPLES as f64 / width.max(height) }
    }

    fn turn(&self, direction: [f64; 3]) -> [f64; 3] {
        self.axes.map(|axis| dot(axis, direction))
    }

    /// The column, the row and the nearness of `point`, in samples.
    fn project(&self, point: [f64; 3]) -> [f64; 3] {
        let turned = self.turn(point);
        let [right, up, back] =
            [0, 1, 2].map(|axis| (turned[axis] - self.middle[axis]) * self.scale);
        [SAMPLES as f64 / 2.0 + right, SAMPLES as f64 / 2.0 - up, back]
    }
}

/// Calls `visit` with each sample that a projected triangle covers, the corners' weights there,
/// and whether the triangle faces the viewer.
fn rasterize(corners: [[f64; 3]; 3], mut visit: impl FnMut(usize, [f64; 3], bool)) {
    let span = |axis: usize| {
        let [a, b, c] = corners.map(|corner| corner[axis]);
        a.min(b).min(c).ceil() as usize..((a.max(b).max(c) + 1.0) as usize).min(SAMPLES)
    };
    for row in span(1) {
        for column in span(0) {
            let [across, down] = [(0, column), (1, row)]
                .map(|(axis, place)| corners.map(|corner| corner[axis] - place as f64));
            let areas = cross(across, down);
            let whole: f64 = areas.iter().sum();
            let weights = areas.map(|area| area / whole);
            if weights.iter().all(|&weight| weight >= 0.0) {
                // Rows run downward, which turns anticlockwise into a negative area.
                visit(row * SAMPLES + column, weights, whole < 0.0);
            }
        }
    }
}
