//! Compiles and runs the snippets of `docs/hyper.md`, which need this package's dependencies.

#[cfg(doctest)]
#[doc = include_str!("../../../docs/hyper.md")]
mod manual {}
