use std::rc::Rc;

use crate::runtime::observe::Observer;
use crate::runtime::remote::{LoopId, Message};
use crate::runtime::{Core, current};

/// Keeps an observer on a loop until it is dropped, on any thread.
#[derive(Debug)]
pub(super) struct Attachment {
    home: LoopId,
    address: usize,
}

impl Attachment {
    pub(super) fn new(core: &Core, observer: impl Observer + 'static) -> Self {
        let observer = Rc::new(observer);
        let address = Rc::as_ptr(&observer).addr();
        core.tasks.observers.add(observer);
        Self { home: core.id, address }
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        let Self { home, address } = *self;
        let remove = move |core: &Core| {
            // A later loop may have been given the same index.
            if core.id == home {
                core.tasks.observers.remove(address);
            }
        };
        current::send(home.index(), Message::Call(Box::new(remove)));
    }
}
