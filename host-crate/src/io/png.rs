//! Writing pictures.

use std::path::Path;

use super::{Picture, Result, write_atomically};

impl Picture {
    /// Writes a PNG file, whole or not at all.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_png(&self, path: impl AsRef<Path>) -> Result<()> {
        let (width, height) = self.size();
        write_atomically(path, |file| {
            let mut encoder = png::Encoder::new(file, width as u32, height as u32);
            encoder.set_color(png::ColorType::Rgb);
            let mut writer = encoder.write_header()?;
            writer.write_image_data(self.pixels().as_flattened())?;
            Ok(writer.finish()?)
        })
    }
}
