//! Compiles and runs the snippets of the manual as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    sockets: "../docs/sockets.md",
    sync: "../docs/sync.md",
    embedding: "../docs/embedding.md",
    tracing: "../docs/tracing.md",
    from_tokio: "../docs/from-tokio.md",
    order: "../docs/order.md",
    from_node: "../docs/from-node.md",
    testing: "../docs/testing.md",
    hermetic: "../docs/hermetic.md",
    watchers: "../docs/watchers.md",
}

#[cfg(feature = "sim")]
pages! {
    simulation: "../docs/simulation.md",
}
