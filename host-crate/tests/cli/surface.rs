//! `surface`.
