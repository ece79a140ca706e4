//! How the two owned halves of a stream share it.

use std::sync::Arc;

/// The writing half's share of a stream.
#[derive(Debug)]
pub(super) struct WriteShare<S> {
    pub(super) stream: Arc<S>,
    /// Tells the peer, when this is dropped, that no more will be written.
    close: Option<fn(&S)>,
}

impl<S> WriteShare<S> {
    pub(super) fn split(stream: S, close: fn(&S)) -> (Arc<S>, Self) {
        let stream = Arc::new(stream);
        (stream.clone(), Self { stream, close: Some(close) })
    }

    pub(super) fn forget(mut self) {
        self.close = None;
    }

    pub(super) fn reunite(self, reader: Arc<S>) -> Result<S, (Arc<S>, Self)> {
        if !Arc::ptr_eq(&reader, &self.stream) {
            return Err((reader, self));
        }
        self.forget();
        Ok(Arc::into_inner(reader).expect("a stream has two halves"))
    }
}

impl<S> Drop for WriteShare<S> {
    fn drop(&mut self) {
        self.close.inspect(|close| close(&self.stream));
    }
}
