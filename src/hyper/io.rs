//! Between hyper's I/O traits and those of `futures-io`.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_io::{AsyncRead, AsyncWrite};
use hyper::rt::{Read, ReadBuf, ReadBufCursor, Write};

/// The largest TLS record.
const LARGEST_READ: usize = 16 * 1024;

pin_project_lite::pin_project! {
    /// Gives a `futures-io` stream, such as a TLS one, hyper's traits. It also works the other way,
    /// for a connection that hyper has upgraded.
    ///
    /// ```
    /// use phaseloop::hyper::Io;
    /// use phaseloop::prelude::*;
    ///
    /// phaseloop::run(async {
    ///     let for_hyper = Io::new(&b"there and back"[..]);
    ///     let mut text = String::new();
    ///     Io::new(for_hyper).read_to_string(&mut text).await.unwrap();
    ///     assert_eq!(text, "there and back");
    /// });
    /// ```
    #[derive(Debug)]
    pub struct Io<T> {
        #[pin]
        stream: T,
    }
}

impl<T> Io<T> {
    /// Wraps a stream.
    pub fn new(stream: T) -> Self {
        Self { stream }
    }

    /// The stream inside.
    pub fn get_ref(&self) -> &T {
        &self.stream
    }

    /// Unwraps the stream.
    pub fn into_inner(self) -> T {
        self.stream
    }
}

impl<T: AsyncRead> Read for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        mut cursor: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // hyper's buffer is not initialised, and `futures-io` needs one that is.
        let buffer = &mut [0; LARGEST_READ][..cursor.remaining().min(LARGEST_READ)];
        self.project().stream.poll_read(cx, buffer).map_ok(|read| cursor.put_slice(&buffer[..read]))
    }
}

impl<T: Read> AsyncRead for Io<T> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut [u8],
    ) -> Poll<io::Result<usize>> {
        let mut buffer = ReadBuf::new(buffer);
        self.project().stream.poll_read(cx, buffer.unfilled()).map_ok(|()| buffer.filled().len())
    }
}

/// The two write traits differ only in what they call closing.
macro_rules! forward_writes {
    ($outer:ident::$close:ident => $inner:ident::$inner_close:ident) => {
        impl<T: $inner> $outer for Io<T> {
            fn poll_write(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                data: &[u8],
            ) -> Poll<io::Result<usize>> {
                self.project().stream.poll_write(cx, data)
            }

            fn poll_write_vectored(
                self: Pin<&mut Self>,
                cx: &mut Context<'_>,
                data: &[IoSlice<'_>],
            ) -> Poll<io::Result<usize>> {
                self.project().stream.poll_write_vectored(cx, data)
            }

            fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.project().stream.poll_flush(cx)
            }

            fn $close(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
                self.project().stream.$inner_close(cx)
            }
        }
    };
}

forward_writes!(Write::poll_shutdown => AsyncWrite::poll_close);
forward_writes!(AsyncWrite::poll_close => Write::poll_shutdown);
