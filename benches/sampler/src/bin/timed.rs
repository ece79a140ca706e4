//! The sampler on the plain system allocator.

fn main() {
    sampler::main();
}
