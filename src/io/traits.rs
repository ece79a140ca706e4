//! Gives a type the `futures-io` traits, and tokio's and hyper's with their features.
//!
//! Each macro calls inherent methods, which may take `&self` or `&mut self`. The type must be
//! `Unpin`. Generic parameters go in brackets before it, and `=> .field` after it says that the
//! methods are a field's: `impl_read!(['a] Half<'a> => .0, vectored)`.
//!
//! The feature `only-tokio-io` exists only in the copy that `cargo phaseloop` makes for a project
//! that knows nothing of phaseloop. Such a project may import the extension traits of both tokio and
//! `futures`, and each `read` would be ambiguous on a type that has both families.

/// Needs `poll_read_into(cx, &mut UninitBuf) -> Poll<io::Result<()>>`, and with `vectored` also
/// `poll_read_slices(cx, &mut [IoSliceMut]) -> Poll<io::Result<usize>>`.
macro_rules! impl_read {
    ([$($generics:tt)*] $type:ty $(=> $(.$field:tt)+)?, vectored) => {
        $crate::io::traits::impl_read!(@ [$($generics)*] $type, [$($(.$field)+)?], {
            fn poll_read_vectored(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffers: &mut [std::io::IoSliceMut<'_>],
            ) -> std::task::Poll<std::io::Result<usize>> {
                self.get_mut()$($(.$field)+)?.poll_read_slices(cx, buffers)
            }
        });
    };
    ([$($generics:tt)*] $type:ty $(=> $(.$field:tt)+)?) => {
        $crate::io::traits::impl_read!(@ [$($generics)*] $type, [$($(.$field)+)?], {});
    };
    (@ [$($generics:tt)*] $type:ty, [$($path:tt)*], {$($vectored:tt)*}) => {
        #[cfg(not(feature = "only-tokio-io"))]
        impl<$($generics)*> futures_io::AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffer: &mut [u8],
            ) -> std::task::Poll<std::io::Result<usize>> {
                let mut space = $crate::sys::UninitBuf::new(buffer);
                self.get_mut()$($path)*.poll_read_into(cx, &mut space).map_ok(|()| space.filled())
            }

            $($vectored)*
        }

        #[cfg(feature = "tokio")]
        impl<$($generics)*> tokio::io::AsyncRead for $type {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                buffer: &mut tokio::io::ReadBuf<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::sys::UninitBuf::of_read_buf(buffer, |space| {
                    self.get_mut()$($path)*.poll_read_into(cx, space)
                })
            }
        }

        #[cfg(feature = "hyper")]
        impl<$($generics)*> hyper::rt::Read for $type {
            #[inline]
            fn poll_read(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                cursor: hyper::rt::ReadBufCursor<'_>,
            ) -> std::task::Poll<std::io::Result<()>> {
                $crate::sys::UninitBuf::of_cursor(cursor, |space| {
                    self.get_mut()$($path)*.poll_read_into(cx, space)
                })
            }
        }
    };
    ($($rest:tt)*) => { $crate::io::traits::impl_read!([] $($rest)*); };
}

/// Needs `poll_write_from(cx, &[u8])` and `poll_write_slices(cx, &[IoSlice])`, which give
/// `Poll<io::Result<usize>>`, and `poll_flushed(cx)` and `poll_closed(cx)`, which give
/// `Poll<io::Result<()>>`.
macro_rules! impl_write {
    ([$($generics:tt)*] $type:ty $(=> $(.$field:tt)+)?) => {
        #[cfg(not(feature = "only-tokio-io"))]
        impl<$($generics)*> futures_io::AsyncWrite for $type {
            $crate::io::traits::impl_write!(@ poll_close, [$($(.$field)+)?]);
        }

        #[cfg(feature = "tokio")]
        impl<$($generics)*> tokio::io::AsyncWrite for $type {
            $crate::io::traits::impl_write!(@ poll_shutdown, [$($(.$field)+)?]);

            fn is_write_vectored(&self) -> bool {
                true
            }
        }

        #[cfg(feature = "hyper")]
        impl<$($generics)*> hyper::rt::Write for $type {
            $crate::io::traits::impl_write!(@ poll_shutdown, [$($(.$field)+)?]);

            fn is_write_vectored(&self) -> bool {
                true
            }
        }
    };
    (@ $close:ident, [$($path:tt)*]) => {
        #[inline]
        fn poll_write(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            data: &[u8],
        ) -> std::task::Poll<std::io::Result<usize>> {
            self.get_mut()$($path)*.poll_write_from(cx, data)
        }

        fn poll_write_vectored(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
            data: &[std::io::IoSlice<'_>],
        ) -> std::task::Poll<std::io::Result<usize>> {
            self.get_mut()$($path)*.poll_write_slices(cx, data)
        }

        #[inline]
        fn poll_flush(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            self.get_mut()$($path)*.poll_flushed(cx)
        }

        fn $close(
            self: std::pin::Pin<&mut Self>,
            cx: &mut std::task::Context<'_>,
        ) -> std::task::Poll<std::io::Result<()>> {
            self.get_mut()$($path)*.poll_closed(cx)
        }
    };
    ($($rest:tt)*) => { $crate::io::traits::impl_write!([] $($rest)*); };
}

/// Needs `poll_seek_to(cx, SeekFrom) -> Poll<io::Result<u64>>`, and for tokio's two steps
/// `begin_seek(SeekFrom) -> io::Result<()>` and `poll_sought(cx) -> Poll<io::Result<u64>>`.
#[allow(unused_macros, reason = "only files seek")]
macro_rules! impl_seek {
    ($type:ty => .$field:tt) => {
        #[cfg(not(feature = "only-tokio-io"))]
        impl futures_io::AsyncSeek for $type {
            fn poll_seek(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
                position: std::io::SeekFrom,
            ) -> std::task::Poll<std::io::Result<u64>> {
                self.get_mut().$field.poll_seek_to(cx, position)
            }
        }

        #[cfg(feature = "tokio")]
        impl tokio::io::AsyncSeek for $type {
            fn start_seek(
                self: std::pin::Pin<&mut Self>,
                position: std::io::SeekFrom,
            ) -> std::io::Result<()> {
                self.get_mut().$field.begin_seek(position)
            }

            fn poll_complete(
                self: std::pin::Pin<&mut Self>,
                cx: &mut std::task::Context<'_>,
            ) -> std::task::Poll<std::io::Result<u64>> {
                self.get_mut().$field.poll_sought(cx)
            }
        }
    };
}

#[allow(unused_imports, reason = "only files seek")]
pub(crate) use impl_seek;
pub(crate) use {impl_read, impl_write};
