//! The extension traits of `futures-lite`, which give streams `read`, `write_all`, `next` and
//! the like.
//!
//! ```
//! use phaseloop::prelude::*;
//!
//! phaseloop::run(async {
//!     let mut text = String::new();
//!     (&b"any reader"[..]).read_to_string(&mut text).await.unwrap();
//!     assert_eq!(phaseloop::hooks::idle().take(3).count().await, 3);
//! });
//! ```

#[doc(no_inline)]
pub use futures_lite::{
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncSeek, AsyncSeekExt, AsyncWrite,
    AsyncWriteExt, FutureExt, Stream, StreamExt,
};
