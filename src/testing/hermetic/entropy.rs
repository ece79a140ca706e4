//! What `getrandom` gives one thread of a run.

use std::cell::Cell;

use crate::testing::random::{Rng, mix};

const STREAMS: usize = 67;

/// Each length of request has a stream of its own. Some libraries draw once in a process, in
/// whichever run comes first, and that must not change what the others get in that run.
pub(super) struct Entropy {
    seed: u64,
    requests: [Cell<u64>; STREAMS],
}

impl Entropy {
    pub(super) fn new(seed: u64) -> Self {
        Self { seed, requests: [const { Cell::new(0) }; STREAMS] }
    }

    pub(super) fn fill(&self, bytes: &mut [u8]) {
        let requests = &self.requests[bytes.len() % STREAMS];
        let number = requests.replace(requests.get() + 1);
        let mut rng = Rng(mix(mix(self.seed, bytes.len() as u64), number));
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&rng.next().to_le_bytes()[..chunk.len()]);
        }
    }
}
