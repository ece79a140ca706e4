//! A program of the collection.

use std::pin::Pin;

pub(crate) struct Program {
    pub(crate) name: &'static str,
    /// Takes whether to run the corrected twin.
    pub(crate) start: fn(bool) -> Pin<Box<dyn Future<Output = ()>>>,
}

macro_rules! programs {
    ($($name:ident,)*) => {
        &[$(Program { name: stringify!($name), start: |fixed| Box::pin($name(fixed)) }),*]
    };
}
pub(crate) use programs;
