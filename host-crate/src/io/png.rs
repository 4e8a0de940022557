//! Pictures.

use std::fmt;
use std::path::Path;

use super::{Result, write_atomically};

/// A picture in 8-bit sRGB: the preview of a [mask](crate::volume::Threshold::preview) or of a
/// [mesh](crate::mesh::Mesh::preview).
#[derive(Clone, PartialEq, Eq)]
pub struct Picture {
    width: usize,
    height: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// The picture whose pixel in column `x` and row `y`, from the top left, is `colour(x, y)`.
    pub(crate) fn from_fn(
        width: usize,
        height: usize,
        colour: impl Fn(usize, usize) -> [u8; 3],
    ) -> Self {
        let pixels = (0..width * height).map(|at| colour(at % width, at / width)).collect();
        Self { width, height, pixels }
    }

    /// The width and the height.
    pub fn size(&self) -> (usize, usize) {
        (self.width, self.height)
    }

    /// The red, green and blue of each pixel, row by row.
    pub fn pixels(&self) -> &[[u8; 3]] {
        &self.pixels
    }

    /// Writes a PNG file, whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_png(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path, |file| {
            let mut encoder = png::Encoder::new(file, self.width as u32, self.height as u32);
            encoder.set_color(png::ColorType::Rgb);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(self.pixels.as_flattened())?;
            Ok(writer.finish()?)
        })
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Picture").field("size", &self.size()).finish_non_exhaustive()
    }
}
