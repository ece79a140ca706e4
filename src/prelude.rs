//! The extension traits that give streams `read`, `write_all`, `next` and the like. All but
//! [`AsyncReadExt`] are those of `futures-lite`.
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
    AsyncBufRead, AsyncBufReadExt, AsyncRead, AsyncSeek, AsyncSeekExt, AsyncWrite, AsyncWriteExt,
    FutureExt, Stream, StreamExt,
};

pub use crate::io::read_ext::AsyncReadExt;
