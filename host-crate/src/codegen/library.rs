//! The PTX modules that the linker reads. Each part of one is parsed once, on first use.

use std::hash::BuildHasher;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

use rustc_hash::FxBuildHasher;

use super::function::Function;
use super::ptx::Ptx;
use super::template::Template;
use crate::{Error, Result};

/// A committed module of kernels and kernel templates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    Elementwise,
    Scan,
    Select,
    Histogram,
    Indexing,
    Sort,
    Surface,
    Axis,
    Accumulate,
    Matmul,
    Image,
}

/// The module in `kernels-crate/ptx/$name.ptx`.
macro_rules! committed {
    ($name:literal) => {{
        const TEXT: &str = include_str!(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../kernels-crate/ptx/",
            $name,
            ".ptx"
        ));
        static MODULE: LazyLock<Module> = LazyLock::new(|| Module::new(TEXT, Author::Breakeven));
        &*MODULE
    }};
}

impl Library {
    /// About how many times as long as a sum of two arrays its kernels take to compile, by ptxas 12 for `sm_90`.
    pub fn compile_effort(self) -> usize {
        match self {
            Self::Elementwise | Self::Indexing => 1,
            Self::Axis | Self::Accumulate | Self::Matmul => 2,
            Self::Scan | Self::Select | Self::Histogram | Self::Surface => 3,
            Self::Image => 4,
            Self::Sort => 5,
        }
    }

    pub(super) fn module(self) -> &'static Module {
        match self {
            Self::Elementwise => committed!("elementwise"),
            Self::Scan => committed!("scan"),
            Self::Select => committed!("select"),
            Self::Histogram => committed!("histogram"),
            Self::Indexing => committed!("indexing"),
            Self::Sort => committed!("sort"),
            Self::Surface => committed!("surface"),
            Self::Axis => committed!("axis"),
            Self::Accumulate => committed!("accumulate"),
            Self::Matmul => committed!("matmul"),
            Self::Image => committed!("image"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Author {
    Breakeven,
    User,
}

/// A module, with what has been parsed of it.
pub(super) struct Module {
    text: &'static str,
    author: Author,
    pub ptx: Ptx<'static>,
    /// Keeps its items' names apart from those of other modules in one kernel. It is the same in
    /// every process, so that the driver finds the kernel in its cache on disk.
    pub suffix: String,
    /// By the number of the item.
    templates: Vec<OnceLock<Result<Template>>>,
    functions: Vec<OnceLock<Result<Function>>>,
}

impl Module {
    fn new(text: &'static str, author: Author) -> Self {
        let ptx = Ptx::index(text);
        let id = if author == Author::User { FxBuildHasher.hash_one(text) } else { 0 };
        let templates = (0..ptx.len()).map(|_| OnceLock::new()).collect();
        let functions = (0..ptx.len()).map(|_| OnceLock::new()).collect();
        Self { text, author, ptx, suffix: format!("_from{id:x}"), templates, functions }
    }

    /// The built-in operations, loads, stores and folds.
    pub fn builtin() -> &'static Self {
        committed!("ops")
    }

    /// A user's module. Like its text, it lasts as long as the process.
    pub fn of_user(text: &'static str) -> &'static Self {
        static KNOWN: Mutex<Vec<&Module>> = Mutex::new(Vec::new());
        let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
        known.iter().copied().find(|module| module.text == text).unwrap_or_else(|| {
            let module = Box::leak(Box::new(Self::new(text, Author::User)));
            known.push(module);
            module
        })
    }

    pub fn template(&self, name: &str) -> Result<&Template> {
        let parse = || Template::parse(&self.ptx, name);
        self.templates[self.ptx.find(name)?].get_or_init(parse).as_ref().map_err(Error::clone)
    }

    pub fn function(&self, name: &str) -> Result<&Function> {
        let parse = || {
            // Threads with no elements skip a user's function, so one that waited for them would
            // hang, or pair up with a barrier of the template.
            if self.author == Author::User && self.ptx.synchronizes(name)? {
                return Err(Error::Invalid(format!(
                    "`{name}` uses a barrier or a shuffle, which only a whole kernel may"
                )));
            }
            Function::parse(&self.ptx, name, &self.suffix)
        };
        self.functions[self.ptx.find(name)?].get_or_init(parse).as_ref().map_err(Error::clone)
    }
}
