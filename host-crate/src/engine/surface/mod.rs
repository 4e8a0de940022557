//! Marching cubes.
