//! The prelude's methods for reading.

use std::io::{self, IoSliceMut};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_lite::io::{
    AsyncRead, AsyncReadExt as Lite, Bytes, Chain, ReadExactFuture, ReadFuture, ReadVectoredFuture,
    Take,
};

/// The least room that reading to the end gives a read.
pub(crate) const LEAST_ROOM: usize = 512;

/// The trait of this name in `futures-lite`, except that reading to the end takes linear time.
/// That one zeroes all spare capacity again after each wait, which is quadratic for a pipe.
///
/// ```
/// use phaseloop::prelude::*;
///
/// phaseloop::run(async {
///     let mut text = String::from("one ");
///     (&b"two three"[..]).take(3).read_to_string(&mut text).await.unwrap();
///     assert_eq!(text, "one two");
/// });
/// ```
pub trait AsyncReadExt: AsyncRead {
    /// Reads some bytes, and returns how many. Zero means the end.
    fn read<'a>(&'a mut self, buffer: &'a mut [u8]) -> ReadFuture<'a, Self>
    where
        Self: Unpin,
    {
        Lite::read(self, buffer)
    }

    /// [`read`](Self::read) into several buffers.
    fn read_vectored<'a>(
        &'a mut self,
        buffers: &'a mut [IoSliceMut<'a>],
    ) -> ReadVectoredFuture<'a, Self>
    where
        Self: Unpin,
    {
        Lite::read_vectored(self, buffers)
    }

    /// Fills the buffer, or fails with `UnexpectedEof`.
    fn read_exact<'a>(&'a mut self, buffer: &'a mut [u8]) -> ReadExactFuture<'a, Self>
    where
        Self: Unpin,
    {
        Lite::read_exact(self, buffer)
    }

    /// Appends all that is left, and returns how many bytes that was.
    fn read_to_end<'a>(&'a mut self, bytes: &'a mut Vec<u8>) -> ReadToEnd<'a, Self>
    where
        Self: Unpin,
    {
        ReadToEnd { reader: self, start: bytes.len(), bytes, room: LEAST_ROOM }
    }

    /// [`read_to_end`](Self::read_to_end) for UTF-8. Anything else is `InvalidData`.
    fn read_to_string<'a>(&'a mut self, text: &'a mut String) -> ReadToString<'a, Self>
    where
        Self: Unpin,
    {
        ReadToString { reader: self, text, bytes: Vec::new(), room: LEAST_ROOM }
    }

    /// A reader that ends after `limit` bytes.
    fn take(self, limit: u64) -> Take<Self>
    where
        Self: Sized,
    {
        Lite::take(self, limit)
    }

    /// A stream of the bytes.
    fn bytes(self) -> Bytes<Self>
    where
        Self: Sized,
    {
        Lite::bytes(self)
    }

    /// A reader that goes on with `next` when this ends.
    fn chain<R: AsyncRead>(self, next: R) -> Chain<Self, R>
    where
        Self: Sized,
    {
        Lite::chain(self, next)
    }

    /// Hides the reader's type.
    fn boxed_reader<'a>(self) -> Pin<Box<dyn AsyncRead + Send + 'a>>
    where
        Self: Sized + Send + 'a,
    {
        Box::pin(self)
    }
}

impl<R: AsyncRead + ?Sized> AsyncReadExt for R {}

/// The future of [`AsyncReadExt::read_to_end`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct ReadToEnd<'a, R: ?Sized> {
    reader: &'a mut R,
    bytes: &'a mut Vec<u8>,
    start: usize,
    room: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Future for ReadToEnd<'_, R> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, bytes, start, room } = self.get_mut();
        let read = |buffer: &mut [u8]| Pin::new(&mut **reader).poll_read(cx, buffer);
        poll_to_end(read, bytes, room).map_ok(|()| bytes.len() - *start)
    }
}

/// The future of [`AsyncReadExt::read_to_string`].
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct ReadToString<'a, R: ?Sized> {
    reader: &'a mut R,
    text: &'a mut String,
    bytes: Vec<u8>,
    room: usize,
}

impl<R: AsyncRead + Unpin + ?Sized> Future for ReadToString<'_, R> {
    type Output = io::Result<usize>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { reader, text, bytes, room } = self.get_mut();
        let read = |buffer: &mut [u8]| Pin::new(&mut **reader).poll_read(cx, buffer);
        let result = ready!(poll_to_end(read, bytes, room));
        // As in std, the text that came before an error is kept.
        Poll::Ready(result.and(append(text, std::mem::take(bytes))))
    }
}

/// Each read has twice the room that the last one used, so the zeroing follows the data.
pub(crate) fn poll_to_end(
    mut read: impl FnMut(&mut [u8]) -> Poll<io::Result<usize>>,
    bytes: &mut Vec<u8>,
    room: &mut usize,
) -> Poll<io::Result<()>> {
    loop {
        let filled = bytes.len();
        if filled == bytes.capacity() {
            bytes.try_reserve(*room)?;
        }
        bytes.resize(bytes.capacity().min(filled + *room), 0);
        let poll = read(&mut bytes[filled..]);
        bytes.truncate(filled + if let Poll::Ready(Ok(count)) = poll { count } else { 0 });
        match ready!(poll)? {
            0 => return Poll::Ready(Ok(())),
            count => *room = count.saturating_mul(2).max(LEAST_ROOM),
        }
    }
}

fn append(text: &mut String, bytes: Vec<u8>) -> io::Result<usize> {
    let invalid =
        |_| io::Error::new(io::ErrorKind::InvalidData, "stream did not contain valid UTF-8");
    let new = String::from_utf8(bytes).map_err(invalid)?;
    let count = new.len();
    if text.is_empty() {
        *text = new;
    } else {
        text.push_str(&new);
    }
    Ok(count)
}
