//! The connected pieces of a mesh.

use super::Mesh;

impl Mesh {
    /// How many connected pieces it has. The wall of a cavity is one of its own.
    pub fn shells(&self) -> usize {
        self.shell_numbers().1
    }

    /// The number of each vertex's shell, in the order of their first vertices, and how many there are.
    pub(super) fn shell_numbers(&self) -> (Vec<u32>, usize) {
        // Union-find, in which a vertex's parent never comes after it.
        let mut parents: Vec<u32> = (0..self.vertices().len() as u32).collect();
        for &[a, b, c] in self.triangles() {
            let mut root = |mut vertex: u32| {
                while parents[vertex as usize] != vertex {
                    let grandparent = parents[parents[vertex as usize] as usize];
                    (parents[vertex as usize], vertex) = (grandparent, grandparent);
                }
                vertex
            };
            let roots = [root(a), root(b), root(c)];
            let first = roots[0].min(roots[1]).min(roots[2]);
            roots.into_iter().for_each(|root| parents[root as usize] = first);
        }
        let mut count = 0;
        for vertex in 0..parents.len() {
            let parent = parents[vertex] as usize;
            parents[vertex] = if parent == vertex { count } else { parents[parent] };
            count += u32::from(parent == vertex);
        }
        (parents, count as usize)
    }
}
