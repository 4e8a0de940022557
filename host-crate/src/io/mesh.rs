//! Writing STL, PLY and OBJ.

use std::io::{self, Write};
use std::path::Path;

use super::{Result, write_atomically};
use crate::mesh::{Mesh, Space};
use crate::vector::unit;

impl Mesh {
    /// Writes the mesh, whole or not at all, in the format that the name ends in.
    ///
    /// | Name | Format |
    /// |---|---|
    /// | `.stl` | Binary STL, which repeats a vertex for each of its triangles |
    /// | `.ply` | Binary PLY, little-endian |
    /// | `.obj` | Wavefront OBJ: text, with enough digits to give the same coordinates back |
    ///
    /// The vertices are taken as RAS, as those of a volume's surface are, and written in `space`.
    ///
    /// ```
    /// use breakeven::mesh::Space;
    /// use breakeven::{Engine, Isosurface, input};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("voxel.stl");
    /// let one_voxel = Isosurface::new(input(&[0_u8, 1]), [2, 1, 1], 0.5).closed(true);
    /// Engine::new().surface(one_voxel)?.write(&path, Space::Lps)?;
    /// assert_eq!(path.metadata()?.len(), 84 + 8 * 50);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the ending is unknown, STL cannot count the triangles, or the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>, space: Space) -> Result<()> {
        let extension = path.as_ref().extension().unwrap_or_default().to_ascii_lowercase();
        write_atomically(path, |file| match extension.to_str() {
            Some("stl") => self.write_stl(file, space),
            Some("ply") => self.write_ply(file, space),
            Some("obj") => self.write_obj(file, space),
            _ => Err(invalid("is not the name of a mesh; end it in .stl, .ply or .obj")),
        })
    }

    fn write_stl(&self, file: &mut dyn Write, space: Space) -> io::Result<()> {
        let count = u32::try_from(self.triangles().len())
            .map_err(|_| invalid("STL cannot count so many triangles; write PLY instead"))?;
        write!(file, "{:80}", space.comment())?;
        file.write_all(&count.to_le_bytes())?;
        self.triangles().iter().try_for_each(|&triangle| {
            let normal = unit(self.normal(triangle)).map(|part| part as f32);
            let [a, b, c] = triangle.map(|vertex| self.vertices()[vertex as usize]);
            let vectors = [normal, a, b, c].map(|vector| space.place(vector).map(f32::to_le_bytes));
            file.write_all(vectors.as_flattened().as_flattened())?;
            file.write_all(&[0; 2])
        })
    }

    fn write_ply(&self, file: &mut dyn Write, space: Space) -> io::Result<()> {
        // Some readers know only signed indices.
        let index = if i32::try_from(self.vertices().len()).is_ok() { "int" } else { "uint" };
        writeln!(file, "ply\nformat binary_little_endian 1.0\ncomment {}", space.comment())?;
        writeln!(file, "element vertex {}", self.vertices().len())?;
        writeln!(file, "property float x\nproperty float y\nproperty float z")?;
        writeln!(file, "element face {}", self.triangles().len())?;
        writeln!(file, "property list uchar {index} vertex_indices\nend_header")?;
        for &vertex in self.vertices() {
            file.write_all(space.place(vertex).map(f32::to_le_bytes).as_flattened())?;
        }
        self.triangles().iter().try_for_each(|triangle| {
            file.write_all(&[3])?;
            file.write_all(triangle.map(u32::to_le_bytes).as_flattened())
        })
    }

    fn write_obj(&self, file: &mut dyn Write, space: Space) -> io::Result<()> {
        writeln!(file, "# {}", space.comment())?;
        for &vertex in self.vertices() {
            let [x, y, z] = space.place(vertex);
            writeln!(file, "v {x} {y} {z}")?;
        }
        self.triangles()
            .iter()
            .try_for_each(|[a, b, c]| writeln!(file, "f {} {} {}", a + 1, b + 1, c + 1))
    }
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause)
}
