//! The sampler on a counting allocator, for the memory rows.

use sampler::support::heap::Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() {
    sampler::main();
}
